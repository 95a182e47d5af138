"""Assemble each row's time from its columns."""

import re

import numpy as np
import pandas as pd

from nightcast.reading.log import IngestLog, cite, quote, quote_all
from nightcast.reading.tables.vocabulary import MONTHS
from nightcast.reading.times.dates import NAT, ORDERS, PERIODS, AmbiguousDates, compose, whole_years
from nightcast.reading.times.stamps import Stamps, add_ticks, read_clocks, read_stamps
from nightcast.schemas.layout import TimeFormat
from nightcast.schemas.ticks import DAY, HOUR, MINUTE, SECOND, weekday_of

FORMATS = ORDERS | {
    "excel": "as spreadsheet serial numbers",
    "unix": "in Unix seconds",
    "unix_ms": "in Unix milliseconds",
    "unix_us": "in Unix microseconds",
    "unix_ns": "in Unix nanoseconds",
    "counter": "as a counter",
}


def read_times(rows: pd.DataFrame, form: TimeFormat, preferred: str | None, log: IngestLog) -> Stamps:
    """Read the columns that `form` names, and record in it what that took."""
    columns = {part: rows[name] for part, name in form.columns.items()}
    if "stamp" in columns:
        try:
            stamps = read_stamps(columns["stamp"], form.format, preferred)
        except AmbiguousDates as doubt:
            example = cite(rows, np.array([doubt.args[0]]), columns["stamp"])
            log.refuse(f"Column {quote(form.columns['stamp'])} ({example}) {doubt.args[1]}")
        form.format = stamps.format
        if len(columns) > 1 and (stamps.ticks[stamps.ticks != NAT] % DAY).any():
            # The stamp has its own time of day, which an hour column only repeats.
            if len(np.unique(stamps.ticks[stamps.ticks != NAT] % DAY)) > 2:
                form.columns = {"stamp": form.columns["stamp"]}
                columns = {}
            else:
                stamps.ticks = np.where(stamps.ticks == NAT, NAT, stamps.ticks // DAY * DAY)
    else:
        stamps = _read_parts(columns)

    clock = columns.get("clock", columns.get("hour"))
    if clock is not None and "minute" not in columns and _is_spelled(clock):
        since_midnight, offsets = read_clocks(clock)
        if form.clock is None:
            hours = set(np.unique(since_midnight[since_midnight != NAT]) / HOUR)
            form.clock, form.count_from = "spelled", int(hours == set(range(1, 25)))
        since_midnight = add_ticks(since_midnight, np.array(-form.count_from * HOUR))
        stamps.ticks = add_ticks(stamps.ticks, since_midnight)
        stamps.offsets = stamps.offsets if offsets is None else offsets
    elif clock is not None:
        since_midnight = _count_clock(clock, form)
        stamps.ticks = add_ticks(stamps.ticks, since_midnight)
        stamps.elapsed = since_midnight if form.count_from else None
    for part, size in (("minute", MINUTE), ("second", SECOND)):
        if part in columns:
            values = _whole_numbers(columns[part])
            stamps.ticks = add_ticks(
                stamps.ticks, np.where((values >= 0) & (values < 60), values * size, NAT)
            )

    how = [FORMATS.get(form.format or ""), "with hour 1 starting at 00:00" if form.count_from else None]
    said = "".join(f", {text}" for text in how if text)
    subject = f"{rows['__file'][0]}: the time" if len(log.tables) > 1 and len(rows) else "The time"
    log.note("inferred", f"{subject} comes from {quote_all(form.columns.values())}{said}.")
    return stamps


def _is_spelled(clock: pd.Series) -> bool:
    return clock.dtype.kind not in "ifM" and bool(
        clock.head(50).str.contains(r"(?i)\d[:.h시]|\d ?[-–]|[ap]m").any()
    )


def _read_parts(columns: dict[str, pd.Series]) -> Stamps:
    parts = {part: _whole_numbers(column) for part, column in columns.items()}
    if parts.keys() == {"year", "month"} and (is_year := (columns["month"] == "M13").to_numpy()).any():
        # The US Bureau of Labor Statistics gives a year's average as its thirteenth month.
        parts["month"] = np.where(is_year, 1, parts["month"])
        periods = np.where(is_year, PERIODS.index("years"), PERIODS.index("months"))
        return Stamps(_assemble_dates(parts), periods=periods)
    return Stamps(_assemble_dates(parts))


def _assemble_dates(parts: dict[str, np.ndarray]) -> np.ndarray:
    year = whole_years(parts["year"])
    one = np.ones_like(year)
    month = parts.get("month", 3 * parts["quarter"] - 2 if "quarter" in parts else one)
    if "yearday" in parts:
        start, days = compose(year, one, one), parts["yearday"] - 1
        is_valid = (days >= 0) & (start + days * DAY < compose(year + 1, one, one))
        return add_ticks(start, np.where(is_valid, days * DAY, NAT))
    if "week" in parts and "day" not in parts:
        # ISO weeks: the first is the one with 4 January.
        fourth, weeks = compose(year, one, 4 * one), parts["week"] - 1
        to_monday = (7 * weeks - weekday_of(fourth)) * DAY
        return add_ticks(fourth, np.where((weeks >= 0) & (weeks < 53), to_monday, NAT))
    return compose(year, month, parts.get("day", one))


def _whole_numbers(column: pd.Series) -> np.ndarray:
    """From 3, "03", "March", "M03" or "Q3"; -1 where there is none."""
    if column.dtype.kind in "if":
        values = column.to_numpy()
        return np.where((values == np.floor(values)) & (np.abs(values) < 1e6), values, -1).astype(np.int64)
    codes, texts = pd.factorize(column.astype("str"))

    def read(text: str) -> int:
        digits = re.fullmatch(r"\D{0,8}(\d{1,4})(?:\.0+|\D{0,8})", text)
        return int(digits[1]) if digits else MONTHS.get(text.lower().rstrip("."), -1)

    return np.array([*map(read, texts), -1], np.int64)[codes]


def _count_clock(column: pd.Series, form: TimeFormat) -> np.ndarray:
    """Ticks since midnight from an hour, 930 for 09:30, a half hour's place, or a day's fraction."""
    if column.dtype.kind == "M":
        return np.where(column.isna(), NAT, pd.DatetimeIndex(column).as_unit("us").asi8 % DAY)
    values = _whole_numbers(column)
    if form.clock in (None, "spelled"):
        seen = np.unique(values[values >= 0])
        top = int(seen.max(initial=0))
        if column.dtype.kind == "f" and column.max() <= 1 and (values < 0).mean() > 0.4:
            form.clock = "fraction"
        elif top > 100 and (seen % 100 < 60).mean() > 0.95:
            form.clock = "hhmmss" if top > 2400 else "hhmm"
        elif top >= 46 and len(seen) >= 46:
            form.clock = "half hours" if top <= 50 else "quarter hours"
        else:
            form.clock = "hours"
        if form.clock.endswith("hours") and len(seen):
            form.count_from = int(seen[0] >= 1 and top >= 24)
    assert form.clock is not None
    if form.clock == "fraction":
        return np.where(
            column.isna(), NAT, (column.fillna(0) * (DAY // SECOND)).round().astype(np.int64) * SECOND
        )
    if form.clock.startswith("hhmm"):
        full = values * (100 if form.clock == "hhmm" else 1)
        ticks = full // 10_000 * HOUR + full // 100 % 100 * MINUTE + full % 100 * SECOND
        return np.where((values >= 0) & (ticks <= DAY) & (full // 100 % 100 < 60), ticks, NAT)
    size = {"hours": HOUR, "half hours": HOUR // 2, "quarter hours": HOUR // 4}[form.clock]
    ticks = (values - form.count_from) * size
    # The day on which clocks go back has a 25th hour.
    is_within_day = ticks < DAY + HOUR if form.count_from else ticks <= DAY
    return np.where((values >= form.count_from) & is_within_day, ticks, NAT)
