"""Days as numbers since 1970: which of them a step contains, and which have names."""

import datetime
import functools
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

import holidays
import numpy as np
import pandas as pd
from dateutil.easter import easter

from nightcast.schemas.errors import InputError

YEAR = 365.25
MONDAY, SATURDAY = 0, 5
EASTER, BLACK_FRIDAY = "Easter", "Black Friday"

Events = Mapping[str, Sequence[str]]


def day_numbers(times: np.ndarray) -> np.ndarray:
    return times.astype("M8[D]").astype(np.int64)


def as_dates(days: np.ndarray) -> pd.DatetimeIndex:
    return pd.DatetimeIndex(np.asarray(days, np.int64).astype("M8[D]"))


def weekday(days: np.ndarray) -> np.ndarray:
    return (days + 3) % 7


def years_of(first: int, last: int) -> range:
    """The years of these days, and one more at each end."""
    return range(1969 + int(first // YEAR), 1972 + int(last // YEAR))


def days_contained(times: np.ndarray, step_days: float) -> tuple[np.ndarray, np.ndarray]:
    """The first day of each step, and the day after its last.

    A week that is dated on a Monday starts on it, and any other ends on its date. A month, quarter or year
    that is dated late in a month ends with that month.
    """
    days = day_numbers(times)
    if step_days < 2:
        return days, days + 1
    if step_days < 28.5:
        first = np.where(weekday(days) == MONDAY, days, days + 1 - round(step_days))
        return first, first + round(step_days)
    month, months = times.astype("M8[M]"), round(12 * step_days / YEAR)
    first_month = np.where(days - day_numbers(month) >= 20, month + 1 - months, month)
    return day_numbers(first_month), day_numbers(first_month + months)


def public_holidays(place: str, years: range) -> holidays.HolidayBase:
    country, _, region = place.strip().partition("-")
    try:
        calendar = holidays.country_holidays(country.upper())
        # Most regions have a code in capitals, but some have a name, such as Augsburg.
        spellings = {
            name.casefold(): name for name in (*calendar.subdivisions, *calendar.subdivisions_aliases)
        }
        region = spellings.get(region.casefold(), region.upper())
        language = calendar.default_language  # or the names would follow this machine's locale
        return holidays.country_holidays(
            country.upper(), subdiv=region or None, years=years, language=language
        )
    except NotImplementedError:
        raise InputError(
            f'holidays: "{place}" is not known. Give an ISO 3166 code, such as "US", "DE" or "AU-VIC".'
        ) from None


@functools.lru_cache(maxsize=32)
def holiday_days(place: str | None, years: range) -> dict[str, np.ndarray]:
    """By name. A day off in lieu counts as the holiday itself."""
    found = defaultdict(set)
    for date, names in (public_holidays(place, years) if place else {}).items():
        for name in names.split("; "):
            found[re.sub(r"\s*\(.*\)", "", name)].add(date)
    return {
        name: day_numbers(np.array(sorted(dates | _on_weekends(dates, years)), "M8[D]"))
        for name, dates in sorted(found.items())
    }


def _on_weekends(dates: set[datetime.date], years: range) -> set[datetime.date]:
    """Some countries leave a fixed holiday off the list when it falls on a weekend. It is still kept."""
    (month, day), count = Counter((date.month, date.day) for date in dates).most_common(1)[0]
    if count <= len(years) / 2:
        return set()
    return {date for year in years if (date := datetime.date(year, month, day)).weekday() >= SATURDAY}


def event_days(events: Events) -> dict[str, np.ndarray]:
    """Each entry is a date, or two with "/" between them for every day from one to the other."""

    def spanned(entry: str) -> np.ndarray:
        first, _, last = entry.partition("/")
        return day_numbers(np.arange(np.datetime64(first, "D"), np.datetime64(last or first, "D") + 1))

    return {
        name: np.unique(np.concatenate([*map(spanned, dates)])) for name, dates in events.items() if dates
    }


def moving_feasts(years: range) -> dict[str, np.ndarray]:
    """The two that move much of the world's trade, and are tried whether or not `holidays` is set."""
    novembers = np.array([f"{year:04d}-11" for year in years], "M8[D]")
    thanksgivings = np.busday_offset(novembers, 3, roll="forward", weekmask="Thu")
    easters = np.array([easter(year) for year in years], "M8[D]")
    return {EASTER: day_numbers(easters), BLACK_FRIDAY: day_numbers(thanksgivings) + 1}
