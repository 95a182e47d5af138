"""Read one column of times: typed, written as text, or counted as a number."""

import re
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from nightcast.reading.log import quote
from nightcast.reading.times.dates import NAT, ORDERS, AmbiguousDates, compose, read_dates
from nightcast.schemas.errors import InputError
from nightcast.schemas.ticks import DAY, HOUR, MINUTE, SECOND

# Ticks in one unit, and the range of values in which the unit is recognised unasked.
UNITS = {
    "excel": (DAY, 10_000, 80_000),
    "unix": (SECOND, 1e8, 5e9),
    "unix_ms": (1000, 1e11, 5e12),
    "unix_us": (1, 1e14, 5e15),
    "unix_ns": (0.001, 1e17, 5e18),
}
UNIX_UNITS = ("unix", "unix_ms", "unix_us", "unix_ns")
EXCEL_1970 = 25_569
_DATE_AND_CLOCK = (
    r"(?i)^(?P<date>.*?)(?:(?:[t\s,_@]+|\s-\s|:)"
    r"(?P<clock>(?:오전 ?|오후 ?)?\d\d?(?::\d\d?|\.\d\d(?:\.\d\d)?(?:\s|$)|h\d\d|시| ?[ap]\.?m).*))?$"
)
_YEAR_LAST = r"(\d\d:\d\d:\d\d(?: [A-Z]+| [+-]\d{4})?) (\d{4})$"  # Fri Jan 13 09:30:00 2023
_CLOCK = re.compile(
    r"(?P<korean>오전|오후)? ?(?P<hour>\d\d?)(?:[:.h시] ?(?:(?P<minute>\d\d?)분?(?:[:. ](?P<second>\d\d?)초?"
    r"(?:[.,:](?P<fraction>\d+))?)?)?)? ?(?:(?P<half>[ap])\.?m\.?)?"
    r" ?(?P<utc>z|utc|gmt)? ?(?:(?P<offset>[+-]\d\d?(?::?\d\d)?)(?![\d:./-]))?"
    r"(?: ?\(?[a-z]{2,5}\)?| ?[(\[].*[)\]]| uhr)?(?: ?(?:-|–|~|to|/) ?\d.*)?",
    re.IGNORECASE,
)


@dataclass
class Stamps:
    ticks: np.ndarray  # the clock as written; NAT where it cannot be read
    format: str | None = None
    offsets: np.ndarray | None = None  # from UTC; NAT where a row gives none
    zone: str | None = None  # where the column's type names one
    elapsed: np.ndarray | None = None  # since midnight, where a day's hours are numbered from 1
    periods: np.ndarray | None = None  # each row's place in `PERIODS`, where years, months, ... are mixed

    def select(self, mask: np.ndarray) -> "Stamps":
        arrays = {name: value[mask] for name, value in vars(self).items() if isinstance(value, np.ndarray)}
        return replace(self, **arrays)


def read_stamps(column: pd.Series, form: str | None, preferred: str | None = None) -> Stamps:
    """`form` is the user's `data.date_format`, or what an earlier reading found."""
    if isinstance(column.dtype, pd.DatetimeTZDtype):
        times = pd.DatetimeIndex(column).as_unit("us")
        ticks = times.tz_localize(None).asi8
        return Stamps(ticks, form, np.where(ticks == NAT, NAT, ticks - times.asi8), str(times.tz))
    if column.dtype.kind == "M":
        return Stamps(pd.DatetimeIndex(column).as_unit("us").asi8, form)
    if column.dtype.kind in "if":
        return _read_numbers(
            column.to_numpy(), form if form in (*UNITS, "counter", "digits", "years") else None
        )
    if form and "%" in form:
        return _read_format(column, form)
    numbers = pd.to_numeric(column.head(200), errors="coerce")
    if numbers.notna().mean() > 0.5 and (unit := guess_unit(numbers.dropna().to_numpy())) in UNITS:
        # A few unreadable cells have kept a column of numbers as text.
        return _read_numbers(pd.to_numeric(column, errors="coerce").to_numpy(), unit)
    return _read_text(column, form if form in ORDERS else None, preferred)


def check_format(form: str | None) -> None:
    words = (*ORDERS, *UNITS, "counter")
    if form and "%" not in form and form not in words:
        raise InputError(
            f'data.date_format: {quote(form)} is not a format. Give one like "%d/%m/%Y", '
            f"or one of {', '.join(words)}."
        )


def order_of(form: str | None) -> str | None:
    """The order of day, month and year in a format, if it has all three."""
    order = form if form in ORDERS else "".join(re.findall("%([dmy])", (form or "").replace("%Y", "%y")))
    return order if order in ORDERS else None


def guess_unit(values: np.ndarray) -> str | None:
    """What kind of time these numbers could be."""
    if not len(values):
        return None
    low, middle, high = np.quantile(values, [0.02, 0.5, 0.98], method="nearest")
    is_whole = bool((values == np.floor(values)).all())
    digits = str(int(middle))
    starts_with_year = len(digits) in (6, 8, 10, 12, 14) and 1600 < int(digits[:4]) < 2200
    if is_whole and starts_with_year and np.mean(_read_digits(values) != NAT) > 0.9:
        return "digits"
    if low >= 1500 and high < 2300:
        return "years"
    unit = next((name for name, (_, least, most) in UNITS.items() if least <= low and high < most), None)
    if unit is None and _are_unix_times(values):
        unit = "unix"
    return unit or ("counter" if is_whole else None)


def read_clocks(texts: pd.Series | pa.Array) -> tuple[np.ndarray, np.ndarray | None]:
    """Times of day as ticks since midnight, and their offsets from UTC if any has one."""
    codes, distinct = _distinct(texts)
    clocks, offsets = np.array([_read_clock(text) for text in distinct] or [(NAT, NAT)], np.int64).T
    # "00:00-01:00", "01:00-02:00", ... are intervals, not offsets.
    has_offsets = 0 < len(set(offsets.tolist()) - {NAT}) <= 4
    return clocks[codes], offsets[codes] if has_offsets else None


def add_ticks(ticks: np.ndarray, more: np.ndarray) -> np.ndarray:
    return np.where((ticks == NAT) | (more == NAT), NAT, ticks + more)


def _distinct(texts: pd.Series | pa.Array) -> tuple[np.ndarray, list[str]]:
    coded = _arrow(texts).fill_null("").dictionary_encode()
    return coded.indices.to_numpy(), coded.dictionary.to_pylist()


def _arrow(texts: pd.Series | pa.Array) -> pa.Array:
    cells = pa.array(texts) if isinstance(texts, pd.Series) else texts
    return cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells


def _read_text(column: pd.Series, order: str | None, preferred: str | None) -> Stamps:
    coded = _arrow(column).fill_null("").dictionary_encode()
    rows, texts = coded.indices.to_numpy(), coded.dictionary
    if stamps := _read_iso_offsets(texts):
        return Stamps(stamps[0][rows], order, stamps[1][rows])
    texts = pc.replace_substring_regex(texts, "[\\s\xa0\u202f]+", " ")
    if re.search(_YEAR_LAST, texts[0].as_py()):
        texts = pc.replace_substring_regex(texts, _YEAR_LAST, r"\2 \1")
    parts = pc.extract_regex(texts, _DATE_AND_CLOCK)
    codes, dates = _distinct(pc.struct_field(parts, "date"))
    try:
        ticks, order, periods = read_dates(dates, order, preferred)
    except AmbiguousDates as doubt:
        raise AmbiguousDates(int(np.argmax(codes[rows] == doubt.args[0])), doubt.args[1]) from None
    written = pc.struct_field(parts, "clock")
    clocks, offsets = read_clocks(pc.if_else(pc.equal(written, ""), "0", written))
    return Stamps(
        add_ticks(ticks[codes], clocks)[rows],
        order,
        offsets=None if offsets is None else offsets[rows],
        periods=None if periods is None else periods[codes][rows],
    )


def _read_iso_offsets(texts: pa.Array) -> tuple[np.ndarray, np.ndarray] | None:
    """The fast path for 2024-01-31T09:30:00-05:00."""
    if not len(texts) or not re.fullmatch(r"\d{4}-\d\d-\d\d.\d\d:\d\d:[\d.]+[+-]\d\d:\d\d", texts[0].as_py()):
        return None
    try:
        instants = texts.cast(pa.timestamp("us", "UTC")).cast(pa.int64()).to_numpy()
        ticks = pc.utf8_slice_codeunits(texts, 0, -6).cast(pa.timestamp("us")).cast(pa.int64()).to_numpy()
    except pa.ArrowInvalid:
        return None
    return ticks, ticks - instants


def _read_clock(text: str) -> tuple[int, int]:
    found = _CLOCK.fullmatch(text.strip())
    if found is None:
        return NAT, NAT
    hour, minute, second = (int(found[part] or 0) for part in ("hour", "minute", "second"))
    if (half := found["half"] or found["korean"]) and hour <= 12:
        hour = hour % 12 + 12 * (half in ("p", "P", "오후"))
    clock = hour * HOUR + minute * MINUTE + second * SECOND + int((found["fraction"] or "").ljust(6, "0")[:6])
    offset = 0 if found["utc"] else NAT
    if found["offset"]:
        digits = found["offset"][1:].replace(":", "")
        hours, minutes = divmod(int(digits), 100) if len(digits) > 2 else (int(digits), 0)
        offset = (hours * HOUR + minutes * MINUTE) * (-1 if found["offset"][0] == "-" else 1)
    return clock if clock <= DAY and max(minute, second) < 60 else NAT, offset


def _read_format(column: pd.Series, form: str) -> Stamps:
    codes, texts = _distinct(column)
    has_offset = "%z" in form
    try:
        times = pd.to_datetime(texts, format=form.replace("%z", ""), exact=not has_offset, errors="coerce")
        ticks = times.tz_localize(None).as_unit("us").asi8
        instants = pd.to_datetime(texts, format=form, errors="coerce", utc=True) if has_offset else None
    except (ValueError, re.error) as error:
        raise AmbiguousDates(0, f"cannot be read with data.date_format: {error}.") from None
    if instants is not None:
        ticks = np.where(instants.isna(), NAT, ticks)
        return Stamps(ticks[codes], form, (ticks - instants.as_unit("us").asi8)[codes])
    # A format for the date alone still settles the order where a time of day follows.
    if (ticks == NAT).any() and (order := order_of(form)):
        stamps = _read_text(column, order, None)
        if np.count_nonzero(stamps.ticks == NAT) < np.count_nonzero(ticks[codes] == NAT):
            return replace(stamps, format=form)
    return Stamps(ticks[codes], form)


def _read_numbers(values: np.ndarray, unit: str | None) -> Stamps:
    is_known = np.isfinite(values)
    unit = unit or guess_unit(values[is_known][:: max(1, len(values) // 5000)])
    values = np.where(is_known, values, 0)
    if unit == "digits":
        ticks = _read_digits(values)
    elif unit == "years":
        ticks = _read_years(values)
    elif unit in UNITS:
        ticks = _read_unit(values, unit)
        if unit in UNIX_UNITS and not _in_range(values, unit).all() and _are_unix_times(values[is_known]):
            # Feeds change from seconds to milliseconds midway, and each number's size shows its unit.
            for other in UNIX_UNITS:
                ticks = np.where(_in_range(values, other), _read_unit(values, other), ticks)
    else:
        is_known &= (values == np.floor(values)) & (np.abs(values) < 2**62) & (unit is not None)
        ticks = np.where(is_known, values, 0).astype(np.int64)
    offsets = np.zeros(len(ticks), np.int64) if unit in UNIX_UNITS else None
    return Stamps(np.where(is_known, ticks, NAT), unit, offsets)


def _read_unit(values: np.ndarray, unit: str) -> np.ndarray:
    size = UNITS[unit][0]
    since_1970 = values - EXCEL_1970 if unit == "excel" else values
    is_valid = np.abs(since_1970 * float(size)) < 7000 * 366 * DAY
    since_1970 = np.where(is_valid, since_1970, 0)
    if unit == "excel":
        # A day's fraction is written to a few digits, so it is good only to the second.
        ticks = np.round(since_1970 * (DAY // SECOND)).astype(np.int64) * SECOND
    else:
        ticks = np.round(since_1970 * size if size >= 1 else since_1970 // 1000).astype(np.int64)
    return np.where(is_valid, ticks, NAT)


def _in_range(values: np.ndarray, unit: str) -> np.ndarray:
    _, least, most = UNITS[unit]
    return (values >= least) & (values < most)


def _are_unix_times(values: np.ndarray) -> bool:
    """Whether nearly every number is a plausible time in one or another of the Unix units."""
    return sum(_in_range(values, unit).sum() for unit in UNIX_UNITS) >= 0.98 * len(values)


def _read_digits(values: np.ndarray) -> np.ndarray:
    """202401, 20240131, 2024013109, 202401310930 or 20240131093005."""
    length = len(str(int(np.median(values))))
    padded = np.clip(values, 0, 10**length).astype(np.int64) * 10 ** max(0, 14 - length)
    date, clock = np.divmod(padded, 10**6)
    year, month = date // 10_000, date // 100 % 100
    day = np.ones_like(date) if length == 6 else date % 100
    hour, minute, second = clock // 10_000, clock // 100 % 100, clock % 100
    valid = (year >= 1000) & (hour <= 24) & (minute < 60) & (second < 60)
    return add_ticks(
        compose(year, month, day), np.where(valid, hour * HOUR + minute * MINUTE + second * SECOND, NAT)
    )


def _read_years(values: np.ndarray) -> np.ndarray:
    """1949, or 1949.083 with the month as a fraction, at its start or its middle."""
    twelfths = values * 12.0
    at_start = np.abs(twelfths - np.round(twelfths)) < 0.07
    months = np.round(twelfths) if at_start.all() else np.floor(twelfths)
    fits = at_start if at_start.all() else np.abs(twelfths % 1 - 0.5) < 0.1
    return np.where(fits, compose(months // 12, months % 12 + 1, np.ones(len(values))), NAT)
