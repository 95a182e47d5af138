"""The special days that a series might have: each a set of days, with how much evidence it needs."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from nightcast.models.calendar.days import (
    EASTER,
    SATURDAY,
    as_dates,
    event_days,
    holiday_days,
    moving_feasts,
    weekday,
    years_of,
)
from nightcast.schemas.plan import Problem

# The t statistic that an effect must reach. The more candidates there are of a sort, the higher it is.
NAMED, NEAR_NAMED, MONTHLY, ANY_DATE = 2.0, 3.3, 3.7, 4.3
DAYS_AROUND = 7


@dataclass(frozen=True)
class Candidate:
    name: str
    days: np.ndarray
    threshold: float
    once_is_enough: bool = False  # it is known to come back, so one occurrence can be learned from
    is_general: bool = False  # fitted first, so that the days that have not been seen yet inherit it
    is_day_off: bool = (
        False  # only its working days, or only its weekends, which differ if the effect is a fall
    )


def list_candidates(first: int, last: int, problem: Problem) -> list[Candidate]:
    assert problem.step_days is not None
    found = list(_named_days(years_of(first, last), problem))
    if problem.step_days < 28:
        found += _dates(np.arange(first, last + 1), by_weekday=problem.step_days < 2)
    return found


def _named_days(years: range, problem: Problem) -> Iterator[Candidate]:
    assert problem.step_days is not None
    is_daily, holidays = problem.step_days < 2, holiday_days(problem.holidays, years)
    around = DAYS_AROUND if problem.step_days < 28 else 0
    for name, days in event_days(problem.events).items():
        yield Candidate(name, days, NAMED - 1, once_is_enough=True, is_general=True)
        yield from _days_around(name, days, around)
    if holidays and is_daily:
        every = np.unique(np.concatenate(list(holidays.values())))
        workdays = every[weekday(every) < SATURDAY]
        bridges = np.concatenate([every[weekday(every) == 1] - 1, every[weekday(every) == 3] + 1])
        general = {"a holiday": workdays, "a holiday at a weekend": np.setdiff1d(every, workdays)}
        general["a day between a holiday and a weekend"] = np.setdiff1d(bridges, every)
        for name, days in general.items():
            yield Candidate(name, days, NAMED, is_general=True)
    for name, days in holidays.items():
        yield Candidate(name, days, NAMED + 0.5, once_is_enough=True)
        # A day off changes a working day far more than it changes a Sunday.
        for part in (days[weekday(days) < SATURDAY], days[weekday(days) >= SATURDAY]) if is_daily else ():
            yield Candidate(name, part, NAMED + 0.5, once_is_enough=True, is_day_off=True)
        yield from _days_around(name, days, around)
    for name, days in moving_feasts(years).items():
        if around or name == EASTER:
            yield Candidate(name, days, NEAR_NAMED, once_is_enough=True)
            yield from _days_around(name, days, around)


def _days_around(name: str, days: np.ndarray, most: int) -> Iterator[Candidate]:
    for offset in range(-most, most + 1):
        if offset:
            yield Candidate(
                f"{name} {offset:+d}", np.setdiff1d(days + offset, days), NEAR_NAMED + 0.1 * abs(offset), True
            )


def _dates(days: np.ndarray, by_weekday: bool) -> Iterator[Candidate]:
    dates, is_workday = as_dates(days), weekday(days) < SATURDAY
    day, month = dates.day.to_numpy(), dates.month.to_numpy()
    days_left = dates.days_in_month.to_numpy() - day
    for number in range(1, 32):
        yield Candidate(f"day {number} of the month", days[day == number], MONTHLY)
    for left in range(3):
        yield Candidate(f"day {-left - 1} of the month", days[days_left == left], MONTHLY - 0.2)
    yield Candidate("the last day of the quarter", days[(days_left == 0) & (month % 3 == 0)], MONTHLY)
    yield Candidate("the first day of the quarter", days[(day == 1) & (month % 3 == 1)], MONTHLY)
    turns = np.flatnonzero(np.diff(month[is_workday]))
    yield Candidate("the last working day of the month", days[is_workday][turns], MONTHLY)
    yield Candidate("the first working day of the month", days[is_workday][turns + 1], MONTHLY)
    for key in np.unique(month * 100 + day):
        name, is_date = f"{key // 100:02d}-{key % 100:02d}", month * 100 + day == key
        is_year_end = key >= 1215 or key <= 102
        yield Candidate(name, days[is_date], ANY_DATE, is_year_end)
        if by_weekday:
            yield Candidate(name, days[is_date & is_workday], ANY_DATE, is_year_end, is_day_off=True)
