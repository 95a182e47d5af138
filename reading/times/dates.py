"""Read dates written as text. The order of day, month and year is decided once, from the whole column."""

import datetime
import re
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from nightcast.reading.tables.vocabulary import MONTHS, WEEKDAY
from nightcast.schemas.ticks import DAY, HOUR, MINUTE, SECOND, month_of, month_start

NAT = np.iinfo(np.int64).min
ORDERS = {"mdy": "month first", "dmy": "day first", "ymd": "year first"}
PERIODS = ("days", "weeks", "months", "quarters", "years")
_FILLER = re.compile(
    rf"{WEEKDAY}|st|nd|rd|th|de|of|at|t|m|fy|년|월|일|年|月|日|г|r|[월화수목금토일](요일)?|[火水木金土]"
)
_INTERVAL = re.compile(r"(.*\d.*\d.*?)(?: - | ?[–~] ?| to |(?<=\d{4}-\d\d-\d\d)/)(?=.*\d\D+\d|.*\d{4})")
_QUARTERS = (
    r"(?:fy ?)?(?P<year>\d{4})\W*(?:[qt](?P<quarter>[1-4]))",
    r"(?P<year>\d{4})[년 .]+(?P<quarter>[1-4])(?:/4 ?(?:분기)?|분기)",
    r"[qt](?P<quarter>[1-4])\W*(?:fy)?(?P<year>\d{4}|\d\d)",
    r"(?P<quarter>[1-4])q\W*(?P<year>\d{4}|\d\d)",
)


class AmbiguousDates(Exception):
    """The position of a date that shows the doubt, and the rest of a sentence about its column."""


@dataclass(frozen=True)
class Fields:
    """A date's three numbers as written, and the orders that its spelling allows."""

    numbers: tuple[int, int, int] = (0, 0, 0)
    orders: tuple[str, ...] = ()
    clock: int = 0
    period: str = "days"
    may_lack_year: bool = False  # "Jan-20", which may also be a day with no year


class Dates(NamedTuple):
    ticks: np.ndarray
    order: str | None  # of day, month and year, if it mattered
    periods: np.ndarray | None  # each date's place in `PERIODS`, if they are of more than one kind


def compose(year: np.ndarray, month: np.ndarray, day: np.ndarray) -> np.ndarray:
    """The ticks of these dates, and NAT where there is no such date."""
    valid = (year >= 1) & (year <= 9999) & (month >= 1) & (month <= 12) & (day >= 1) & (day <= 31)
    months = np.where(valid, (year - 1970) * 12 + month - 1, 0).astype(np.int64)
    ticks = month_start(months) + (np.where(valid, day, 1).astype(np.int64) - 1) * DAY
    return np.where(valid & (month_of(ticks) == months), ticks, NAT)


def whole_years(years: np.ndarray) -> np.ndarray:
    """Give two-digit years the centuries that keep them together and end them between 1950 and 2049."""
    short = (years >= 0) & (years < 100)
    seen = np.unique(years[short])
    if not len(seen):
        return years
    if (years >= 100).any():
        middle = np.median(years[years >= 100])
        return np.where(short, years + np.round((middle - years) / 100).astype(np.int64) * 100, years)
    last = seen[np.argmax(np.diff(seen, append=seen[0] + 100))]
    return np.where(short, years + (2000 if last < 50 else 1900) - 100 * (years > last), years)


def read_dates(texts: list[str], order: str | None, preferred: str | None) -> Dates:
    """Read distinct dates, in `order` if one is given. The `preferred` order only breaks a tie."""
    spans = [re.fullmatch(r"(\d{4})[-/–](?:\d\d)?(\d\d)", text) for text in texts]
    if len(texts) > 1 and all(span and (int(span[1]) + 1) % 100 == int(span[2]) for span in spans):
        # Financial years such as 2009-10 go by their first.
        texts = [text[:4] for text in texts]
    fields = [_split(text) for text in texts]
    _check_years(fields)
    is_mixed = len({item.period for item in fields if item.orders}) > 1
    periods = np.array([PERIODS.index(item.period) for item in fields]) if is_mixed else None
    is_ambiguous = np.array([len(item.orders) > 1 for item in fields], bool)
    if not is_ambiguous.any():
        return Dates(_read(fields, "ymd"), order, periods)
    readings = {name: _read(fields, name) for name in ([order] if order else ORDERS)}
    counts = {name: np.count_nonzero(ticks != NAT) for name, ticks in readings.items()}
    best = [name for name in readings if counts[name] == max(counts.values())]
    if len(best) > 1 and counts[best[0]] == len(fields):
        evenness = {name: _evenness(readings[name]) for name in best}
        top = max(evenness.values())
        best = [name for name in best if top < 0.4 or evenness[name] > top / 2]
        # Two-digit years come last far more often than first; the other order needs the dates to show it.
        if len(best) > 1 and "ymd" in best and evenness["ymd"] < top:
            best.remove("ymd")
        best = [preferred] if preferred in best else best
        differs = np.any([readings[name] != readings[best[0]] for name in best], axis=0)
        if differs.any():
            formats = " or ".join(f'"{_as_format(texts[int(differs.argmax())], name)}"' for name in best)
            raise AmbiguousDates(
                int(differs.argmax()),
                f"can be read {' or '.join(ORDERS[name] for name in best)}, and nothing in it decides which. "
                f"Set data.date_format to {formats}.",
            )
    _check_half_converted(fields, is_ambiguous, readings[best[0]])
    return Dates(readings[best[0]], best[0], periods)


def _split(text: str) -> Fields:
    """The numbers of one date. They have no orders if the text is not a date."""
    text = text.lower().strip("'=\" ")
    if interval := _INTERVAL.match(text):
        text = interval[1]
    if period := _split_coded_period(text):
        return period
    tokens = _tokens(text)
    numbers = [MONTHS.get(token) or int(token) for token in tokens]
    is_month_name = [token in MONTHS for token in tokens]
    is_full_year = [len(token) == 4 and token.isdigit() for token in tokens]
    if is_full_year == [True]:
        return Fields((numbers[0], 1, 1), ("ymd",), period="years")
    if len(tokens) == 2 and (any(is_full_year) or is_month_name.count(True) == 1):
        year_at = is_full_year.index(True) if any(is_full_year) else is_month_name.index(False)
        date = numbers[year_at], numbers[1 - year_at], 1
        return Fields(date, ("ymd",), period="months", may_lack_year=not any(is_full_year))
    if len(tokens) not in (3, 4):
        return Fields()
    clock = _compact_clock(tokens[3]) if len(tokens) == 4 else 0
    if clock is None:
        return Fields()
    orders = tuple(order for order in ORDERS if all(map(_can_be, tokens, order)))
    return Fields((numbers[0], numbers[1], numbers[2]), orders, clock)


def _split_coded_period(text: str) -> Fields | None:
    """A quarter such as "2024 q1", an ISO week such as "2024-w05", or a year as "2024m13"."""
    for pattern in _QUARTERS:
        if quarter := re.fullmatch(pattern, text):
            first_month = 3 * int(quarter["quarter"]) - 2
            return Fields((int(quarter["year"]), first_month, 1), ("ymd",), period="quarters")
    if week := re.fullmatch(r"(\d{4})\W*w(\d\d?)(?:-([1-7]))?", text):
        try:
            date = datetime.date.fromisocalendar(int(week[1]), int(week[2]), int(week[3] or 1))
        except ValueError:
            return Fields()
        return Fields((date.year, date.month, date.day), ("ymd",), period="days" if week[3] else "weeks")
    if year := re.fullmatch(r"(\d{4})\W*m13", text):
        # The US Bureau of Labor Statistics gives a year's average as its thirteenth month.
        return Fields((int(year[1]), 1, 1), ("ymd",), period="years")
    return None


def _tokens(text: str) -> list[str]:
    """The numbers and month names in a date; none at all if it has other words."""
    words = re.findall(r"[0-9]+|[^\W\d_]+", text)
    tokens = [word for word in words if word in MONTHS or not _FILLER.fullmatch(word)]
    if not all(token in MONTHS or re.fullmatch(r"[0-9]{1,14}", token) for token in tokens):
        return []
    if tokens and len(digits := tokens[0]) >= 6 and digits.isdigit():
        # A date with no separators: 31012024, or 202401, 20240131 and 202401310930.
        starts_with_year = 1600 < int(digits[:4]) < 2200 and int(digits[4:6]) <= 12
        if len(digits) == 8 and not starts_with_year:
            tokens[:1] = [digits[:2], digits[2:4], digits[4:]]
        else:
            tokens[:1] = filter(None, [digits[:4], digits[4:6], digits[6:8], digits[8:]])
    return tokens


def _can_be(token: str, part: str) -> bool:
    """Whether a token can be the "d", "m" or "y" of a date."""
    if token in MONTHS:
        return part == "m"
    return len(token) in (2, 4) if part == "y" else len(token) != 4


def _compact_clock(digits: str) -> int | None:
    """13, 1330 or 133005."""
    if not digits.isdigit() or len(digits) not in (1, 2, 4, 6):
        return None
    hour, minute, second = int(digits[:2]), int(digits[2:4] or 0), int(digits[4:] or 0)
    return (
        hour * HOUR + minute * MINUTE + second * SECOND if hour <= 24 and max(minute, second) < 60 else None
    )


def _read(fields: list[Fields], order: str) -> np.ndarray:
    parts = np.full((len(fields), 4), -1, np.int64)
    for row, item in enumerate(fields):
        own = item.orders[0] if len(item.orders) == 1 else order
        if own in item.orders:
            parts[row] = (*(item.numbers[own.index(part)] for part in "ymd"), item.clock)
    ticks = compose(whole_years(parts[:, 0]), parts[:, 1], parts[:, 2])
    return np.where(ticks == NAT, NAT, ticks + parts[:, 3])


def _evenness(ticks: np.ndarray) -> float:
    """The share of a regular run of days or months that these dates fill."""
    days = np.unique(ticks // DAY)
    months = np.unique(month_of(days * DAY))
    points = months if len(months) == len(days) else days
    if len(points) < 3:
        return 1.0
    return float(min(1.0, (len(points) - 1) * np.diff(points).min() / (points[-1] - points[0])))


def _check_years(fields: list[Fields]) -> None:
    pairs = [item.numbers for item in fields if item.may_lack_year]
    same_month = sum(a[1] == b[1] for a, b in pairwise(pairs))
    if 2 * same_month > len(pairs) and max(pairs)[0] <= 31:
        raise AmbiguousDates(
            next(row for row, item in enumerate(fields) if item.may_lack_year),
            "seems to hold days with no year. Export it with the year; or, if the number is the year, set "
            'data.date_format, such as "%b-%y".',
        )


def _check_half_converted(fields: list[Fields], is_ambiguous: np.ndarray, ticks: np.ndarray) -> None:
    """A spreadsheet set to the other order converts the dates that it can, swapped, and leaves the rest."""
    days = (ticks - month_start(month_of(np.where(ticks == NAT, 0, ticks)))) // DAY + 1
    fixed = ~is_ambiguous & (ticks != NAT)
    if fixed.sum() >= 3 and (days[fixed] <= 12).all() and (days[is_ambiguous] > 12).all():
        swapped = ticks.copy()
        year, month = np.divmod(month_of(ticks[fixed]), 12)
        swapped[fixed] = compose(year + 1970, days[fixed], month + 1)
        if _evenness(swapped[ticks != NAT]) > _evenness(ticks[ticks != NAT]):
            raise AmbiguousDates(
                int(fixed.argmax()),
                "mixes two spellings of dates, and a spreadsheet seems to have swapped day and month in one. "
                "Export the original again without opening it in a spreadsheet.",
            )


def _as_format(text: str, order: str) -> str:
    """The order as a strptime format, with the example's own separators."""
    pieces = re.fullmatch(r"(\d+)(\D+)(\d+)(\D+)(\d+)", text)
    if pieces is None:
        return order
    year = "%Y" if len(pieces[2 * order.index("y") + 1]) == 4 else "%y"
    first, second, third = ({"d": "%d", "m": "%m", "y": year}[part] for part in order)
    return f"{first}{pieces[2]}{second}{pieces[4]}{third}"
