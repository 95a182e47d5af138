"""Trading days, as far as the `exchange_calendars` library knows them."""

import functools
from dataclasses import dataclass

import numpy as np
import pandas as pd

from nightcast.schemas.ticks import DAY, year_of


@dataclass(frozen=True)
class Sessions:
    """An exchange's trading days from `first` to `last`, in days since 1970."""

    first: int
    last: int
    days: np.ndarray
    weekdays: str  # its regular week today, from Monday

    def covers(self, days: np.ndarray) -> np.ndarray:
        return (days >= self.first) & (days <= self.last)

    def is_closed(self, days: np.ndarray) -> np.ndarray:
        """Which of the days are known to have no session."""
        return self.covers(days) & ~np.isin(days, self.days)


def sessions(exchange: str, first_day: int, last_day: int) -> Sessions:
    """The sessions of at least these days, or of as many of them as are known."""
    first_year, last_year = year_of(np.array([first_day, last_day]) * DAY).tolist()
    # Building a calendar is slow, so requests are widened to whole decades, and share the result.
    first_year = min(first_year // 10 * 10, 2000)
    last_year = max(last_year // 10 * 10 + 9, 2049)
    return _load_sessions(exchange, max(first_year, 1900), min(last_year, 2200))


@functools.cache
def _load_sessions(exchange: str, first_year: int, last_year: int) -> Sessions:
    import exchange_calendars

    # A calendar refuses dates beyond its bounds, and only the class can tell them without being built.
    factories = exchange_calendars.calendar_utils.global_calendar_dispatcher._calendar_factories
    calendar_class = factories[exchange_calendars.resolve_alias(exchange)]
    start, end = pd.Timestamp(first_year, 1, 1), pd.Timestamp(last_year, 12, 31)
    start = max(start, calendar_class.bound_min() or start)
    end = min(end, calendar_class.bound_max() or end)
    calendar = calendar_class(start=start, end=end)
    first, last = _as_days(pd.DatetimeIndex([start, end])).tolist()
    return Sessions(first, last, _as_days(calendar.sessions), calendar.weekmask)


def _as_days(dates: pd.DatetimeIndex) -> np.ndarray:
    return dates.as_unit("us").asi8 // DAY
