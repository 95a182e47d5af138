"""Conformal intervals: forecast ± factor[target, lead] × the window's spread."""

import numpy as np
from scipy.ndimage import uniform_filter1d

from nightcast.models.origins import Origins
from nightcast.models.significance import stretch_of

LEVELS = (80, 95)
# A lead has a quantile of its own only with many errors; otherwise leads share a shape and pool their errors.
ERRORS_FOR_A_SHAPE = 400

Factors = dict[int, list[list[float | None]]]  # by level: [targets][H]


def calibrate(origins: Origins, forecast: np.ndarray) -> Factors:
    """From out-of-sample forecasts: the factors that would have covered each level's share of them."""
    spread, series = origins["spread"], origins.codes("series")
    with np.errstate(divide="ignore", invalid="ignore"):
        scores = np.abs(forecast - origins.actual) / np.where(spread > 0, spread, np.nan)
    factors: Factors = {level: [] for level in LEVELS}
    independent = stretch_of(origins).astype(np.int64) * (series.max() + 1) + series
    for target in range(origins.codes("target").max() + 1):
        own = (origins.codes("target") == target) & np.isfinite(scores).any(axis=1)
        count = len(np.unique(independent[own]))
        for level in LEVELS:
            factors[level].append(
                _factors(scores[own], level / 100, count) if count else [None] * origins.horizon
            )
    return factors


def bounds(origins: Origins, forecast: np.ndarray, factors: Factors | None) -> dict[str, np.ndarray]:
    """lo_80, hi_80, lo_95 and hi_95, each [windows, H]; NaN where nothing calibrated them."""
    limits: dict[str, np.ndarray] = {}
    targets = origins.codes("target")
    for level in LEVELS:
        half = np.array(factors[level], float)[targets] * origins["spread"] if factors else np.nan
        # A window that never moved has no spread, and its interval must still hold the value that it kept.
        kept = np.where(origins["spread"] == 0, origins["last"], forecast)
        low, high = np.minimum(forecast, kept) - half, np.maximum(forecast, kept) + half
        limits |= {f"lo_{level}": origins.floored(low), f"hi_{level}": high}
    return limits


def _factors(scores: np.ndarray, share: float, independent: int) -> list[float | None]:
    horizon = scores.shape[1]
    capped = np.minimum(scores, np.nanquantile(scores, 0.99))
    width = min(-(-ERRORS_FOR_A_SHAPE // max(independent, 1)), horizon // 4) // 2 * 2 + 1
    totals, counts = (
        uniform_filter1d(part.sum(axis=0, dtype=float), width, mode="nearest")
        for part in (np.nan_to_num(capped), np.isfinite(capped))
    )
    shape = np.where(counts > 1e-9, totals / np.maximum(counts, 1e-9), np.nanmean(capped)) + 1e-9
    # The finite-sample correction, counting a horizon as a few errors since its leads err together.
    effective = independent * min(horizon, 3)
    wanted = share * (1 + 1 / effective)
    quantile = np.nanquantile(scores / shape, min(wanted, 1.0)) * max(wanted, 1.0) ** 4
    return list(map(float, quantile * shape))
