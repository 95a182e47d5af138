"""The columns that draw a day's, a week's and a year's shape."""

from dataclasses import dataclass

import numpy as np

from nightcast.models.calendar.days import SATURDAY, YEAR, day_numbers, weekday
from nightcast.schemas.plan import Problem

MOST_HARMONICS = 24
DAILY_HARMONICS, WEEKEND_HARMONICS = 12, 4


@dataclass(frozen=True)
class Cycles:
    columns: np.ndarray  # [steps, P]
    # [P] Of the longest cycle, which harmonic: how far to trust those is learned. 0 for the shorter cycles.
    harmonic: np.ndarray
    longest: float  # the steps in that cycle


def cycles_at(steps: np.ndarray, times: np.ndarray, problem: Problem) -> Cycles:
    step_days, season = problem.step_days, problem.season
    if step_days is None or step_days >= 28:
        columns, harmonic = _waves(steps % season / season, min(season // 2, MOST_HARMONICS))
        return Cycles(columns, harmonic, season)

    days, short = day_numbers(times), []
    if step_days < 2:
        short.append(np.eye(7)[weekday(days)] - 1 / 7)
    if step_days < 1:
        time_of_day = (times - times.astype("M8[D]")) / np.timedelta64(1, "D")
        waves, harmonic = _waves(time_of_day, min(round(0.5 / step_days), DAILY_HARMONICS))
        weekend = [
            (weekday(days) == day)[:, None] * waves[:, harmonic <= WEEKEND_HARMONICS] for day in (SATURDAY, 6)
        ]
        short += [waves, *weekend]
    if season > 1 and not _is_natural(season, step_days):
        short.append(_waves(steps % season / season, min(season // 2, MOST_HARMONICS))[0])
    count = 4 if step_days < 1 else min(int(YEAR / step_days / 2), MOST_HARMONICS + 2)
    yearly, harmonic = _waves(days / YEAR, count)
    columns = np.concatenate([*short, yearly], axis=1)
    return Cycles(columns, np.pad(harmonic, (columns.shape[1] - len(harmonic), 0)), YEAR / step_days)


def _is_natural(season: int, step_days: float) -> bool:
    """Whether the season is a day, a week or a year, perhaps of opening hours or working days only."""
    days = season * step_days
    return (step_days < 1 and 0.2 < days <= 1.01) or 4.9 <= days <= 7.01 or abs(days / YEAR - 1) < 0.02


def _waves(position: np.ndarray, harmonics: int) -> tuple[np.ndarray, np.ndarray]:
    """[steps, 2 × harmonics] sines and cosines of a position that runs from 0 to 1, and each one's harmonic."""
    number = np.arange(1, harmonics + 1)
    angles = 2 * np.pi * position[:, None] * number
    return np.concatenate([np.cos(angles), np.sin(angles)], axis=1), np.tile(number, 2)
