"""Project the level of series whose seasons have been taken out.

Each way of wandering is a filter that turns a series u into one-step errors e: ar(B) u = ma(B) e. Every
filter is tried with and without a drift, and their forecasts are averaged by how well they fit.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import dtbtrs
from scipy.ndimage import median_filter

from nightcast.models.calendar.series_math import interpolate, quantile, robust_spread

OUTLIER, SHIFT = 4.0, 3.2  # in standard deviations of the noise, and of a change
STEPS_BESIDE_A_SHIFT, FEWEST_AFTER_A_SHIFT = 7, 3
FEWEST_TO_CLEAN = 12
DWARFS = 2.0
# A drift fades over this many lengths of the history that showed it.
DRIFT_LIFE = 0.8
# The filters are crude, so their likelihoods count for less than they claim.
TEMPERING = 0.5


@dataclass(frozen=True)
class Filter:
    ar: tuple[float, ...]
    ma: tuple[float, ...]
    penalty: float = 0.0

    def errors(self, values: np.ndarray, axis: int = -1) -> np.ndarray:
        return _filtered(self.ar, self.ma, values.swapaxes(axis, -1)).swapaxes(axis, -1)

    def values(self, errors: np.ndarray) -> np.ndarray:
        return _filtered(self.ma, self.ar, errors)


def _filtered(above: tuple[float, ...], below: tuple[float, ...], values: np.ndarray) -> np.ndarray:
    """Solve below(B) result = above(B) values along the last axis. Both polynomials start with 1.

    This is `scipy.signal.lfilter`, whose import takes longer than a short series' whole forecast.
    """
    right_side, steps = values.astype(float, order="C"), values.shape[-1]
    for lag, coefficient in enumerate(above[1:], 1):
        right_side[..., lag:] += coefficient * values[..., :-lag]
    bands = np.broadcast_to(np.array(below, float)[:, None], (len(below), steps))
    result, _ = dtbtrs(bands, right_side.reshape(-1, steps).T, uplo="L", diag="U", overwrite_b=True)
    return result.T.reshape(values.shape)


def smoothing(alpha: float) -> Filter:
    """A level that moves by `alpha` of each error. At 1 it is a random walk."""
    return Filter((1, -1), (1, alpha - 1))


def _damped_trend(alpha: float, beta: float, phi: float) -> Filter:
    return Filter((1, -1 - phi, phi), (1, alpha + phi * beta - 1 - phi, phi * (1 - alpha)), penalty=1.0)


def reverting(persistence: float, noise: float) -> Filter:
    """Departures that fade, around a level that moves slowly."""
    return Filter(
        (1, -1 - persistence, persistence), tuple(np.convolve((1, -0.98), (1, -noise))), penalty=1.0
    )


FILTERS = (
    *map(smoothing, (0.01, 0.06, 0.15, 0.3, 0.5, 0.75, 1.0)),
    *(_damped_trend(*each) for each in ((0.2, 0.02, 0.95), (0.5, 0.12, 0.9), (0.95, 0.4, 0.85))),
    *(reverting(*each) for each in ((0.45, 0.0), (0.8, 0.0), (0.9, 0.55), (0.96, 0.0))),
)


def project(series: np.ndarray, horizon: int) -> tuple[np.ndarray, np.ndarray]:
    """[n, horizon] the level ahead and its standard deviation, from [n, steps] with NaN where missing."""
    values, length, gap = _left_aligned(series)
    seen, inside = ~np.isnan(values), np.arange(values.shape[1]) < length
    values = np.where(inside, interpolate(cleaned(values)), 0.0)
    leads = gap + np.arange(1, horizon + 1)  # steps after the last observed value
    life = DRIFT_LIFE * length
    drift_reach = life * -np.expm1(-leads / life)
    count = np.maximum(seen.sum(axis=1, keepdims=True), 1)
    line = np.stack([np.ones(values.shape[1]), np.arange(values.shape[1])])
    floor = (1e-6 * np.abs(values).max(axis=1, keepdims=True)) ** 2 + 1e-24
    ahead = length - 1 + leads

    points, variances, scores = [], [], []
    for each in FILTERS:
        errors, (start, slope) = each.errors(values) * inside, each.errors(line)
        ss, sl, ll = (
            np.cumsum(a * b)[length - 1] for a, b in ((start, start), (start, slope), (slope, slope))
        )
        se, le = (errors @ start)[:, None], (errors @ slope)[:, None]
        # The drift, once the unknown first level has been allowed for.
        information, covariance = np.maximum(ll - sl**2 / ss, 1e-9), le - sl * se / ss
        without_drift = np.maximum((errors**2).sum(axis=1, keepdims=True) - se**2 / ss, floor)
        with_drift = np.maximum(without_drift - covariance**2 / information, floor)
        flat_score = -0.5 * (count - 1) * np.log(without_drift) - 0.5 * np.log(ss)
        drift_score = np.where(
            count > 3, -0.5 * (count - 1) * np.log(with_drift) - 0.5 * np.log(ss) - 1.0, -np.inf
        )
        score = np.logaddexp(flat_score, drift_score)
        drift = np.exp(drift_score - score) * covariance / information
        first_level = (se - sl * drift) / ss
        errors = (errors - first_level * start - drift * slope) * inside

        wandering = each.values(np.pad(errors, ((0, 0), (0, leads.max()))))
        points.append(
            np.take_along_axis(wandering, ahead, axis=1) + first_level + drift * (length - 1 + drift_reach)
        )
        growth = np.cumsum(each.values(np.eye(1, leads.max())[0]) ** 2)[leads - 1]
        noise = _recent_variance(errors, seen, length) * count / np.maximum(count - 2, 1)
        variances.append(noise * (growth + 1 / ss + drift_reach**2 / np.maximum(information, 1) / 2))
        scores.append(TEMPERING * (score - each.penalty))

    weights = np.exp(np.array(scores) - np.max(scores, axis=0))
    weights /= weights.sum(axis=0)
    point = (weights * points).sum(axis=0)
    variance = (weights * (np.array(variances) + (np.array(points) - point) ** 2)).sum(axis=0)
    return np.where(seen.any(axis=1, keepdims=True), point, np.nan), np.sqrt(variance)


def cleaned(values: np.ndarray) -> np.ndarray:
    """With lone outliers pulled in, and the history before a sudden lasting shift moved to the new level."""
    if values.shape[1] < FEWEST_TO_CLEAN:
        return values
    changes = np.diff(values, axis=1)
    usual_change = np.nan_to_num(quantile(changes, 0.5))
    spread = robust_spread(changes - usual_change)
    is_long = (~np.isnan(changes)).sum(axis=1, keepdims=True) >= FEWEST_TO_CLEAN
    # Where most changes are 0, as with slow-moving items, a spike is the signal.
    spread = np.where(is_long & (quantile(np.abs(changes), 0.5) > 0), spread, np.inf)
    smooth = median_filter(interpolate(values), (1, 5), mode="nearest")
    limit = OUTLIER * spread / np.sqrt(2)
    values = np.clip(values, smooth - limit, smooth + limit)

    later = np.cumsum(~np.isnan(values[:, :0:-1]), axis=1)[:, ::-1]
    jumps = np.abs(np.diff(smooth, axis=1) - usual_change) * (later >= FEWEST_AFTER_A_SHIFT)
    steps = np.arange(values.shape[1])
    for _ in range(2):
        at = jumps.argmax(axis=1)[:, None]
        if not len(rows := np.flatnonzero(np.take_along_axis(jumps, at, axis=1) > SHIFT * spread)):
            break
        level, since = values[rows] - usual_change[rows] * steps, steps - at[rows] - 0.5
        near, far = (_rise(level, since, reach) for reach in (STEPS_BESIDE_A_SHIFT, 5 * STEPS_BESIDE_A_SHIFT))
        lasts = (far * near > 0.7 * near**2) & (np.abs(near) > 0.7 * SHIFT * spread[rows])
        moved = level + near * (since < 0)
        # Only a shift that dwarfs every other move of the level says nothing of how it wanders.
        wandering = quantile(np.abs(moved[:, STEPS_BESIDE_A_SHIFT:] - moved[:, :-STEPS_BESIDE_A_SHIFT]), 0.97)
        lasts &= np.abs(
            _rise(level, since - STEPS_BESIDE_A_SHIFT / 2, STEPS_BESIDE_A_SHIFT // 2)
        ) < 0.25 * np.abs(near)
        values[rows] += near * (lasts & (np.abs(near) > DWARFS * wandering)) * (since < 0)
        jumps[np.abs(steps[:-1] - at) <= STEPS_BESIDE_A_SHIFT] = 0
    return values


def _rise(level: np.ndarray, since: np.ndarray, reach: int) -> np.ndarray:
    """[n, 1] the median of so many steps after a moment, less that of as many before it."""
    after, before = (
        quantile(np.where((side * since > 0) & (side * since < reach), level, np.nan), 0.5)
        for side in (1, -1)
    )
    return np.nan_to_num(after - before)


def _left_aligned(series: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each series from its first observed value on; its steps to its last, and the missing steps after that."""
    seen = ~np.isnan(series)
    first, gap = seen.argmax(axis=1)[:, None], seen[:, ::-1].argmax(axis=1)[:, None]
    length = series.shape[1] - first - gap
    steps = np.arange(length.max())
    values = np.take_along_axis(series, np.minimum(first + steps, series.shape[1] - 1), axis=1)
    return np.where(steps < length, values, np.nan), length, gap


def _recent_variance(errors: np.ndarray, seen: np.ndarray, length: np.ndarray) -> np.ndarray:
    """[n, 1] in which the newest errors count most."""
    weights = seen * np.square((np.arange(errors.shape[1]) + 1) / length)
    return (weights * errors**2).sum(axis=1, keepdims=True) / np.maximum(
        weights.sum(axis=1, keepdims=True), 1e-9
    )
