"""Small operations on many series at once. Arrays are [series, steps], with NaN where a value is missing."""

import numpy as np

NORMAL_MEDIAN_DEVIATION, NORMAL_MEAN_DEVIATION = 0.6745, 0.7979


def interpolate(values: np.ndarray) -> np.ndarray:
    """Straight lines across gaps, and the nearest value beyond the ends. An empty series is 0."""
    if (seen := ~np.isnan(values)).all():
        return values
    steps = np.arange(values.shape[1])
    before = np.maximum.accumulate(np.where(seen, steps, -1), axis=1)
    after = np.minimum.accumulate(np.where(seen, steps, len(steps))[:, ::-1], axis=1)[:, ::-1]
    before, after = np.where(before < 0, after, before), np.where(after == len(steps), before, after)
    left, right = (
        np.take_along_axis(values, np.clip(ends, 0, steps[-1]), axis=1) for ends in (before, after)
    )
    return np.nan_to_num(left + (right - left) * (steps - before) / np.maximum(after - before, 1))


def quantile(values: np.ndarray, level: float | np.ndarray) -> np.ndarray:
    """[series, 1] like `np.nanquantile`, which is a hundred times slower on many short rows."""
    ordered = np.sort(values, axis=1)
    last = np.maximum((~np.isnan(values)).sum(axis=1, keepdims=True) - 1, 0)
    place = level * last
    low, high = (
        np.take_along_axis(ordered, rounded(place).astype(int), axis=1) for rounded in (np.floor, np.ceil)
    )
    return low + (high - low) * (place % 1)


def mean(values: np.ndarray) -> np.ndarray:
    """[series, 1] like `np.nanmean`, but 0 for an empty series, and with no warning."""
    return np.nansum(values, axis=1, keepdims=True) / np.maximum(
        (~np.isnan(values)).sum(axis=1, keepdims=True), 1
    )


def robust_spread(errors: np.ndarray) -> np.ndarray:
    """[series, 1] a standard deviation that a few wild errors barely move, and that many zeros do not make 0."""
    sizes = np.abs(errors)
    capped = mean(np.minimum(sizes, quantile(sizes, 0.9))) / (0.95 * NORMAL_MEAN_DEVIATION)
    return np.where(capped > 0, capped, mean(sizes))
