"""How far each value lies from what the steps before it led one to expect, and how unusual that is."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from nightcast.models.calendar.series_math import quantile

SEASONS_BACK = LEVEL_STEPS = 3
FEWEST_DEPARTURES, MOST_DEPARTURES = 8, 400
# The noise is judged by this quantile too, so that a series with frequent spikes expects them.
TAIL = 0.975
NORMAL_MEDIAN = 0.6745


def departures(values: np.ndarray, position: np.ndarray, season: int) -> np.ndarray:
    """Each value less its season's usual value and the latest level. `position` counts from a series' start."""

    def median_of_earlier(series: np.ndarray, lag: int) -> np.ndarray:
        earlier = []
        for back in range(lag, SEASONS_BACK * lag + 1, lag):
            shifted = np.full_like(series, np.nan)
            shifted[back:] = series[: max(len(series) - back, 0)]
            earlier.append(np.where(position >= back, shifted, np.nan))
        return _median_of_three(*earlier)

    adjusted = values - median_of_earlier(values, season) if season > 1 else values
    return adjusted - median_of_earlier(adjusted, 1)


def expectation(earlier: np.ndarray, season: int, steps: int) -> np.ndarray:
    """The values that would have no departure, for so many steps after these."""
    needed = SEASONS_BACK * season + LEVEL_STEPS
    earlier = np.pad(earlier[-needed:], (max(needed - len(earlier), 0), 0), constant_values=np.nan)
    if season == 1:
        return np.full(steps, _median_of_three(*earlier[: -LEVEL_STEPS - 1 : -1]))
    places = needed + np.concatenate([np.arange(-LEVEL_STEPS, 0), np.arange(steps) % season])
    usual = _median_of_three(*(earlier[places - back * season] for back in range(1, SEASONS_BACK + 1)))
    return usual[LEVEL_STEPS:] + _median_of_three(*(earlier[-LEVEL_STEPS:] - usual[:LEVEL_STEPS])[::-1])


@dataclass(frozen=True)
class Noise:
    """Of the departures before each of some rows. NaN where there are too few."""

    typical: np.ndarray  # by their median
    spread: np.ndarray  # by their tail too, and wider where they are few

    @classmethod
    def before(cls, departed: np.ndarray, rows: np.ndarray, position: np.ndarray) -> "Noise":
        sizes = np.abs(trailing(departed, rows, position, MOST_DEPARTURES))
        count = (~np.isnan(sizes)).sum(axis=1, keepdims=True)
        # The largest three are left out at least: one earlier outlier makes that many.
        level = np.clip(1 - 3 / np.maximum(count, 1), 0.5, TAIL)
        typical = np.where(count >= FEWEST_DEPARTURES, quantile(sizes, 0.5) / NORMAL_MEDIAN, np.nan)
        spread = np.maximum(typical, quantile(sizes, level) / ndtri((1 + level) / 2))
        return cls(typical[:, 0], (spread * (1 + 4 / np.maximum(count, 1)))[:, 0])


def trailing(values: np.ndarray, rows: np.ndarray, position: np.ndarray, steps: int) -> np.ndarray:
    """[rows, steps] the values before each row, with NaN before its series began."""
    back = np.arange(min(steps, position[rows].max(initial=1)), 0, -1)
    return np.where(back <= position[rows, None], values[np.maximum(rows[:, None] - back, 0)], np.nan)


def _median_of_three(latest: np.ndarray, second: np.ndarray, third: np.ndarray) -> np.ndarray:
    """With one missing, the later of the other two."""
    median = np.maximum(np.minimum(latest, second), np.minimum(np.maximum(latest, second), third))
    first_present = np.where(np.isnan(latest), np.where(np.isnan(second), third, second), latest)
    return np.where(np.isnan(median), first_present, median)
