"""Infer the calendar that a table's times lie on, despite gaps."""

import numpy as np

from nightcast.reading.times.changes import RECENT_DAYS, added_slots
from nightcast.reading.times.frequency import Frequency, read_frequency
from nightcast.reading.times.open_days import find_exchange, find_weekdays, named_days
from nightcast.reading.times.spacing import common_step, commonest, distinct
from nightcast.reading.times.zones import RowTimes, is_daily
from nightcast.schemas.calendar import EVERY_DAY, MONTH_END, WEEKDAYS, Calendar
from nightcast.schemas.data import DataSpec
from nightcast.schemas.ticks import DAY, HOUR, MINUTE, SECOND, THURSDAY, month_of, month_start

ROUND_STEPS = np.array(
    [n * unit for unit in (SECOND, MINUTE) for n in (1, 2, 3, 5, 10, 15, 20, 30)]
    + [n * HOUR for n in (1, 2, 3, 4, 6, 8, 12)]
)


def infer_calendar(times: RowTimes, data: DataSpec) -> Calendar | None:
    """None if there are too few times to tell. Whether the rows fit it is for `snap` to say."""
    stated = read_frequency(data.freq, "freq") if data.freq else None
    local = distinct(times.local)
    if len(local) < 2 and stated is None:
        return None
    is_intraday = stated.unit == "clock" if stated else not is_daily(local)
    if is_intraday:
        return _intraday(times, local, stated, data)

    days = distinct(local // DAY)
    if len(days) < 2 and stated is None:
        return None
    clock, share = commonest(local % DAY)
    is_monthly = stated.unit == "month" if stated else _is_monthly(days)
    calendar = _monthly(days, stated) if is_monthly else _daily(days, stated, data)
    return calendar.model_copy(update={"slots": (clock if share > 0.6 else 0,), "timezone": data.timezone})


def counter_calendar(ticks: np.ndarray) -> Calendar:
    seen = distinct(ticks)
    every = int(np.gcd.reduce(np.diff(seen))) if len(seen) > 1 else 1
    return Calendar(unit="row", origin=int(seen[0]), every=every)


def _nearest_on_grid(value: int, phase: int, every: int) -> int:
    """The nearest number that is `phase` more than a multiple of `every`."""
    past_grid = (value - phase + every // 2) % every - every // 2
    return int(value - past_grid)


def _is_monthly(days: np.ndarray) -> bool:
    gaps = np.diff(days)
    gap, share = commonest(gaps)
    # Four-weekly data drifts through the months; monthly data has gaps of more than one length.
    is_fixed = len(gaps) > 3 and share > 0.9 and gap < 360
    return bool(np.median(gaps) >= 27) and not is_fixed


def _monthly(days: np.ndarray, stated: Frequency | None) -> Calendar:
    months = month_of(days * DAY)
    seen = distinct(months)
    every = 1
    if stated:
        every = stated.every
    elif len(seen) > 1:
        every = common_step(np.diff(seen))
    day, share = commonest(days - month_start(months) // DAY + 1)
    days_to_end = month_start(months + 1) // DAY - days
    # The last trading day of a month is a month end too.
    if (days_to_end == 1).mean() >= share or (share < 0.8 and np.median(days_to_end) <= 4):
        day = MONTH_END
    phase, _ = commonest(seen % every)
    first = seen[0] + (phase - seen[0]) % every
    return Calendar(unit="month", every=every, origin=int(month_start(first)), month_day=day)


def _daily(days: np.ndarray, stated: Frequency | None, data: DataSpec) -> Calendar:
    """Days, or a fixed number of them."""
    every = stated.every if stated else _days_in_step(days)
    if every == 1:
        weekdays, exchange = _open_days(days, stated, data)
        return Calendar(unit="day", origin=int(days[0]) * DAY, weekdays=weekdays, exchange=exchange)
    phase, _ = commonest(days % every)
    if stated and stated.weekday is not None:
        phase = (stated.weekday - THURSDAY) % 7
    return Calendar(unit="day", every=every, origin=_nearest_on_grid(days[0], phase, every) * DAY)


def _days_in_step(days: np.ndarray) -> int:
    gaps = np.diff(days)
    every = common_step(gaps)
    if 1 < every < 7 and find_weekdays(days) != EVERY_DAY:
        every = 1  # a few fixed days of each week
    return 7 if every == 1 and np.median(gaps) >= 6 else every


def _open_days(days: np.ndarray, stated: Frequency | None, data: DataSpec) -> tuple[str, str | None]:
    """The open weekdays, and the exchange if there is one."""
    if data.calendar:
        return named_days(data.calendar, days)
    weekdays = WEEKDAYS if stated and stated.weekdays_only else find_weekdays(days)
    # A few special sessions can make an exchange's weekend look open.
    may_be_exchange = weekdays == WEEKDAYS or (weekdays.startswith("11111") and len(days) > 28)
    if may_be_exchange and not data.absent_is_zero:
        exchange = find_exchange(days)
        return WEEKDAYS if exchange else weekdays, exchange
    return weekdays, None


def _intraday(times: RowTimes, local: np.ndarray, stated: Frequency | None, data: DataSpec) -> Calendar:
    instants = local if times.zone is None else distinct(times.instants)
    every = stated.every if stated else _clock_step(np.diff(instants))
    phase, share = commonest(instants % every)
    if share < 0.5:
        # The times are scattered about the grid, which is on the hour unless they are clearly late or early.
        late = int(np.median((local + every // 2) % every)) - every // 2
        phase = int(instants[0] - local[0]) + (late if abs(late) > every // 20 else 0)
    origin = _nearest_on_grid(instants[0], phase, every)
    all_hours = Calendar(unit="clock", every=every, origin=origin, timezone=times.zone)
    has_no_gaps = (instants[-1] - instants[0]) // every < 1.02 * len(instants) and share == 1
    if has_no_gaps or every < MINUTE:
        return all_hours

    # Opening hours, closed days, or fixed local hours that a clock change moves against UTC.
    days = distinct(local // DAY)
    slots = _opening_hours(local, len(days))
    if slots is None:
        return all_hours
    weekdays, exchange = _open_days(days, None, data)
    if len(slots) * every > 0.9 * DAY and weekdays == EVERY_DAY and share > 0.99:
        return all_hours
    return Calendar(
        unit="day",
        origin=int(days[0]) * DAY,
        timezone=times.zone,
        weekdays=weekdays,
        exchange=exchange,
        slots=tuple(slots.tolist()),
    )


def _clock_step(gaps: np.ndarray) -> int:
    every = common_step(gaps)
    _, share = commonest(gaps)
    if share >= 0.9 or (share >= 0.5 and every in ROUND_STEPS):
        return every
    # A logger that is a little early or late still means its round step.
    median = np.median(gaps)
    nearest = int(ROUND_STEPS[np.abs(np.log(ROUND_STEPS / median)).argmin()])
    return nearest if abs(median / nearest - 1) < 0.05 else every


def _opening_hours(local: np.ndarray, day_count: int) -> np.ndarray | None:
    """The times of day that nearly all rows keep to, with any that were added lately; None if there are none."""
    clocks, counts = np.unique(local % DAY, return_counts=True)
    is_usual = counts > 0.1 * counts.max()
    slots = clocks[is_usual]
    if day_count < 3 or len(slots) < 2 or np.median(counts[is_usual]) < max(3, day_count / 2):
        return None
    slots = np.union1d(slots, added_slots(slots, local[local > local[-1] - RECENT_DAYS * DAY]))
    return slots if counts[np.isin(clocks, slots)].sum() >= 0.99 * len(local) else None
