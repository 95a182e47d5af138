"""The calendar of the periods that `data.resample` asks for."""

import numpy as np

from nightcast.reading.times.frequency import Frequency
from nightcast.reading.times.spacing import distinct
from nightcast.reading.times.zones import RowTimes
from nightcast.schemas.calendar import MONTH_END, WEEKDAYS, Calendar
from nightcast.schemas.ticks import DAY, HOUR, month_of, month_start, weekday_of

SUNDAY = 6


def period_calendar(wanted: Frequency, times: RowTimes, source: Calendar | None) -> Calendar:
    """`source` is the rows' own calendar, if they have one. Its closed days and hours stay closed."""
    first = int(times.local.min())
    midnight = first // DAY * DAY
    if wanted.unit == "month":
        return _months(wanted, first, times.zone)
    if wanted.unit == "day" and wanted.every % 7 == 0:
        last_weekday = SUNDAY if wanted.weekday is None else wanted.weekday
        days_ahead = (last_weekday - int(weekday_of(first))) % 7
        return Calendar(
            unit="day", every=wanted.every, origin=midnight + days_ahead * DAY, timezone=times.zone
        )

    days = Calendar(unit="day", origin=midnight, timezone=times.zone)
    if source and source.skips_days and (wanted.unit == "clock" or wanted.every == 1):
        closures = {name: getattr(source, name) for name in ("weekdays", "exchange", "day_record")}
        days = days.model_copy(update=closures)
    elif wanted.weekdays_only:
        days = days.model_copy(update={"weekdays": WEEKDAYS})
    if wanted.unit == "day":
        return days.model_copy(update={"every": wanted.every})

    if source and len(source.slots) > 1:
        slots = distinct(np.array(source.slots) // wanted.every * wanted.every)
        return days.model_copy(update={"slots": tuple(slots.tolist())})
    if times.zone and wanted.every > HOUR and DAY % wanted.every == 0:
        # Periods of several hours keep to the local clock when it changes.
        return days.model_copy(update={"slots": tuple(range(0, DAY, wanted.every))})
    origin = int(times.instants[times.local.argmin()]) - (first - midnight) % wanted.every
    return Calendar(unit="clock", every=wanted.every, origin=origin, timezone=times.zone)


def _months(wanted: Frequency, first: int, zone: str | None) -> Calendar:
    """Months, quarters or years, of which step 0 holds the tick `first`."""
    month = int(month_of(first))
    month -= (month - wanted.first_month) % wanted.every
    if wanted.at_end:
        month += wanted.every - 1
    return Calendar(
        unit="month",
        every=wanted.every,
        origin=int(month_start(month)),
        month_day=MONTH_END if wanted.at_end else 1,
        timezone=zone,
    )
