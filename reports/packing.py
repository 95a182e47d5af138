"""Columns as compressed text for the page's script. scripts/unpacking.js reads them."""

import base64
import zlib
from typing import Any

import numpy as np
import pandas as pd

MISSING = -128  # in place of a count of decimals
MOST_DECIMALS = 120
LEAST_LEVELS = 100  # the distinct heights that a curve needs to look smooth
EXTRA_DECIMALS = 4
_POWERS = np.longdouble(10) ** np.arange(-MOST_DECIMALS, MOST_DECIMALS + 1)


def pack_integers(values: np.ndarray) -> dict[str, Any]:
    """All the lowest bytes, then all the next: the high ones are mostly zero, and compress to nothing."""
    values = values.astype("<i8")
    magnitudes = np.abs(values) * 2 + (values < 0)
    width = max((int(magnitudes.max(initial=0)).bit_length() + 7) // 8, 1)
    planes = magnitudes.view(np.uint8).reshape(-1, 8)[:, :width].T
    # Looking only for runs is several times as fast as the default, and on these bytes about as small.
    compressor = zlib.compressobj(strategy=zlib.Z_RLE)
    compressed = compressor.compress(planes.tobytes()) + compressor.flush()
    return {"length": len(values), "bytes": base64.b64encode(compressed).decode()}


def pack_differences(values: np.ndarray) -> dict[str, Any]:
    """For integers that advance evenly."""
    return {"differences": pack_integers(np.diff(values, prepend=0))}


def pack_text(values: pd.Series) -> dict[str, Any]:
    codes, labels = pd.factorize(values)
    return {"labels": [str(label) for label in labels], "codes": pack_integers(codes)}


def pack_numbers(values: np.ndarray, starts: np.ndarray) -> dict[str, Any]:
    """Each value as digits ÷ 10^decimals, exact as far as `number` writes it. A curve begins at each of `starts`."""
    is_missing = ~np.isfinite(values)
    known = np.where(is_missing, 0, values)
    sizes = np.abs(known)
    if sizes.max(initial=0) < 1e15 and (known == np.rint(known)).all():
        digits, decimals = known, np.zeros(len(known), int)
    else:
        exponents = np.floor(np.log10(np.where(sizes > 0, sizes, 1))).astype(int)
        decimals = np.where(exponents >= 4, 0, np.maximum(3 - exponents, 2))
        # A rate that moves from 1.081 to 1.084 would be drawn as a staircase.
        spreads = np.fmax.reduceat(values, starts) - np.fmin.reduceat(values, starts)
        is_narrow = (
            spreads * 10.0 ** np.minimum.reduceat(decimals, starts).clip(max=MOST_DECIMALS) < LEAST_LEVELS
        )
        decimals += EXTRA_DECIMALS * np.repeat(is_narrow, np.diff(starts, append=len(values)))
        # A script's integers have 15 digits.
        decimals = np.minimum(decimals, 14 - exponents).clip(-MOST_DECIMALS, MOST_DECIMALS)
        # In double precision, the product could round 12.345 the other way than `number` does.
        digits = np.rint(known * _POWERS[decimals + MOST_DECIMALS])
    return {
        "digits": pack_integers(digits),
        "decimals": pack_integers(np.where(is_missing, MISSING, decimals)),
    }
