"""Ticks: times as int64 microseconds since 1970. A *day* is likewise a whole number of days since 1970."""

import numpy as np
import pandas as pd

SECOND = 10**6
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
AVERAGE_MONTH = 36525 * DAY // 1200
DAY_NAMES = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
THURSDAY = 3  # 1 January 1970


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


def month_of(ticks: np.ndarray | int) -> np.ndarray:
    """Months since January 1970."""
    return np.asarray(ticks, dtype=np.int64).view("M8[us]").astype("M8[M]").astype(np.int64)


def month_start(months: np.ndarray | int) -> np.ndarray:
    return np.asarray(months, dtype=np.int64).view("M8[M]").astype("M8[us]").astype(np.int64)


def year_of(ticks: np.ndarray | int) -> np.ndarray:
    return month_of(ticks) // 12 + 1970


def weekday_of(ticks: np.ndarray | int) -> np.ndarray:
    """0 for Monday, to 6 for Sunday."""
    return np.asarray((ticks // DAY + THURSDAY) % 7)


def date_text(day: int) -> str:
    return str(np.datetime64(int(day), "D"))
