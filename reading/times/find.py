"""Find the column, or the columns, that say when each row is."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nightcast.reading.log import IngestLog, quote, quote_all
from nightcast.reading.tables.names import own_names
from nightcast.reading.tables.numbers import sample, sample_shape
from nightcast.reading.tables.vocabulary import DATE, is_time_name, name_key, names_time, part_named
from nightcast.reading.times.stamps import guess_unit

IN_ORDER = ("year", "month", "day", "hour", "minute", "second")
# What may follow a year, the finest first.
WITHIN_YEAR = (("month", "day"), ("yearday",), ("week",), ("month",), ("quarter",))
LATEST_CLOCK = 24_00_00  # as hhmmss


def assign_parts(table: pa.Table, names: tuple[str, ...], log: IngestLog) -> dict[str, str]:
    """What each of the columns in `data.time` holds: by its content, then its name, then its place."""
    if len(names) == 1:
        is_year = part_named(names[0]) == "year" and _unit(table[names[0]]) == "years"
        return {"year" if is_year else "stamp": names[0]}
    parts: dict[str, str] = {}
    for name in names:
        part, shape = _part(name, parts), sample_shape(table[name])
        if shape == "clock":
            part = "clock"
        elif not parts and (shape == "date" or _unit(table[name]) not in (None, "counter", "years")):
            part = "stamp"
        elif shape == "date":
            part = (part or "clock") if parts.keys() & {"stamp", "year", "month"} else "stamp"
        if part is None:
            done = 3 if "stamp" in parts else 0
            done = max([done, *(IN_ORDER.index(other) + 1 for other in parts if other in IN_ORDER)])
            part = IN_ORDER[min(done, 5)]
        if part in parts:
            log.refuse(
                f"data.time: {quote(parts[part])} and {quote(name)} both give the same part of the time."
            )
        parts[part] = name
    if not parts.keys() & {"stamp", "year"}:
        log.refuse(f"data.time: none of {quote_all(names)} gives the year. Add the column that does.")
    return parts


def find_parts(table: pa.Table, taken: set[str], log: IngestLog) -> dict[str, str]:
    """The time's columns by part, or nothing. `taken` are the targets and series, which cannot be it."""
    names = [
        name
        for name in own_names(table.column_names)
        if name not in taken and table[name].null_count < len(table)
    ]
    shapes = {name: sample_shape(table[name]) for name in names}
    named = _named_parts(table, shapes)

    first = own_names(table.column_names)[0]
    stamps = [name for name in names if _is_stamp(name, table[name], shapes[name], name == first)]
    stamps = [name for name in stamps if name not in named.values()]
    if "year" in named and len(named) > 1:
        stamps = [name for name in stamps if shapes[name] == "date" or _unit(table[name]) != "years"]

    if stamps:
        return _from_stamp(table, stamps, named, shapes, log)
    return _from_year(named, shapes) if "year" in named else {}


def _named_parts(table: pa.Table, shapes: dict[str, str]) -> dict[str, str]:
    """For each part of a time, the first column whose name and content suit it."""
    named: dict[str, str] = {}
    for name, shape in shapes.items():
        if (part := _part(name, named)) and _could_hold(part, table[name], shape):
            named.setdefault(part, name)
        elif shape == "word" and names_time(name) and re.fullmatch(r"[MQ]\d\d?", code := str(table[name][0])):
            named.setdefault("month" if code[0] == "M" else "quarter", name)
    return named


def _from_stamp(
    table: pa.Table, stamps: list[str], named: dict[str, str], shapes: dict[str, str], log: IngestLog
) -> dict[str, str]:
    """The finest of the columns that hold whole dates, and whatever adds the time of day to it."""
    distinct = {name: len(pc.unique(sample(table[name]))) for name in stamps}
    finest = [name for name in stamps if distinct[name] >= 0.8 * max(distinct.values())]
    # A written date is already the local one, which a Unix time beside it may not be.
    stamp = max(finest, key=lambda name: (is_time_name(name), -table[name].null_count, _is_date(table[name])))
    if len(finest) > 1:
        others = quote_all(name for name in finest if name != stamp)
        log.note("inferred", f"{others} could be the time too; data.time chooses.")

    repeats = distinct[stamp] < len(sample(table[stamp]))
    for before, name in zip([None, *shapes], shapes, strict=False):
        is_clock = shapes[name] == "clock" and (is_time_name(name) or (repeats and before == stamp))
        is_count = shapes[name] == "number" and repeats and name not in stamps and not part_named(name)
        if is_clock or (is_count and _counts_time_of_day(name, table[name])):
            return {"stamp": stamp, "clock": name}
    return {"stamp": stamp} | _from_hour(named)


def _is_date(column: pa.ChunkedArray) -> bool:
    """Whether the column holds typed dates with no time of day."""
    if not pa.types.is_timestamp(column.type):
        return False
    times = sample(column)
    return bool(pc.all(pc.equal(times, pc.floor_temporal(times, unit="day"))).as_py())


def _from_year(named: dict[str, str], shapes: dict[str, str]) -> dict[str, str]:
    chain = next((chain for chain in WITHIN_YEAR if all(part in named for part in chain)), ())
    parts = {part: named[part] for part in ("year", *chain)}
    if not parts.keys() & {"day", "yearday"}:
        return parts
    clock = next((name for name, shape in shapes.items() if shape == "clock" and is_time_name(name)), None)
    return parts | (_from_hour(named) or ({"clock": clock} if clock else {}))


def _from_hour(named: dict[str, str]) -> dict[str, str]:
    return {part: named[part] for part in IN_ORDER[3:] if part in named} if "hour" in named else {}


def _counts_time_of_day(name: str, column: pa.ChunkedArray) -> bool:
    """A column called "Time", or one like "Settlement period" that numbers a day's hours or parts of them."""
    if is_time_name(name) and name_key(name) != "period":
        return column.type == pa.string() or pc.max(column).as_py() <= LATEST_CLOCK
    is_count = names_time(name) and column.type == pa.int64()
    return is_count and pc.min(column).as_py() == 1 and pc.max(column).as_py() in (24, 25, 48, 50, 96, 100)


def _part(name: str, found: dict[str, str]) -> str | None:
    # "mm" is the month before the hour, and the minute after it.
    return "minute" if name_key(name) == "mm" and "hour" in found else part_named(name)


def _unit(column: pa.ChunkedArray) -> str | None:
    if column.type not in (pa.int64(), pa.float64()):
        return None
    values = sample(column).drop_null().to_numpy()
    return guess_unit(values[np.isfinite(values)])


def _could_hold(part: str, column: pa.ChunkedArray, shape: str) -> bool:
    """A column called "min" may hold the day's lowest price, and one called "month" whole dates."""
    if column.type == pa.string():
        if shape == "number":
            return len(column.drop_null()[0].as_py()) <= 4
        is_hours = part == "hour" and not re.search(r"\d{4}", column.drop_null()[0].as_py())
        return is_hours or (shape == "word" and part in ("month", "quarter", "week"))
    if shape != "number" or _unit(column) not in ("counter", "years"):
        return False
    values = sample(column).drop_null().to_numpy()
    most = {"year": 9999, "quarter": 4, "month": 13, "week": 53, "yearday": 366, "day": 31, "hour": 2400}
    return bool((values == np.floor(values)).all() and 0 <= np.median(values) <= most.get(part, 59))


def _is_stamp(name: str, column: pa.ChunkedArray, shape: str, is_first: bool) -> bool:
    if shape == "date":
        # Age bands such as "18-24" have a date's shape.
        is_full_date = re.search(r"\d{4}|\d\D+\d+\D+\d|[A-Za-z]", str(column.drop_null()[0])) is not None
        return names_time(name) or is_first or is_full_date
    if column.type == pa.string():
        if shape != "number" or not is_time_name(name):
            return False
        # Bare years may be listed with a few quarters or months.
        return len(column.drop_null()[0].as_py()) >= 5 or bool(
            pc.any(pc.match_substring_regex(column, DATE)).as_py()
        )
    if (unit := _unit(column)) in (None, "counter"):
        return False
    if is_time_name(name) or (unit != "years" and unit != "excel" and names_time(name)):
        return True
    # Unnamed numbers are times only if they advance evenly, as no measurement does.
    steps = np.diff(np.unique(column[:500].drop_null().to_numpy()))
    is_even = len(steps) > 1 and np.mean(np.isclose(steps, np.median(steps), rtol=0.01)) > 0.6
    is_id = unit != "digits" and re.search(r"(?i)id$|^no\b|number|index", name) is not None
    return bool(is_even) and not is_id and (is_first or names_time(name) or unit not in ("years", "excel"))
