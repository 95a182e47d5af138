"""Exponential smoothing with a damped trend on seasonally adjusted values, for all windows at once.

    level[t] = level[t-1] + φ trend[t-1] + α error[t]
    trend[t] = φ trend[t-1] + α β error[t]
    forecast[h] = level + (φ + … + φ^h) trend + seasonal[h]

Each window weighs a grid of (α, β) by its own one-step errors, so a series of a few years needs no others.
Positive windows whose swings grow with their level are smoothed as logarithms.
"""

import warnings

import numpy as np
from scipy.ndimage import convolve1d

from nightcast.models.baselines import by_season
from nightcast.models.contract import LocalModel
from nightcast.models.forecast import Forecast
from nightcast.models.windows import Windows
from nightcast.schemas.plan import Problem

DAMPING = 0.97
ALPHAS = (0.05, 0.15, 0.3, 0.5, 0.75, 1.0)
# (β, share of the window's mean slope that the trend starts with)
TRENDS = ((0.0, 0.0), (0.0, 1.0), (0.1, 1.0))
SEASON_MEMORY = 0.85
SHORTEST_LOOKBACK, LONGEST_LOOKBACK = 60, 3000


class Smoothing(LocalModel):
    def choose_lookback(self, problem: Problem, default: int) -> int:
        return self.lookback or int(np.clip(10 * problem.season, SHORTEST_LOOKBACK, LONGEST_LOOKBACK))

    def forecast(self, windows: Windows) -> Forecast:
        return Forecast(smoothing(windows.history, windows.horizon, windows.problem.season))


def smoothing(windows: np.ndarray, horizon: int, season: int) -> np.ndarray:
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore", RuntimeWarning)  # means of windows that hold nothing
        plain, misfit = _fit(windows, horizon, season)
        logs = np.log(windows)
        logged, log_misfit = _fit(np.where(np.isfinite(logs), logs, np.nan), horizon, season)
        # Times the geometric mean, errors of logarithms are comparable with the others.
        log_misfit = log_misfit * np.exp(2 * np.nanmean(logs, axis=1))
        better = (np.nanmin(windows, axis=1) > 0) & (log_misfit < misfit)
        return np.where(better[:, None], np.exp(logged), plain)


def _fit(windows: np.ndarray, horizon: int, season: int) -> tuple[np.ndarray, np.ndarray]:
    length = windows.shape[1]
    seasonal = seasonal_pattern(windows, season)
    adjusted = windows - seasonal[:, np.arange(-length, 0) % season]
    alpha, beta, share = np.array([(a, b, s) for a in ALPHAS for b, s in TRENDS]).T[:, :, None]  # [grid, 1]

    seen = ~np.isnan(adjusted)
    early = seen & (np.cumsum(seen, axis=1) <= 3)
    level = np.tile(np.nanmean(np.where(early, adjusted, np.nan), axis=1), (len(alpha), 1))  # [grid, n]
    clock = np.where(seen, np.arange(length), np.nan)
    clock -= np.nanmean(clock, axis=1, keepdims=True)
    drift = share * np.nan_to_num(np.nansum(clock * adjusted, axis=1) / np.nansum(clock**2, axis=1))
    trend, squares = np.zeros_like(level), np.zeros_like(level)
    by_step = (np.nan_to_num(adjusted), seen, np.maximum.accumulate(seen, axis=1))
    for value, counts, begun in zip(*(part.T.astype(float, order="C") for part in by_step), strict=True):
        expected = level + begun * (drift + DAMPING * trend)
        error = counts * (value - expected)
        level, trend = expected + alpha * error, DAMPING * trend + alpha * beta * error
        squares += error**2

    # Akaike weights, in which a drift and a moving trend each count as a parameter.
    observed = np.maximum(seen.sum(axis=1), 1)
    criterion = observed * np.log(squares + 1e-300) + 4 * share + 2 * (beta > 0)
    weights = np.exp((criterion.min(axis=0) - criterion) / 2)
    weights /= weights.sum(axis=0)
    reach = np.cumsum(DAMPING ** np.arange(horizon))
    line = (weights * level).sum(axis=0)[:, None] + (weights * (drift + trend)).sum(axis=0)[:, None] * reach
    return line + seasonal[:, np.arange(horizon) % season], squares.min(axis=0) / observed


def seasonal_pattern(windows: np.ndarray, season: int) -> np.ndarray:
    """[n, season] the mean departure from a centred moving average, shrunk by its own noise."""
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore", RuntimeWarning)  # a point of the season that has no value
        return _seasonal_pattern(windows, season)


def _seasonal_pattern(windows: np.ndarray, season: int) -> np.ndarray:
    if season == 1 or windows.shape[1] < 2 * season:
        return np.zeros((len(windows), season))
    kernel = np.convolve(np.ones(season), [0.5, 0.5] if season % 2 == 0 else [1.0])
    seen = ~np.isnan(windows)
    cover = convolve1d(seen.astype(float), kernel, axis=1, mode="constant")
    trend = convolve1d(np.nan_to_num(windows), kernel, axis=1, mode="constant") / cover
    cycles = by_season(np.where(cover > 0.9 * season, windows - trend, np.nan), season)
    weights = SEASON_MEMORY ** np.arange(cycles.shape[1])[::-1, None] * ~np.isnan(cycles)
    pattern = np.nansum(weights * cycles, axis=1) / weights.sum(axis=1)
    noise = np.nanvar(cycles, axis=1, ddof=1) * (weights**2).sum(axis=1) / weights.sum(axis=1) ** 2
    trust = 1 - np.nanmean(noise, axis=1) / np.nanvar(pattern, axis=1)
    return np.nan_to_num(
        np.clip(trust, 0, 1)[:, None] * (pattern - np.nanmean(pattern, axis=1, keepdims=True))
    )
