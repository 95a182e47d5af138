"""Infer the calendar that a table's times lie on, despite gaps."""

import numpy as np

from nightcast.reading.times.frequency import Frequency, read_frequency
from nightcast.reading.times.open_days import find_exchange, find_weekdays, named_days
from nightcast.reading.times.spacing import common_step, commonest, distinct
from nightcast.reading.times.zones import Moments, is_daily
from nightcast.schemas.calendar import (
    DAY,
    EVERY_DAY,
    HOUR,
    MINUTE,
    MONTH_END,
    SECOND,
    WEEKDAYS,
    Calendar,
    month_of,
    month_start,
    weekday_of,
)
from nightcast.schemas.data import DataSpec

ROUND_STEPS = np.array(
    [n * unit for unit in (SECOND, MINUTE) for n in (1, 2, 3, 5, 10, 15, 20, 30)]
    + [n * HOUR for n in (1, 2, 3, 4, 6, 8, 12)]
)


def infer_calendar(moments: Moments, data: DataSpec) -> Calendar | None:
    """None if there are too few times to tell. Whether the rows fit it is for `snap` to say."""
    stated = read_frequency(data.freq, "freq") if data.freq else None
    local = distinct(moments.local)
    if len(local) < 2 and stated is None:
        return None
    if stated.unit == "clock" if stated else not is_daily(local):
        return _within_days(moments, local, stated, data)

    days = distinct(local // DAY)
    clock, share = commonest(local % DAY)
    slots = (clock if share > 0.6 else 0,)
    gaps = np.diff(days)
    if not len(gaps) and stated is None:
        return None
    if stated.unit == "month" if stated else _is_monthly(days, gaps):
        return _monthly(days, stated, slots, data)
    every = stated.every if stated else common_step(gaps)
    if stated is None and 1 < every < 7 and find_weekdays(days) != EVERY_DAY:
        every = 1
    if stated is None and every == 1 and np.median(gaps) >= 6:
        every = 7
    if every > 1:
        phase = (
            (stated.weekday - 3) % 7 if stated and stated.weekday is not None else commonest(days % every)[0]
        )
        first = days[0] - (days[0] - phase + every // 2) % every + every // 2
        return Calendar(unit="day", every=every, origin=int(first) * DAY, slots=slots, timezone=data.timezone)
    weekdays, exchange = _open_days(days, stated, data)
    return Calendar(
        unit="day",
        origin=int(days[0]) * DAY,
        weekdays=weekdays,
        exchange=exchange,
        slots=slots,
        timezone=data.timezone,
    )


def counter_calendar(ticks: np.ndarray) -> Calendar:
    seen = distinct(ticks)
    return Calendar(
        unit="row", origin=int(seen[0]), every=int(np.gcd.reduce(np.diff(seen))) if len(seen) > 1 else 1
    )


def period_calendar(text: str, moments: Moments, source: Calendar | None) -> Calendar:
    """The calendar of `data.resample`. Weeks, and months given as ME, carry the date of their last day."""
    wanted, first = read_frequency(text, "resample"), int(moments.local.min())
    midnight = first // DAY * DAY
    if wanted.unit == "month":
        month = (
            int(month_of(np.array(first))) // wanted.every * wanted.every + (wanted.every - 1) * wanted.at_end
        )
        origin = int(month_start(np.array(month)))
        return Calendar(
            unit="month",
            every=wanted.every,
            origin=origin,
            month_day=MONTH_END if wanted.at_end else 1,
            timezone=moments.zone,
        )
    if wanted.unit == "day" and wanted.every % 7 == 0:
        ahead = ((6 if wanted.weekday is None else wanted.weekday) - int(weekday_of(first))) % 7
        return Calendar(unit="day", every=wanted.every, origin=midnight + ahead * DAY, timezone=moments.zone)
    calendar = Calendar(unit="day", origin=midnight, timezone=moments.zone)
    if source and source.has_closed_days and (wanted.unit == "clock" or wanted.every == 1):
        calendar = calendar.model_copy(update={"weekdays": source.weekdays, "exchange": source.exchange})
    elif wanted.weekdays_only:
        calendar = calendar.model_copy(update={"weekdays": WEEKDAYS})
    if wanted.unit == "day":
        return calendar.model_copy(update={"every": wanted.every})
    has_hours = source is not None and len(source.slots) > 1
    if has_hours or (moments.zone and wanted.every > HOUR and DAY % wanted.every == 0):
        slots = distinct(
            np.array(source.slots if source and has_hours else range(0, DAY, wanted.every)) // wanted.every
        )
        return calendar.model_copy(update={"slots": tuple((slots * wanted.every).tolist())})
    origin = int(moments.instants[moments.local.argmin()]) - (first - midnight) % wanted.every
    return Calendar(unit="clock", every=wanted.every, origin=origin, timezone=moments.zone)


def _is_monthly(days: np.ndarray, gaps: np.ndarray) -> bool:
    # Four-weekly data drifts through the months; monthly data has gaps of more than one length.
    is_fixed = len(gaps) > 3 and commonest(gaps)[1] > 0.9 and commonest(gaps)[0] < 360
    return bool(np.median(gaps) >= 27) and not is_fixed


def _monthly(days: np.ndarray, stated: Frequency | None, slots: tuple[int], data: DataSpec) -> Calendar:
    months = month_of(days * DAY)
    seen = distinct(months)
    every = stated.every if stated else common_step(np.diff(seen)) if len(seen) > 1 else 1
    day, share = commonest(days - month_start(months) // DAY + 1)
    to_end = month_start(months + 1) // DAY - days
    # The last trading day of a month is a month end too.
    if (to_end == 1).mean() >= share or (share < 0.8 and np.median(to_end) <= 4):
        day = MONTH_END
    first = seen[0] + (commonest(seen % every)[0] - seen[0]) % every
    origin = int(month_start(first))
    return Calendar(
        unit="month", every=every, origin=origin, month_day=day, slots=slots, timezone=data.timezone
    )


def _open_days(days: np.ndarray, stated: Frequency | None, data: DataSpec) -> tuple[str, str | None]:
    if data.calendar:
        return named_days(data.calendar)
    weekdays = WEEKDAYS if stated and stated.weekdays_only else find_weekdays(days)
    return weekdays, find_exchange(days) if weekdays == WEEKDAYS and data.absent != "zero" else None


def _within_days(moments: Moments, local: np.ndarray, stated: Frequency | None, data: DataSpec) -> Calendar:
    instants = local if moments.zone is None else distinct(moments.instants)
    gaps = np.diff(instants)
    every = stated.every if stated else common_step(gaps)
    if stated is None and (every not in ROUND_STEPS or commonest(gaps)[1] < 0.5):
        # A logger that is a little early or late still means its round step.
        nearest = int(ROUND_STEPS[np.abs(np.log(ROUND_STEPS / np.median(gaps))).argmin()])
        if commonest(gaps)[1] < 0.9 and abs(np.median(gaps) / nearest - 1) < 0.05:
            every = nearest
    phase, share = commonest(instants % every)
    if share < 0.5:
        late = int(np.median((local + every // 2) % every)) - every // 2
        phase = int(instants[0] - local[0]) + (late if abs(late) > every // 20 else 0)
    origin = int(instants[0] - (instants[0] - phase + every // 2) % every + every // 2)
    plain = Calendar(unit="clock", every=every, origin=origin, timezone=moments.zone)
    is_whole = (instants[-1] - instants[0]) // every < 1.02 * len(instants) and share == 1
    if is_whole or every < MINUTE:
        return plain

    # Opening hours, closed days, or fixed local hours that a clock change moves against UTC.
    days = distinct(local // DAY)
    clocks, counts = np.unique(local % DAY, return_counts=True)
    usual = counts > 0.1 * counts.max()
    slots = clocks[usual]
    is_settled = len(days) >= 3 and np.median(counts[usual]) >= max(3, len(days) / 2) and len(slots) > 1
    if not is_settled or counts[usual].sum() < 0.99 * len(local):
        return plain
    weekdays, exchange = _open_days(days, None, data)
    if len(slots) * every > 0.9 * DAY and weekdays == EVERY_DAY and share > 0.99:
        return plain
    return Calendar(
        unit="day",
        origin=int(days[0]) * DAY,
        timezone=moments.zone,
        weekdays=weekdays,
        exchange=exchange,
        slots=tuple(slots.tolist()),
    )
