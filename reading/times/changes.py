"""Keep a calendar up to date with its rows: days that open, hours that change, a grid that moves.

On a first read the calendar is still free, so a change applies to the whole history: a shop that now opens on
Sundays has had Sundays with no value, and its weeks stay the same length. Once steps have been observed
(`Calendar.observed_until`), they keep their numbers, and a change applies only after them.
"""

import numpy as np

from nightcast.reading.log import IngestLog, count
from nightcast.reading.times.open_days import count_weekdays
from nightcast.reading.times.snap import fits, snap
from nightcast.reading.times.spacing import distinct
from nightcast.schemas.calendar import Calendar, DayRecord, as_digits, as_mask
from nightcast.schemas.exchanges import sessions
from nightcast.schemas.ticks import DAY, as_times, date_text, month_of, month_start, weekday_of

WEEKS_TO_OPEN = 2  # a weekday with rows in so many weeks running has become an open day
WEEKS_TO_CLOSE = 4
RECENT_DAYS = 14  # an hour that was added stays open while it has a row this recent
TIMES_TO_MOVE = 3  # so many times running on another grid show that the grid has moved
HOLIDAYS_AHEAD = 90  # days


def update_calendar(calendar: Calendar, ticks: np.ndarray, is_stated: bool, log: IngestLog) -> Calendar:
    """The calendar with a step for the newest of the observed `ticks`, and a record of its days so far.

    `is_stated` says that the user named its open days.
    """
    ticks = distinct(ticks)
    if calendar.unit == "row" or not len(ticks):
        return calendar
    before = calendar
    if calendar.skips_days:
        calendar = _update_days(calendar, distinct(ticks // DAY), is_stated, log)
    if len(calendar.slots) > 1:
        calendar = _update_hours(calendar, ticks)
    elif not calendar.skips_days:
        calendar = _follow_moved_grid(calendar, ticks, log)
    if calendar.describe() != before.describe():
        log.note(
            "warning",
            f"The calendar has changed: it was {before.describe()}, and is now {calendar.describe()}.",
        )
    return calendar


def mark_observed(calendar: Calendar, last_step: int) -> Calendar:
    """The calendar with every step up to `last_step` fixed for good."""
    tick = int(calendar.ticks(np.array([last_step]))[0])
    if calendar.unit == "row" or (calendar.observed_until is not None and calendar.observed_until >= tick):
        return calendar
    return calendar.model_copy(update={"observed_until": tick})


def added_slots(slots: np.ndarray, ticks: np.ndarray) -> np.ndarray:
    """The times of day of these ticks that continue the grid of `slots`, but are not among them."""
    clocks = np.setdiff1d(ticks % DAY, slots)
    return clocks[(clocks - slots[0]) % np.diff(slots).min() == 0]


def _update_days(calendar: Calendar, days: np.ndarray, is_stated: bool, log: IngestLog) -> Calendar:
    if calendar.day_record is None:
        if is_stated and _never_fitted(calendar, days):
            return calendar
        if not is_stated and calendar.exchange is None:
            calendar = calendar.model_copy(update={"weekdays": _starting_week(calendar.weekdays, days)})
            if not calendar.skips_days:
                return calendar
    record = calendar.day_record
    ends = [days[0], days[-1], calendar.origin // DAY, *([record.first, record.last] if record else [])]
    span = np.arange(min(ends), max(ends) + 1)
    is_open, has_row = calendar.is_open(span), np.isin(span, days)
    is_new = ~record.covers(span) if record else np.ones(len(span), bool)
    extra = span[is_new & has_row & ~is_open]
    is_open |= is_new & has_row

    weekdays, exchange = calendar.weekdays, calendar.exchange
    if is_new[-1] and (exchange is None or _outgrew_exchange(exchange, days)):
        weekdays, exchange = _current_week(weekdays, days, span[is_open]), None
        for weekday in np.flatnonzero(as_mask(calendar.weekdays) & ~as_mask(weekdays)):
            is_weekday = weekday_of(span * DAY) == weekday
            last_row = span[is_weekday & has_row].max(initial=span[0])
            is_open[is_new & is_weekday & (span > last_row)] = False
    elif exchange:
        weekdays = _exchange_week(exchange, int(span[-1]), log)
    if len(extra):
        log.note(
            "inferred",
            f"Kept {count(len(extra), 'day')} with rows outside the calendar, which was {calendar.describe()}; "
            f"the latest is {date_text(extra[-1])}.",
        )
    record = DayRecord(first=int(span[0]), days=as_digits(is_open))
    return calendar.model_copy(update={"weekdays": weekdays, "exchange": exchange, "day_record": record})


def _never_fitted(calendar: Calendar, days: np.ndarray) -> bool:
    """Whether the calendar is wrong, and has not merely changed: even the earliest rows are off it."""
    is_open = calendar.is_open(days)
    return not fits(is_open) and not fits(is_open[: max(len(days) // 4, 7)])


def _recent_counts(days: np.ndarray, weeks: int) -> np.ndarray:
    return count_weekdays(days[days > days[-1] - 7 * weeks])


def _starting_week(weekdays: str, days: np.ndarray) -> str:
    """The week to number a history by: every weekday that is or was open, unless the weekend has moved."""
    first = count_weekdays(days[days < days[0] + 7 * WEEKS_TO_CLOSE])
    last = _recent_counts(days, WEEKS_TO_CLOSE)
    opened, closed = (first == 0) & (last >= WEEKS_TO_OPEN), (first >= WEEKS_TO_OPEN) & (last == 0)
    is_dense = first.sum() >= 0.8 * WEEKS_TO_CLOSE * np.count_nonzero(first)
    if is_dense and opened.any() and opened.sum() == closed.sum():
        return as_digits(first > 0)
    return as_digits(as_mask(weekdays) | (_recent_counts(days, WEEKS_TO_OPEN) == WEEKS_TO_OPEN))


def _current_week(weekdays: str, days: np.ndarray, open_days: np.ndarray) -> str:
    """The week that the latest `days` with rows keep to. `open_days` are all that have had steps."""
    week = as_mask(weekdays) | (_recent_counts(days, WEEKS_TO_OPEN) == WEEKS_TO_OPEN)
    first_weeks = open_days[open_days < open_days[0] + 7 * WEEKS_TO_CLOSE]
    first_length = np.count_nonzero(count_weekdays(first_weeks) >= WEEKS_TO_OPEN)
    still_open = week & (_recent_counts(days, WEEKS_TO_CLOSE) > 0)
    has_enough_rows = days[-1] - days[0] >= 7 * WEEKS_TO_CLOSE
    # Rows that are merely absent must not close a day, so the week never gets shorter than it began.
    return as_digits(still_open if has_enough_rows and still_open.sum() >= first_length else week)


def _outgrew_exchange(exchange: str, days: np.ndarray) -> bool:
    """Whether the rows now keep to a weekday on which the library never has the exchange open."""
    known = sessions(exchange, days[0], days[-1])
    recent = days[days > days[-1] - 7 * WEEKS_TO_OPEN]
    unlisted = count_weekdays(recent[known.is_closed(recent)])
    return bool(((unlisted == WEEKS_TO_OPEN) & ~as_mask(known.weekdays)).any())


def _exchange_week(exchange: str, last_day: int, log: IngestLog) -> str:
    known = sessions(exchange, last_day, last_day + HOLIDAYS_AHEAD)
    if known.last < last_day + HOLIDAYS_AHEAD:
        log.note(
            "warning",
            f"The holidays of {exchange} are known only up to {date_text(known.last)}. Later ones count as "
            "trading days with no value, and may be forecast. A newer exchange_calendars may know them.",
        )
    return known.weekdays


def _update_hours(calendar: Calendar, ticks: np.ndarray) -> Calendar:
    """Add the hours that have new rows, and drop added hours that have had none for a while."""
    original = calendar
    while original.earlier:
        original = original.earlier
    since = ticks[-1] - RECENT_DAYS * DAY
    if calendar.observed_until is not None:
        if ticks[-1] <= calendar.observed_until:
            return calendar
        since = min(since, calendar.observed_until)
    usual = np.array(original.slots)
    slots = tuple(np.union1d(usual, added_slots(usual, ticks[ticks > since])).tolist())
    if slots == calendar.slots or calendar.observed_until is None:
        return calendar.model_copy(update={"slots": slots})
    return calendar.model_copy(
        update={"slots": slots, "earlier": calendar, "since": calendar.observed_until + 1}
    )


def _follow_moved_grid(calendar: Calendar, ticks: np.ndarray, log: IngestLog) -> Calendar:
    """Start a new grid where the newest times keep the step but not its phase, as from 10:00 to 10:30."""
    if snap(calendar, ticks[-1:]).is_near[0]:
        return calendar
    on_grid = np.flatnonzero(snap(calendar, ticks).is_near)
    moved = ticks[on_grid[-1] + 1 :] if len(on_grid) else ticks
    origin = int(moved[0])
    if calendar.unit == "day":
        origin = origin // DAY * DAY
    elif calendar.unit == "month":
        origin = int(month_start(month_of(origin)))
    is_observed = calendar.observed_until is not None and origin <= calendar.observed_until
    candidate = calendar.model_copy(update={"origin": origin, "earlier": calendar, "since": origin})
    if len(moved) < TIMES_TO_MOVE or is_observed or not snap(candidate, moved).is_near.all():
        return calendar
    when = as_times(calendar.to_local(moved[:1])).astype(str)[0]
    log.note("warning", f"The times move to another grid at {when}, and the calendar moves with them.")
    return candidate
