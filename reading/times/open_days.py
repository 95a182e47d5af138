"""Find the days on which there is never a row: weekends, and an exchange's holidays."""

import numpy as np

from nightcast.reading.log import quote
from nightcast.schemas.calendar import DAY, EVERY_DAY, WEEKDAYS, closed_days, month_of, weekday_of
from nightcast.schemas.errors import InputError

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


def find_weekdays(days: np.ndarray) -> str:
    """Which days of the week are open, from distinct days since 1970."""
    counts = np.bincount(weekday_of(days * DAY), minlength=7)
    mask = "".join("1" if seen > 0.02 * counts.max() else "0" for seen in counts)
    span = days[-1] - days[0]
    if mask[5:] == "00" and span < 28:
        # One skipped weekend is a pattern; one skipped Tuesday is not.
        skips_weekend = span + weekday_of(days[0] * DAY) >= 7
        return WEEKDAYS if skips_weekend and len(days) >= 4 else EVERY_DAY
    return mask if span >= 28 and counts.max() >= 4 else EVERY_DAY


def find_exchange(days: np.ndarray) -> str | None:
    """The exchange whose holidays best explain the absent weekdays, and that was open on all the rest."""
    dates = days.view("M8[D]")
    span = np.arange(dates[0], dates[-1])
    absent = np.setdiff1d(span[np.is_busday(span)], dates)
    first, last = (month_of(days[[0, -1]] * DAY) // 12 + 1970).tolist()
    if not 0 < len(absent) <= 0.15 * len(days) + 1 or first < 1900 or last > 2100:
        return None
    present = {text[5:] for text in np.datetime_as_string(dates[-2500:])}
    missed = {text[5:] for text in np.datetime_as_string(absent)}
    best, explained = None, len(absent) / 2
    for exchange, holiday in EXCHANGES.items():
        if holiday in present or (exchange != "XNYS" and (holiday not in missed or len(absent) < 3)):
            continue
        closed = closed_days(exchange, first, last)
        hits = np.isin(absent, closed).sum()
        if hits > explained and not np.isin(dates, closed).any():
            best, explained = exchange, hits
        if explained >= 0.95 * len(absent):
            break
    return best


def named_days(name: str) -> tuple[str, str | None]:
    """The open weekdays and the exchange that `data.calendar` means."""
    if name.lower() in ("all", "weekdays"):
        return WEEKDAYS if name.lower() == "weekdays" else EVERY_DAY, None
    import exchange_calendars

    if name.upper() not in exchange_calendars.get_calendar_names():
        raise InputError(
            f"data.calendar: {quote(name)} is not known. Give all, weekdays, or an exchange's code such as "
            f"{', '.join(list(EXCHANGES)[:4])}."
        )
    # An exchange's closed days include its weekends, which have changed in some countries.
    exchange = exchange_calendars.resolve_alias(name.upper())
    closed = closed_days(exchange, 2000, 2049)
    recent = closed[(closed >= np.datetime64("2015")) & (closed < np.datetime64("2025"))].astype(np.int64)
    counts = np.bincount(weekday_of(recent * DAY), minlength=7)
    return "".join("0" if seen > 500 else "1" for seen in counts), exchange
