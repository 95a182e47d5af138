"""The calendar: which moment each step stands for.

Arithmetic is on ticks (`schemas.ticks`). A "clock" calendar with a zone counts them in UTC, so that a clock
change gives a day of 23 or 25 hours. The others count on the local clock, so that days and months keep their
dates. In row order a tick is the row's number.

A registry stores step numbers, so a step that has been observed must keep its time for good. The calendar
therefore holds its own past, in `day_record` and `earlier`, and its rules decide only what is still to come.
"""

import math
from typing import Literal

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict

from nightcast.schemas.exchanges import sessions
from nightcast.schemas.ticks import (
    AVERAGE_MONTH,
    DAY,
    DAY_NAMES,
    HOUR,
    MINUTE,
    SECOND,
    as_times,
    local_ticks,
    localize,
    month_of,
    month_start,
    weekday_of,
)

EVERY_DAY = "1111111"
WEEKDAYS = "1111100"
MONTH_END = 31
MONTH_NAMES = ("JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC")
FREQUENCY_WORDS = {
    "h": "hourly",
    "D": "daily",
    "B": "daily",
    "W": "weekly",
    "MS": "monthly",
    "QS": "quarterly",
    "YS": "yearly",
    "ME": "month ends",
    "QE": "quarter ends",
    "YE": "year ends",
}


class DayRecord(BaseModel):
    """Which days were open, whatever the week or an exchange's holidays are later said to be."""

    model_config = ConfigDict(frozen=True)

    first: int  # in days since 1970
    days: str  # "1" for an open day and "0" for a closed one

    @property
    def last(self) -> int:
        return self.first + len(self.days) - 1

    def covers(self, days: np.ndarray) -> np.ndarray:
        return (days >= self.first) & (days <= self.last)


class Calendar(BaseModel):
    model_config = ConfigDict(frozen=True)

    unit: Literal["row", "clock", "day", "month"]
    every: int = 1  # rows, microseconds, open days or months in a step
    origin: int = 0  # the tick of step 0; for days and months, the midnight before it
    timezone: str | None = None
    weekdays: str = EVERY_DAY  # which days are open now, from Monday
    exchange: str | None = None  # whose sessions are the open days, as far as they are known
    slots: tuple[int, ...] = (0,)  # the times of day of an open day's steps
    month_day: int = 1

    observed_until: int | None = None  # steps up to this tick have been observed, and never change
    day_record: DayRecord | None = None
    # Where the hours have changed, `earlier` numbers the steps before the tick `since`, and these go on from it.
    earlier: "Calendar | None" = None
    since: int = 0

    def times(self, steps: np.ndarray) -> pd.Index:
        """The time of each step, past or future."""
        ticks = self.ticks(steps)
        if self.unit == "row":
            return pd.Index(ticks)
        if self.timezone is None or not self.is_intraday:
            return as_times(ticks)
        if self.unit == "clock":
            return as_times(ticks, self.timezone)
        return localize(ticks, self.timezone)

    def first_step_from(self, moment: pd.Timestamp) -> int:
        """The first step at or after a local time."""
        if self.unit == "row":
            tick = int(moment)
        else:
            moment = pd.Timestamp(moment).as_unit("us")
            if moment.tz is not None and self.timezone:
                moment = moment.tz_convert(self.timezone)
            tick = int(moment.tz_localize(None).asm8.view("i8"))
            if self.counts_in_utc:
                tick = int(moment.asm8.view("i8") if moment.tz else self.from_local(np.array([tick]))[0])
        return int(self.floor(np.array([tick - 1]))[0]) + 1

    def ticks(self, steps: np.ndarray) -> np.ndarray:
        steps = np.asarray(steps, dtype=np.int64)
        if self.earlier is None:
            return self._own_ticks(steps)
        last_earlier, shift = self._changeover(self.earlier)
        return np.where(steps <= last_earlier, self.earlier.ticks(steps), self._own_ticks(steps - shift))

    def floor(self, ticks: np.ndarray) -> np.ndarray:
        """The last step at or before each tick."""
        if self.earlier is None:
            return self._own_floor(ticks)
        _, shift = self._changeover(self.earlier)
        return np.where(ticks < self.since, self.earlier.floor(ticks), self._own_floor(ticks) + shift)

    def ends(self, steps: np.ndarray) -> np.ndarray:
        """The tick at which each step's period is over."""
        ticks = self.ticks(steps)
        if self.unit == "month":
            return month_start(month_of(ticks) + (1 if self.month_day == MONTH_END else self.every))
        if self.unit == "day" and not self.is_intraday:
            return ticks // DAY * DAY + self.every * DAY
        return ticks + self.nominal_ticks

    def is_open(self, days: np.ndarray) -> np.ndarray:
        """Which days have steps: by the record, else by the exchange, else by the week."""
        is_open = as_mask(self.weekdays)[weekday_of(days * DAY)]
        if self.exchange and len(days):
            known = sessions(self.exchange, days.min(), days.max())
            is_open = np.where(known.covers(days), ~known.is_closed(days), is_open)
        if record := self.day_record:
            recorded = record.covers(days)
            is_open[recorded] = as_mask(record.days)[days[recorded] - record.first]
        return is_open

    def from_local(self, ticks: np.ndarray) -> np.ndarray:
        """Local clock times as this calendar's ticks."""
        return localize(ticks, str(self.timezone)).asi8 if self.counts_in_utc else ticks

    def to_local(self, ticks: np.ndarray) -> np.ndarray:
        return local_ticks(ticks, self.timezone) if self.counts_in_utc else ticks

    @property
    def counts_in_utc(self) -> bool:
        return self.unit == "clock" and self.timezone is not None

    @property
    def is_intraday(self) -> bool:
        return self.unit == "clock" or len(self.slots) > 1

    @property
    def has_closed_days(self) -> bool:
        """Whether days to come will be closed. `skips_days` looks at the past too."""
        return self.weekdays != EVERY_DAY or self.exchange is not None

    @property
    def skips_days(self) -> bool:
        return self.has_closed_days or self.day_record is not None

    @property
    def nominal_ticks(self) -> int:
        """The usual length of a step."""
        if len(self.slots) > 1:
            return int(np.diff(self.slots).min())
        return self.every * {"row": 1, "clock": 1, "day": DAY, "month": AVERAGE_MONTH}[self.unit]

    @property
    def step_length(self) -> pd.Timedelta | None:
        return None if self.unit == "row" else pd.Timedelta(self.nominal_ticks, "us")

    @property
    def seasons(self) -> tuple[int, ...]:
        """Natural cycles in steps, the main one first."""
        week = self.weekdays.count("1")
        cycles: tuple[float, ...] = ()
        if self.unit == "month":
            cycles = (12 / self.every,)
        elif self.unit == "clock":
            spans = (DAY, 7 * DAY) if self.every >= MINUTE else (MINUTE, HOUR)
            cycles = tuple(span / self.every for span in spans)
        elif self.is_intraday:
            cycles = (len(self.slots), len(self.slots) * week)
        elif self.has_closed_days:
            cycles = (week,)
        elif self.unit == "day":
            cycles = {1: (7, 365), 7: (52,), 14: (26,), 28: (13,)}.get(self.every, ())
        return tuple(int(cycle) for cycle in cycles if cycle > 1 and cycle == int(cycle))

    @property
    def freq(self) -> str:
        """The step, spelled as pandas would."""
        if self.unit == "row":
            return "row"
        if self.unit == "month":
            return self._month_freq()
        if self.is_intraday:
            units = {"h": HOUR, "min": MINUTE, "s": SECOND, "ms": 1000, "us": 1}
            name = next(name for name, size in units.items() if self.nominal_ticks % size == 0)
            return _multiple(self.nominal_ticks // units[name], name)
        if self.every % 7 == 0:
            return _multiple(self.every // 7, f"W-{DAY_NAMES[weekday_of(self.origin)].upper()}")
        return _multiple(self.every, "B" if self.has_closed_days else "D")

    def describe(self) -> str:
        if self.unit == "row":
            return "row order"
        name, _, anchor = self.freq.partition("-")
        words = [FREQUENCY_WORDS.get(name, f"every {self.freq}")]
        if anchor and name in FREQUENCY_WORDS:
            words.append(f"{'on' if name == 'W' else 'from'} {anchor.title()}")
        if len(self.slots) > 1:
            first, last = as_times(np.array(self.slots))[[0, -1]].strftime("%H:%M")
            words.append(f"from {first} to {last}")
        if self.exchange:
            words.append(f"on {self.exchange} trading days")
        elif self.has_closed_days:
            days = ", ".join(np.array(DAY_NAMES)[as_mask(self.weekdays)])
            words.append("on weekdays" if self.weekdays == WEEKDAYS else f"on {days}")
        if self.timezone and self.is_intraday:
            words.append(f"in {self.timezone}")
        return " ".join(words)

    def _month_freq(self) -> str:
        units = {"Y": 12, "Q": 3, "M": 1}
        name = next(name for name, size in units.items() if self.every % size == 0)
        size, at_end = units[name], self.month_day == MONTH_END
        month = int(month_of(self.origin)) % 12
        first_month = month + 1 if at_end else month
        anchor = f"-{MONTH_NAMES[month]}" if first_month % size else ""
        return _multiple(self.every // size, name + ("E" if at_end else "S") + anchor)

    def _changeover(self, earlier: "Calendar") -> tuple[int, int]:
        """The last of the earlier calendar's steps, and what to add to this one's to count on from it."""
        just_before = np.array([self.since - 1])
        last_earlier = int(earlier.floor(just_before)[0])
        return last_earlier, last_earlier - int(self._own_floor(just_before)[0])

    def _own_ticks(self, steps: np.ndarray) -> np.ndarray:
        if self.unit in ("row", "clock"):
            return self.origin + steps * self.every
        if self.unit == "month":
            months = month_of(self.origin) + steps * self.every
            last_day = month_start(months + 1) - DAY
            return np.minimum(month_start(months) + (self.month_day - 1) * DAY, last_day) + self.slots[0]
        periods, slot = np.divmod(steps, len(self.slots))
        return self._nth_open_day(periods * self.every) * DAY + np.array(self.slots)[slot]

    def _own_floor(self, ticks: np.ndarray) -> np.ndarray:
        if self.unit in ("row", "clock"):
            return (ticks - self.origin) // self.every
        if self.unit == "month":
            steps = (month_of(ticks) - month_of(self.origin)) // self.every
            return steps - (self._own_ticks(steps) > ticks)
        numbers, is_open = self._number_open_days(ticks // DAY)
        periods, days_late = np.divmod(numbers, self.every)
        slot = np.searchsorted(self.slots, ticks % DAY, side="right") - 1
        return periods * len(self.slots) + np.where(is_open & (days_late == 0), slot, len(self.slots) - 1)

    def _nth_open_day(self, numbers: np.ndarray) -> np.ndarray:
        """Open day 0 is the first on or after the origin."""
        origin = self.origin // DAY
        if not self.skips_days:
            return origin + numbers
        before, after = -int(numbers.min(initial=0)), int(numbers.max(initial=0)) + 1
        stretch = 1.1 * 7 / self.weekdays.count("1")
        while True:
            days = np.arange(origin - math.ceil(before * stretch), origin + math.ceil(after * stretch))
            open_days = days[self.is_open(days)]
            zero = int(np.searchsorted(open_days, origin))
            if zero >= before and len(open_days) - zero >= after:
                return open_days[zero + numbers]
            stretch *= 2

    def _number_open_days(self, days: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The number of the last open day at or before each day, and whether that is the day itself."""
        origin = self.origin // DAY
        if not self.skips_days:
            return days - origin, np.ones(len(days), bool)
        first = days.min(initial=origin)
        is_open = self.is_open(np.arange(first, days.max(initial=origin) + 1))
        numbers = np.cumsum(is_open) - is_open[: origin - first].sum() - 1
        return numbers[days - first], is_open[days - first]


def as_mask(digits: str) -> np.ndarray:
    """A string of 0 and 1 as booleans."""
    return np.frombuffer(digits.encode(), np.uint8) == ord("1")


def as_digits(mask: np.ndarray) -> str:
    return "".join(np.where(mask, "1", "0"))


def _multiple(count: int, unit: str) -> str:
    return unit if count == 1 else f"{count}{unit}"
