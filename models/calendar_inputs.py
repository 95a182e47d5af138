"""Inputs that follow from the local clock."""

import numpy as np
import pandas as pd

from nightcast.models.calendar.days import YEAR, days_contained, event_days, holiday_days, years_of
from nightcast.schemas.plan import Problem


def calendar_inputs(time: pd.Series, rows: np.ndarray, problem: Problem) -> np.ndarray:
    """[*rows.shape, inputs]: each cycle's position, as waves and as a ramp, then holidays and events."""
    if not (problem.cycles or problem.holidays or problem.events):
        return np.empty((*rows.shape, 0), np.float32)
    # Windows overlap, so most rows recur.
    where, distinct = pd.factorize(rows.ravel())
    clock = pd.DatetimeIndex(time.iloc[distinct]).tz_localize(None)
    day = ((clock - clock.normalize()) / pd.Timedelta(days=1)).to_numpy()
    weekday = clock.day_of_week.to_numpy()
    inputs: list[np.ndarray] = []
    if "day" in problem.cycles:
        inputs += [*_waves(day, 2), 2 * day - 1]
    if "week" in problem.cycles:
        inputs += [weekday == 0, weekday == 4, weekday == 5, weekday == 6, weekday / 3 - 1]
    if "year" in problem.cycles:
        year = (clock.day_of_year.to_numpy() - 1) / YEAR
        inputs += [*_waves(year, 1), 2 * year - 1]
    # The first input recipe looked only at a step's own date.
    first, end = days_contained(
        clock.to_numpy(), (problem.step_days or 1) if problem.inputs_version > 1 else 1
    )
    named = list(event_days(problem.events).values())
    if problem.holidays:
        each = holiday_days(problem.holidays, years_of(first.min(), end.max())).values()
        named.insert(0, np.unique(np.concatenate([*each, np.empty(0, int)])))
    for days in named:
        inputs += [
            np.searchsorted(days, end + shift) - np.searchsorted(days, first + shift) for shift in (-1, 0, 1)
        ]
    return np.stack(inputs, axis=1).astype(np.float32)[where].reshape(*rows.shape, -1)


def _waves(position: np.ndarray, harmonics: int) -> list[np.ndarray]:
    return [wave(2 * np.pi * k * position) for k in range(1, harmonics + 1) for wave in (np.sin, np.cos)]
