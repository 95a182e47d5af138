"""Notice numbers that stand for "no reading", such as -999."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from nightcast.reading.log import IngestLog, cite, count, quote
from nightcast.reading.tables.columns import declared_missing
from nightcast.schemas.data import DataSpec

_NINES = [float("9" * digits + tail) for digits in range(2, 10) for tail in ("", ".9", ".99", ".999")]
_OTHERS = [888, 8888, 88888, 7777, 32767, 32768, 65535, 2147483647, 2147483648, 1e20, 1e30, 1e36, 9.96921e36]
SENTINELS = np.array(
    sorted({-200, -9.99, -9, -1, *_NINES, *_OTHERS, *(-value for value in _NINES + _OTHERS)})
)


def without_sentinels(table: pa.Table, data: DataSpec, log: IngestLog) -> pa.Table:
    """Such numbers are a problem for the user to settle. If the log is lenient, they become missing meanwhile."""
    for name in data.roles:
        if name not in table.column_names or table[name].type not in (pa.int64(), pa.float64()):
            continue
        declared = declared_missing(data, name)
        if declared == () or data.roles[name] == "static":
            continue
        values = table[name].to_numpy().astype(float, copy=False)
        low, high = np.fmin.reduce(values, initial=np.inf), np.fmax.reduce(values, initial=-np.inf)
        suspect = np.isin(values, SENTINELS[(low <= SENTINELS) & (high >= SENTINELS)])
        if not suspect.any():
            continue
        far = _far_outside(values, suspect, _series_codes(table, log.series), log.is_lenient)
        if not len(far):
            continue
        found = ", ".join(f"{value:.15g}" for value in np.unique(values[far]))
        text = (
            f"Column {quote(name)} has {found} in {count(len(far), 'row')} ({cite(table, far)}), far "
            "outside the range of its other values, so it may stand for a missing reading."
        )
        cure = f"Set data.missing_values to [{found}] if so, or to [] if it is real."
        if declared is not None:
            log.note("warning", f"{text} It was kept, as data.missing_values does not list it.")
        elif log.set_aside(table, far, text, cure):
            cleaned = pc.if_else(np.isin(np.arange(len(values)), far), None, table[name])
            table = table.set_column(table.column_names.index(name), name, cleaned)
    return table


def _series_codes(table: pa.Table, keys: tuple[str, ...]) -> np.ndarray:
    """A number for each row's series."""
    series = np.zeros(len(table), np.int64)
    for key in set(keys) & set(table.column_names):
        codes = table[key].to_pandas().cat.codes.to_numpy().astype(np.int64) + 1
        series = pd.factorize(series * (codes.max() + 1) + codes)[0] if series.any() else codes
    return series


def _far_outside(values: np.ndarray, suspect: np.ndarray, series: np.ndarray, is_recent: bool) -> np.ndarray:
    """The positions of the suspects that their own series makes implausible."""
    ordinary = np.isfinite(values) & ~suspect
    size = series.max() + 1
    lowest, highest = np.full(size, 1e300), np.full(size, -1e300)
    np.minimum.at(lowest, series[ordinary], values[ordinary])
    np.maximum.at(highest, series[ordinary], values[ordinary])
    ordinary_count = np.bincount(series[ordinary], minlength=size)

    # From here on, each array has an entry for each suspect.
    positions = np.flatnonzero(suspect)
    value, own_series = values[positions], series[positions]
    low, high = lowest[own_series], highest[own_series]
    recurs = pd.Series(value).groupby([own_series, value]).transform("size").to_numpy() >= 3
    # A few rows understate a series' range, so its level sets a floor.
    scale = np.maximum(high - low, np.maximum(np.abs(low), np.abs(high)) / 4)
    distance = np.maximum(low - value, value - high)

    # Small numbers such as -1 and 99 are often real, and need more against them.
    is_small = (value > -10) & (value < 100)
    small_is_far = (distance > 2 * scale) & recurs & (scale > 1)
    is_lone_negative = (value < -90) & (low >= 0)
    large_is_far = (distance > np.where(recurs, 1, 2) * scale) | is_lone_negative
    is_far = np.where(is_small, small_is_far, large_is_far)
    # An export of only the newest rows has no range to judge by, and -999 is then beyond doubt.
    is_few = ordinary_count[own_series] < 3
    return positions[np.where(is_few, is_recent & (value <= -999), is_far)]
