"""The calendar: which moment each step stands for.

Arithmetic is on *ticks*, int64 microseconds since 1970. A "clock" calendar with a zone counts them in UTC, so
that a clock change gives a day of 23 or 25 hours. The others count on the local clock, so that days and
months keep their dates. In row order a tick is the row's number.
"""

import functools
from typing import Literal

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict

SECOND = 10**6
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
EVERY_DAY = "1111111"
WEEKDAYS = "1111100"
MONTH_END = 31
DAY_NAMES = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")


class Calendar(BaseModel):
    model_config = ConfigDict(frozen=True)

    unit: Literal["row", "clock", "day", "month"]
    every: int = 1  # rows, microseconds, open days or months in a step
    origin: int = 0  # the tick of step 0; for days and months, the midnight before it
    timezone: str | None = None
    weekdays: str = EVERY_DAY  # which days are open, from Monday
    exchange: str | None = None  # whose holidays are closed too
    slots: tuple[int, ...] = (0,)  # the times of day of an open day's steps
    month_day: int = 1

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
        if self.unit in ("row", "clock"):
            return self.origin + steps * self.every
        if self.unit == "month":
            months = month_of(np.array(self.origin)) + steps * self.every
            day = np.minimum(month_start(months) + (self.month_day - 1) * DAY, month_start(months + 1) - DAY)
            return day + self.slots[0]
        days, slot = np.divmod(steps, len(self.slots))
        days *= self.every
        if self.has_closed_days:
            # Holidays stretch the nominal span, by well under a fifth.
            opened = self._open_days(self.origin + days * (7 * DAY // self.weekdays.count("1") * 6 // 5))
            dates = np.busday_offset(_dates(self.origin), days, roll="forward", busdaycal=opened)
            return dates.astype(np.int64) * DAY + np.array(self.slots)[slot]
        return self.origin + days * DAY + np.array(self.slots)[slot]

    def floor(self, ticks: np.ndarray) -> np.ndarray:
        """The last step at or before each tick."""
        if self.unit in ("row", "clock"):
            return (ticks - self.origin) // self.every
        if self.unit == "month":
            steps = (month_of(ticks) - month_of(np.array(self.origin))) // self.every
            return steps - (self.ticks(steps) > ticks)
        slot = np.searchsorted(self.slots, ticks % DAY, side="right") - 1
        if not self.has_closed_days:
            days, late = np.divmod((ticks - self.origin) // DAY, self.every)
            return days * len(self.slots) + np.where(late, len(self.slots) - 1, slot)
        opened, dates = self._open_days(ticks), _dates(ticks)
        # Counting from before both ends avoids busday_count's other convention for reversed ranges.
        base = _dates(ticks.min(initial=self.origin))
        days = np.busday_count(base, dates, busdaycal=opened)
        days -= np.busday_count(base, _dates(self.origin), busdaycal=opened)
        return days * len(self.slots) + np.where(np.is_busday(dates, busdaycal=opened), slot, -1)

    def ends(self, steps: np.ndarray) -> np.ndarray:
        """The tick at which each step's period is over."""
        ticks = self.ticks(steps)
        if self.unit == "month":
            return month_start(month_of(ticks) + (1 if self.month_day == MONTH_END else self.every))
        if self.unit == "day" and not self.is_intraday:
            return ticks // DAY * DAY + self.every * DAY
        return ticks + self.nominal_ticks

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
        return self.weekdays != EVERY_DAY or self.exchange is not None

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
            size, name = next(unit for unit in ((12, "Y"), (3, "Q"), (1, "M")) if self.every % unit[0] == 0)
            return _times(self.every // size, name + ("E" if self.month_day == MONTH_END else "S"))
        if self.is_intraday:
            units = ((HOUR, "h"), (MINUTE, "min"), (SECOND, "s"), (1000, "ms"), (1, "us"))
            size, name = next(unit for unit in units if self.nominal_ticks % unit[0] == 0)
            return _times(self.nominal_ticks // size, name)
        if self.every % 7 == 0:
            return _times(self.every // 7, f"W-{DAY_NAMES[weekday_of(self.origin)].upper()}")
        return "B" if self.has_closed_days else _times(self.every, "D")

    def describe(self) -> str:
        if self.unit == "row":
            return "row order"
        names = {"h": "hourly", "D": "daily", "B": "daily", "W": "weekly", "MS": "monthly", "QS": "quarterly"}
        names |= {"YS": "yearly", "ME": "month ends", "QE": "quarter ends", "YE": "year ends"}
        words = [names.get(self.freq.partition("-")[0], f"every {self.freq}")]
        if self.unit == "day" and self.every == 7:
            words.append(f"on {DAY_NAMES[weekday_of(self.origin)]}")
        if len(self.slots) > 1:
            first, last = as_times(np.array(self.slots))[[0, -1]].strftime("%H:%M")
            words.append(f"from {first} to {last}")
        if self.exchange:
            words.append(f"on {self.exchange} trading days")
        elif self.has_closed_days:
            days = ", ".join(
                day for day, is_open in zip(DAY_NAMES, self.weekdays, strict=True) if int(is_open)
            )
            words.append("on weekdays" if self.weekdays == WEEKDAYS else f"on {days}")
        if self.timezone and self.is_intraday:
            words.append(f"in {self.timezone}")
        return " ".join(words)

    @property
    def nominal_ticks(self) -> int:
        if len(self.slots) > 1:
            return int(np.diff(self.slots).min())
        return self.every * {"row": 1, "clock": 1, "day": DAY, "month": 36525 * DAY // 1200}[self.unit]

    def _open_days(self, ticks: np.ndarray) -> np.busdaycalendar:
        if self.exchange is None:
            return np.busdaycalendar(self.weekdays)
        first = month_of(np.min(ticks, initial=self.origin)) // 12 + 1970
        last = month_of(np.max(ticks, initial=self.origin)) // 12 + 1970
        return np.busdaycalendar(self.weekdays, closed_days(self.exchange, int(first) - 1, int(last) + 1))


def closed_days(exchange: str, first_year: int, last_year: int) -> np.ndarray:
    """An exchange's holidays over at least these years, as far as they are known."""
    # Building a calendar is slow, so nearby requests share one.
    return _closed_days(exchange, min(first_year // 10 * 10, 2000), max(last_year // 10 * 10 + 9, 2049))


@functools.cache
def _closed_days(exchange: str, first_year: int, last_year: int) -> np.ndarray:
    from exchange_calendars.calendar_utils import global_calendar_dispatcher as exchanges

    kind = exchanges._calendar_factories[exchanges.resolve_alias(exchange)]
    start, end = pd.Timestamp(max(first_year, 1900), 1, 1), pd.Timestamp(min(last_year, 2200), 12, 31)
    start, end = max(start, kind.bound_min() or start), min(end, kind.bound_max() or end)
    days = np.arange(start.date(), end.date(), dtype="M8[D]")
    return np.setdiff1d(days, kind(start=start, end=end).sessions.to_numpy().astype("M8[D]"))


def as_times(ticks: np.ndarray, zone: str | None = None) -> pd.DatetimeIndex:
    """Ticks as times: as they stand, or from UTC into a zone."""
    times = pd.DatetimeIndex(np.asarray(ticks, dtype=np.int64).view("M8[us]"), copy=False)
    return times.tz_localize("UTC").tz_convert(zone) if zone else times


def local_ticks(ticks: np.ndarray, zone: str | None) -> np.ndarray:
    """Ticks in UTC as the zone's clock shows them."""
    return as_times(ticks, zone).tz_localize(None).asi8


def localize(ticks: np.ndarray, zone: str) -> pd.DatetimeIndex:
    """Local clock times in a zone. An hour that happens twice is taken the first time."""
    return as_times(ticks).tz_localize(zone, ambiguous=np.ones(len(ticks), bool), nonexistent="shift_forward")


def month_of(ticks: np.ndarray) -> np.ndarray:
    """Months since January 1970."""
    return np.asarray(ticks, dtype=np.int64).view("M8[us]").astype("M8[M]").astype(np.int64)


def month_start(months: np.ndarray) -> np.ndarray:
    return np.asarray(months, dtype=np.int64).view("M8[M]").astype("M8[us]").astype(np.int64)


def weekday_of(ticks: np.ndarray | int) -> np.ndarray:
    return np.asarray((ticks // DAY + 3) % 7)


def _dates(ticks: np.ndarray | int) -> np.ndarray:
    return np.asarray(ticks // DAY, dtype=np.int64).view("M8[D]")


def _times(count: int, unit: str) -> str:
    return unit if count == 1 else f"{count}{unit}"
