"""Conformal quantiles: point ± factor[interval, target, lead] × the window's width.

The width is the distance to the model's own quantile where it gives one, and otherwise the window's spread.
"""

import math

import numpy as np
from scipy.ndimage import uniform_filter1d

from nightcast.evaluation.origins import Origins
from nightcast.evaluation.significance import stretch_of
from nightcast.models.forecast import LEVELS, Forecast
from nightcast.schemas.selection import IntervalFactors

# Each central interval, by its percentage, with the levels of its ends.
INTERVALS = {50: (0.25, 0.75), 80: (0.1, 0.9), 95: (0.025, 0.975)}
# A lead has a quantile of its own only with many errors; otherwise leads share a shape and pool their errors.
ERRORS_FOR_A_SHAPE = 400


def fit_factors(origins: Origins, forecast: Forecast) -> IntervalFactors:
    """From out-of-sample forecasts: the factors that would have covered each interval's share of them."""
    errors, series, targets = (
        origins.actual - forecast.point,
        origins.codes("series"),
        origins.codes("target"),
    )
    independent = stretch_of(origins).astype(np.int64) * (series.max() + 1) + series
    factors: IntervalFactors = {}
    for interval in INTERVALS:
        width = np.where(errors < 0, *_widths(origins, forecast, interval))
        scores = np.abs(errors) / np.where(width > 0, width, np.nan)
        factors[interval] = []
        for target in range(targets.max() + 1):
            own = (targets == target) & np.isfinite(scores).any(axis=1)
            factors[interval].append(_by_lead(scores[own], interval / 100, len(np.unique(independent[own]))))
    return factors


def calibrate(origins: Origins, forecast: Forecast, factors: IntervalFactors | None) -> Forecast:
    """With no factors, a model's own quantiles stand as they are."""
    if not factors:
        return forecast
    point = forecast.point
    quantiles = np.full((*point.shape, len(LEVELS)), np.nan)
    quantiles[:, :, LEVELS.index(0.5)] = point
    # A window that never moved has no spread, and its interval must still hold the value that it kept.
    kept = np.where(origins["spread"] == 0, origins["last"], point)
    for interval, by_target in factors.items():
        factor = np.array(by_target, float)[origins.codes("target")]
        below, above = _widths(origins, forecast, interval)
        low, high = map(LEVELS.index, INTERVALS[interval])
        quantiles[:, :, low] = np.minimum(point, kept) - factor * below
        quantiles[:, :, high] = np.maximum(point, kept) + factor * above
    if forecast.quantiles is not None:
        quantiles.sort(axis=2)  # each interval has a factor of its own, so they might cross
    return Forecast(point, forecast.mean, quantiles)


def _widths(origins: Origins, forecast: Forecast, interval: int) -> tuple[np.ndarray, np.ndarray]:
    """Below and above the point."""
    if forecast.quantiles is None:
        return origins["spread"], origins["spread"]
    low, high = map(forecast.quantile, INTERVALS[interval])
    return np.maximum(forecast.point - low, 0), np.maximum(high - forecast.point, 0)


def _by_lead(scores: np.ndarray, share: float, independent: int) -> list[float | None]:
    horizon = scores.shape[1]
    if not independent:
        return [None] * horizon
    capped = np.minimum(scores, np.nanquantile(scores, 0.99))
    leads_pooled = min(math.ceil(ERRORS_FOR_A_SHAPE / independent), horizon // 4) // 2 * 2 + 1
    totals = uniform_filter1d(np.nansum(capped, axis=0), leads_pooled, mode="nearest")
    counts = uniform_filter1d(np.isfinite(capped).sum(axis=0, dtype=float), leads_pooled, mode="nearest")
    shape = np.where(counts > 1e-9, totals / np.maximum(counts, 1e-9), np.nanmean(capped)) + 1e-9
    # The finite-sample correction, counting a horizon as a few errors since its leads err together.
    wanted = share * (1 + 1 / (independent * min(horizon, 3)))
    quantile = np.nanquantile(scores / shape, min(wanted, 1.0)) * max(wanted, 1.0) ** 4
    return list(map(float, quantile * shape))
