"""Find the days on which there is never a row: weekends, and an exchange's holidays."""

import numpy as np

from nightcast.reading.log import quote
from nightcast.schemas.calendar import EVERY_DAY, WEEKDAYS, as_digits
from nightcast.schemas.errors import InputError
from nightcast.schemas.exchanges import sessions
from nightcast.schemas.ticks import DAY, weekday_of, year_of

# The exchanges that are recognised unasked. Building a calendar is slow, so each comes with a day of the
# year on which it never trades, and a row on that day rules it out.
EXCHANGES = {
    "XNYS": "07-04",
    "XLON": "12-26",
    "XETR": "12-24",
    "XPAR": "05-01",
    "XTSE": "07-01",
    "XASX": "01-26",
    "XTKS": "01-03",
    "XHKG": "07-01",
    "XSHG": "10-02",
    "XBOM": "08-15",
    "BVMF": "09-07",
    "XSWX": "08-01",
    "XKRX": "03-01",
}
# Exchanges hold special sessions that the library does not list, up to about one a year.
MOST_UNLISTED_SESSIONS = 0.01


def count_weekdays(days: np.ndarray) -> np.ndarray:
    """How many of the days are Mondays, Tuesdays, and so on."""
    return np.bincount(weekday_of(days * DAY), minlength=7)


def find_weekdays(days: np.ndarray) -> str:
    """Which days of the week are open, from distinct days in order."""
    counts = count_weekdays(days)
    span = days[-1] - days[0]
    if span < 28:
        # One skipped weekend is a pattern; one skipped Tuesday is not.
        skips_weekend = not counts[5:].any() and span + weekday_of(days[0] * DAY) >= 7
        return WEEKDAYS if skips_weekend and len(days) >= 4 else EVERY_DAY
    return as_digits(counts > 0.02 * counts.max()) if counts.max() >= 4 else EVERY_DAY


def find_exchange(days: np.ndarray) -> str | None:
    """The exchange whose holidays best explain the absent weekdays, and that was open on the rest."""
    counts = count_weekdays(days)
    first_year, last_year = year_of(days[[0, -1]] * DAY)
    if counts[5:].sum() > 0.1 * counts.max() or first_year < 1900 or last_year > 2100:
        return None
    span = np.arange(days[0], days[-1])
    absent = np.setdiff1d(span[weekday_of(span * DAY) < 5], days)
    if not 0 < len(absent) <= 0.15 * len(days) + 1:
        return None
    present_dates, absent_dates = _days_of_year(days[-2500:]), _days_of_year(absent)
    best, explained = None, len(absent) / 2
    for exchange, holiday in EXCHANGES.items():
        is_likely = exchange == "XNYS" or (holiday in absent_dates and len(absent) >= 3)
        if holiday in present_dates or not is_likely:
            continue
        known = sessions(exchange, days[0], days[-1])
        hits = known.is_closed(absent).sum()
        if hits > explained and known.is_closed(days).mean() <= MOST_UNLISTED_SESSIONS:
            best, explained = exchange, hits
        if explained >= 0.95 * len(absent):
            break
    return best


def named_days(name: str, days: np.ndarray) -> tuple[str, str | None]:
    """The open weekdays and the exchange that `data.calendar` means."""
    if name.lower() == "all":
        return EVERY_DAY, None
    if name.lower() == "weekdays":
        return WEEKDAYS, None
    import exchange_calendars

    if name.upper() not in exchange_calendars.get_calendar_names():
        raise InputError(
            f"data.calendar: {quote(name)} is not known. Give all, weekdays, or an exchange's code such as "
            f"{', '.join(list(EXCHANGES)[:4])}."
        )
    exchange = exchange_calendars.resolve_alias(name.upper())
    return sessions(exchange, days[0], days[-1]).weekdays, exchange


def _days_of_year(days: np.ndarray) -> set[str]:
    """Each day's month and day, as "12-25"."""
    return {text[5:] for text in np.datetime_as_string(days.view("M8[D]"))}
