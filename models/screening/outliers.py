"""Find the values that lie far outside their series' noise. What becomes of them is decided later."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from nightcast.models.calendar.series_math import mean, quantile
from nightcast.models.screening.departures import MOST_DEPARTURES, Noise, departures, trailing

# In units of the noise. A newest value that is low needs less, since it may be an unfinished period.
OUTLIER, LOW = 6.0, 4.0
# A cheap first look keeps only departures of this many times their series' mean departure so far.
WORTH_A_LOOK = 3.5
MOST_ZEROS = 0.4
# In logarithms. However quiet a series is, a move of a few percent within its range is nothing to set aside.
SMALLEST = 0.15
# Over nine steps a random walk moves three times as far as in one, and noise no further.
WALK_STEPS, WALK_RATIO = 9, 2.0
ROWS_AT_ONCE = 10_000


@dataclass(frozen=True)
class Outlier:
    row: int
    season: int  # 1 if the series is better judged without its season
    noise: float  # of the logarithms
    is_only_low: bool  # not far enough out to be set aside for good
    is_in_walk: bool  # the series keeps its jumps


def soft_logs(values: np.ndarray, starts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """arcsinh(value / unit), which is a logarithm that takes zeros and negatives too; and each row's unit.

    The unit is a tenth of the series' first value that is not 0, so that no later row changes it.
    """
    nonzero = np.append(np.flatnonzero(np.abs(values) > 0), len(values) - 1)
    firsts = nonzero[np.searchsorted(nonzero, starts[:-1])]
    sizes = np.where(firsts < starts[1:], np.abs(values[firsts]) / 10, 1.0)
    unit = np.repeat(np.where(sizes > 0, sizes, 1.0), np.diff(starts))
    return np.arcsinh(values / unit), unit


def find_outliers(values: np.ndarray, logs: np.ndarray, starts: np.ndarray, season: int) -> list[Outlier]:
    position = np.arange(len(values)) - np.repeat(starts[:-1], np.diff(starts))
    seasons = sorted({1, season})
    in_logs = [departures(logs, position, each) for each in seasons]
    worth_a_look = np.any([_stands_out(each, position) for each in in_logs], axis=0)
    if not len(rows := np.flatnonzero(worth_a_look)):
        return []
    in_values = [departures(values, position, each) for each in seasons]
    found = []
    for start in range(0, len(rows), ROWS_AT_ONCE):
        found += _judge(
            rows[start : start + ROWS_AT_ONCE], values, logs, position, seasons, in_logs, in_values
        )
    return found


def _stands_out(departed: np.ndarray, position: np.ndarray) -> np.ndarray:
    sizes = pd.Series(np.abs(departed))
    series = np.cumsum(position == 0)
    total, count = (part.groupby(series, sort=False).cumsum() for part in (sizes.fillna(0), sizes.notna()))
    return (sizes * (count - 1) > WORTH_A_LOOK * (total - sizes)).to_numpy()


def _judge(
    rows: np.ndarray,
    values: np.ndarray,
    logs: np.ndarray,
    position: np.ndarray,
    seasons: list[int],
    in_logs: list[np.ndarray],
    in_values: list[np.ndarray],
) -> list[Outlier]:
    """Lists are by season: without it first."""
    plain, seasonal = Noise.before(in_logs[0], rows, position), Noise.before(in_logs[-1], rows, position)
    by_season = (seasonal.typical < 0.85 * plain.typical) | (seasonal.spread < 0.7 * plain.spread)
    departure = np.where(by_season, in_logs[-1][rows], in_logs[0][rows])
    noise = np.maximum(np.where(by_season, seasonal.spread, plain.spread), 1e-3)
    # What the season explains is no outlier, even where the season is otherwise of little use.
    is_explained = np.abs(in_logs[-1][rows]) < np.abs(departure) / 2
    is_far = (np.abs(departure) > np.where(departure < 0, LOW, OUTLIER) * noise) & ~is_explained
    rows, by_season, departure, noise = (each[is_far] for each in (rows, by_season, departure, noise))

    # Logarithms magnify moves near 0, so the value itself must be far out too, unless it is a first zero.
    earlier = trailing(values, rows, position, MOST_DEPARTURES)
    zeros = mean(np.where(np.isnan(earlier), np.nan, earlier == 0))[:, 0]
    value_noise = np.where(
        by_season, *(Noise.before(in_values[each], rows, position).spread for each in (-1, 0))
    )
    value_departure = np.abs(np.where(by_season, in_values[-1][rows], in_values[0][rows]))
    is_positive = quantile(earlier, 0.0)[:, 0] >= 0
    is_far = (value_departure > np.where(departure < 0, 0.5 * LOW, OUTLIER) * value_noise) & is_positive
    is_far |= value_departure > OUTLIER * value_noise
    is_far |= (values[rows] == 0) & (zeros < 0.02) & is_positive
    span = (quantile(earlier, 1.0) - quantile(earlier, 0.0))[:, 0]
    is_far &= (np.abs(departure) > SMALLEST) | (value_departure > span)
    walks = ~by_season & _is_walk(trailing(logs, rows, position, MOST_DEPARTURES))
    return [
        Outlier(
            int(rows[n]),
            seasons[-int(by_season[n])],
            noise[n],
            abs(departure[n]) <= OUTLIER * noise[n],
            walks[n],
        )
        for n in np.flatnonzero(is_far & (zeros <= MOST_ZEROS))
    ]


def _is_walk(logs: np.ndarray) -> np.ndarray:
    if logs.shape[1] <= WALK_STEPS:
        return np.ones(len(logs), bool)
    near, far = (quantile(np.abs(logs[:, lag:] - logs[:, :-lag]), 0.6)[:, 0] for lag in (1, WALK_STEPS))
    is_constant = quantile(logs, 0.0)[:, 0] == quantile(logs, 1.0)[:, 0]
    return ~(far < WALK_RATIO * near) & ~is_constant
