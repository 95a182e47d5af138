"""Recognise days that were stamped at local midnight and then converted to UTC.

Berlin's 2 January is written 2024-01-01T23:00Z, so east of Greenwich the date as written is a day early.
"""

import datetime
import zoneinfo

import numpy as np

from nightcast.reading.times.open_days import count_weekdays
from nightcast.reading.times.spacing import commonest, distinct
from nightcast.schemas.ticks import DAY, HOUR, MINUTE, as_times, local_ticks

# Hours ahead of UTC. Noon UTC is a common time to stamp a day with, so 12 needs more evidence.
EASTERN_OFFSETS = (0, 1, 2, 3, 3.5, 4, 4.5, 5, 5.5, 5.75, 6, 6.5, 7, 8, 9, 9.5, 10, 10.5, 11, 13)


def find_midnight_offset(ticks: np.ndarray, is_utc: bool) -> int | None:
    """How far ahead of UTC the place is whose midnights these daily ticks are; None if they are not such.

    Unless they are known to be in UTC, only a change of the clocks can show it.
    """
    seen = distinct(ticks)
    offsets = -seen % DAY
    if offsets.max() > 14 * HOUR or (offsets % (15 * MINUTE)).any():
        return None
    offset, _ = commonest(offsets)
    if offsets.min() != offsets.max():
        return offset if np.ptp(offsets) <= 2 * HOUR and _are_midnights_somewhere(seen) else None
    if not is_utc or (offset and _dates_look_right(seen)):
        return None
    is_likely = offset / HOUR in EASTERN_OFFSETS or (offset == 12 * HOUR and _dates_look_right(seen + offset))
    return offset if is_likely else None


def to_local_dates(ticks: np.ndarray, offset: int) -> np.ndarray:
    """Move each tick on to its midnight, allowing for summer time. Other times of day stay as they are."""
    to_midnight = -ticks % DAY
    return np.where(np.abs(to_midnight - offset) <= 2 * HOUR, ticks + to_midnight, ticks)


def _dates_look_right(ticks: np.ndarray) -> bool:
    """Whether the dates as written keep to the working week or to month starts, as closing prices do."""
    counts = count_weekdays(ticks // DAY)
    is_working_week = counts[4] > 0 and not counts[5:].any() and ticks[-1] - ticks[0] >= 7 * DAY
    return bool(is_working_week or (as_times(ticks).day == 1).all())


def _are_midnights_somewhere(ticks: np.ndarray) -> bool:
    first = as_times(ticks[:1], "UTC")[0].to_pydatetime()
    return any(
        first.astimezone(zoneinfo.ZoneInfo(zone)).time() == datetime.time()
        and not (local_ticks(ticks, zone) % DAY).any()
        for zone in zoneinfo.available_timezones()
    )
