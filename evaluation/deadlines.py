"""From a deadline to steps: those that a forecast must deliver, and the issue times that the backtest replays."""

import math
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Self

import numpy as np
import pandas as pd

from nightcast.evaluation.periods import format_time
from nightcast.schemas.calendar import Calendar
from nightcast.schemas.deadline import Deadline
from nightcast.schemas.errors import InputError, StaleData
from nightcast.schemas.plan import Period
from nightcast.schemas.study import Study
from nightcast.schemas.ticks import DAY, HOUR, as_times

_PERIODS = {"hour": "h", "day": "D", "week": "W", "month": "M", "quarter": "Q", "year": "Y"}
# The data may end so many days or steps before the issue time, whichever is longer.
MOST_DAYS_LATE, MOST_STEPS_LATE = 14, 6
# The models reach this much further than the first night needs, since a feed's delay varies.
SPARE_HOURS = 6


def issue_moment(study: Study, calendar: Calendar) -> datetime:
    """On the data's local clock: `as_of`, or else now. `issue_time` gives the time of day where `as_of` has none."""
    moment = pd.Timestamp(study.as_of or datetime.now(UTC))
    if moment.tz is not None:
        zone = calendar.timezone or study.data.timezone
        moment = (
            moment.tz_convert(zone) if zone else pd.Timestamp(moment.to_pydatetime().astimezone())
        ).tz_localize(None)
    if study.issue_time and ":" not in (study.as_of or ""):
        return datetime.combine(moment.date(), datetime.strptime(study.issue_time, "%H:%M").time())
    # To the quarter of an hour, so that a rerun finds its steps in the cache.
    return (moment if study.as_of else moment.floor("15min")).to_pydatetime()


def deadline_of(study: Study, calendar: Calendar) -> Deadline | None:
    return Deadline.of(study.horizon, issue_moment(study, calendar))


def last_step_over(calendar: Calendar, moment: datetime) -> int:
    """The last step whose period has ended at a local time."""
    if calendar.unit == "row":
        raise InputError("The table runs in row order, so it has no issue time. Give the horizon in steps.")
    tick = _tick_at(calendar, moment)
    step = calendar.floor(tick)
    while calendar.ends(step) > tick:
        step -= 1
    return int(step[0])


def _tick_at(calendar: Calendar, moment: datetime) -> np.ndarray:
    return calendar.from_local(np.array([pd.Timestamp(moment).as_unit("us").asm8.view("i8")]))


def delivered_steps(deadline: Deadline, calendar: Calendar) -> tuple[int, int]:
    """The first and last step of its periods. Days on which the calendar is closed do not count."""
    present = pd.Period(deadline.issued, _PERIODS[deadline.unit])
    if deadline.unit == "hour" and calendar.counts_in_utc:  # hours as they pass, whatever the clocks do
        ends = _tick_at(calendar, present.start_time) + HOUR * np.array([1, 1 + deadline.count])
        before, last = calendar.floor(ends - 1).tolist()
        return before + 1, last
    first = calendar.first_step_from((present + 1).start_time)
    if deadline.unit == "day" and calendar.skips_days:
        return first, first + math.ceil(deadline.count * len(calendar.slots) / calendar.every) - 1
    return first, calendar.first_step_from((present + 1 + deadline.count).start_time) - 1


@dataclass(frozen=True)
class Schedule:
    """A deadline, and how far the data lags behind it."""

    deadline: Deadline
    calendar: Calendar
    origin: int
    delay: int  # in steps

    @classmethod
    def of(cls, deadline: Deadline, calendar: Calendar, origin: int) -> Self:
        delay = max(last_step_over(calendar, deadline.issued) - origin, 0)
        first, last = delivered_steps(deadline, calendar)
        end = format_time(calendar.times(np.array([origin]))[0])
        if last < first:
            raise InputError(
                f"horizon: no step of this data ({calendar.describe()}) falls in the next {deadline.unit}. "
                "Name a longer period."
            )
        if first <= origin:
            raise InputError(
                f"horizon: the data reaches {end}, into the period that is to be forecast after "
                f"{format_time(deadline.issued)}. Check the dates and data.timezone, or give --as-of."
            )
        if delay > max(MOST_DAYS_LATE * DAY / calendar.nominal_ticks, MOST_STEPS_LATE):
            raise StaleData(
                f"The data ends at {end}, too long before the issue time, {format_time(deadline.issued)}, to forecast "
                "what follows that. Bring it up to date; or, to replay the past, give the issue time with --as-of."
            )
        return cls(deadline, calendar, origin, delay)

    @property
    def leads(self) -> tuple[int, int]:
        """The first and the last that are delivered."""
        first, last = delivered_steps(self.deadline, self.calendar)
        return first - self.origin, last - self.origin

    @property
    def spare_steps(self) -> int:
        return math.ceil(SPARE_HOURS * HOUR / self.calendar.nominal_ticks)

    @property
    def horizon(self) -> int:
        """A run after the issue time may have rows that a punctual one will lack."""
        ahead = max(self.origin - last_step_over(self.calendar, self.deadline.issued), 0)
        return self.leads[1] + ahead + self.spare_steps

    def replayed(self, period: Period, horizon: int) -> dict[int, tuple[int, int]]:
        """Each earlier issue time's origin, with the leads that it delivers, as far as they lie in the period."""
        unit = self.deadline.unit
        found: dict[int, tuple[int, int]] = {}
        back = pd.DateOffset(months=3) if unit == "quarter" else pd.DateOffset(**{f"{unit}s": 1})
        start = as_times(self.calendar.to_local(self.calendar.ticks(np.array([period.first - 1]))))[0]
        end = as_times(self.calendar.to_local(self.calendar.ticks(np.array([period.last]))))[0]
        number = 1
        while (issued := pd.Timestamp(self.deadline.issued) - number * back) >= start:
            number += 1
            if issued <= end:
                origin = last_step_over(self.calendar, issued) - self.delay
                first, last = delivered_steps(
                    self.deadline.model_copy(update={"issued": issued}), self.calendar
                )
                if origin >= period.first - 1 and first <= min(last, period.last, origin + horizon):
                    # Issue times on closed days share the origin of the next open one, which is the one to keep.
                    found.setdefault(origin, (first - origin, min(last - origin, horizon)))
        return found
