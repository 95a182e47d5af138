"""The mean of a series that is often zero. The models aim at its median, which says little of what it sells."""

import numpy as np

MANY_ZEROS = 0.3
SHORTEST_HALF_LIFE = 6


def intermittent_average(windows: np.ndarray, season: int, horizon: int) -> np.ndarray:
    """[windows] with the newest values counting most. NaN where zeros are few, or come by the season."""
    seen, is_zero = ~np.isnan(windows), windows == 0
    with np.errstate(invalid="ignore"):
        zeros = is_zero.sum(axis=1) / seen.sum(axis=1)
        pairs = seen[:, season:] & seen[:, :-season]
        changes = (pairs & (is_zero[:, season:] != is_zero[:, :-season])).sum(axis=1) / pairs.sum(axis=1)
        # Zeros that fall at random would change four times as often as this. Nights and closed Sundays hardly do.
        is_intermittent = (
            (zeros >= MANY_ZEROS) & (changes >= zeros * (1 - zeros) / 2) & ~(windows < 0).any(axis=1)
        )
        half_life = max(SHORTEST_HALF_LIFE, horizon / 2, windows.shape[1] / 6)
        weights = seen * 0.5 ** (np.arange(windows.shape[1])[::-1] / half_life)
        return np.where(is_intermittent, np.nansum(weights * windows, axis=1) / weights.sum(axis=1), np.nan)


def with_intermittent_means(point: np.ndarray, mean: np.ndarray, average: np.ndarray) -> np.ndarray:
    """[windows, H] the average, with the ups and downs of the forecast, and never below it."""
    shaped = np.maximum(average + point - point.mean(axis=1, keepdims=True), point)
    return np.where(np.isnan(average), mean, shaped)
