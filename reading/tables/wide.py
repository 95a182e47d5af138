"""Turn a wide table into a long one: from a column for each series, or a column for each step."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nightcast.reading.log import IngestLog, count, quote, quote_all
from nightcast.reading.tables.names import own_names
from nightcast.reading.tables.numbers import sample_shape
from nightcast.reading.tables.vocabulary import MONTHS, SPACES, is_time_name, name_key, shape
from nightcast.schemas.data import DataSpec
from nightcast.schemas.layout import TableFormat, TimeFormat
from nightcast.schemas.limits import check_limit


def has_month_columns(table: pa.Table) -> bool:
    return len({MONTHS.get(name_key(name)) for name in table.column_names} - {None}) == 12


def unpivot(file: str, table: pa.Table, data: DataSpec, form: TableFormat, log: IngestLog) -> pa.Table:
    if len(data.target) > 1:
        log.refuse("With data.wide, data.target is one name, for the values in all the wide columns.")
    target = data.target[0] if data.target else "value"
    named = {*data.roles, *data.series, *data.time} - {target}
    shapes = {name: sample_shape(table[name]) for name in own_names(table.column_names)}
    spread = [name for name in shapes if name not in named and shapes[name] in ("number", "")]
    spread = [name for name in spread if not is_time_name(name)]
    label: str | None
    if data.wide == "series":
        if not data.time and "date" not in shapes.values() and not any(map(is_time_name, shapes)):
            spread = spread[1:]
        label = next((name for name in data.series if name not in shapes), "series")
        log.series = tuple(dict.fromkeys([*data.series, label]))
        labels = spread
    else:
        label, labels, spread = _label_steps(spread, "date" in shapes.values())
        words = [name for name in shapes if shapes[name] == "word" and name not in data.roles]
        table, words = _select_variable(table, target, words)
        log.series = data.series or tuple(words)
    if not spread:
        log.refuse(f"{file} has no columns of numbers to unpivot. Remove data.wide.")
    gone = {*spread, label, target}
    kept = [name for name in table.column_names if name not in gone]
    kept = [name for name in kept if shapes.get(name) != "number" or name in named or is_time_name(name)]
    check_limit(f"{file}, once unpivoted,", len(table) * len(spread), "rows")

    columns = [table[name] for name in spread]
    if len({column.type for column in columns}) > 1:
        columns = [column.cast(pa.string()).fill_null("") for column in columns]
    values = pa.chunked_array([chunk for column in columns for chunk in column.chunks], columns[0].type)
    row, position = np.divmod(np.arange(len(values)), len(spread))
    values = values.take(position * len(table) + row)
    long = table.select(kept).take(row).append_column(target, values)
    if label:
        long = long.add_column(0, label, pa.array(labels).take(position))
    else:
        # In row order, a series ends at its last value.
        form.time = TimeFormat()
        blank = pc.equal(values, "") if values.type == pa.string() else values.is_null()
        filled = ~blank.to_numpy().reshape(len(table), -1)
        long = long.filter(np.logical_or.accumulate(filled[:, ::-1], axis=1)[:, ::-1].ravel())
    each = "a series" if data.wide == "series" else "a step"
    log.note(
        "inferred",
        f"{file}: each of {count(len(spread), 'column')} ({quote_all(spread, 3)}) is "
        f"{each} of {quote(target)}.",
    )
    return long


def _label_steps(names: list[str], has_dates: bool) -> tuple[str | None, list[str], list[str]]:
    """What the headings say: a column name for it (None for mere order), the values, and their columns."""
    if len(months := [name for name in names if name_key(name) in MONTHS]) > 2:
        return "month", months, months
    if timed := [name for name in names if shape(name) in ("date", "clock")]:
        return "time", timed, timed
    years = [name for name in names if re.match(r"(1[6-9]|2[01])\d\d(\D|$)", name)]
    if len(years) > len(names) // 2:
        return "year", [name[:4] for name in years], years
    hours = {name: found[0] for name in names if len(found := re.findall(r"\d+", name)) == 1}
    if has_dates and len(hours) in (24, 25):
        return "hour", list(hours.values()), list(hours)
    return None, names, names


def _select_variable(table: pa.Table, target: str, words: list[str]) -> tuple[pa.Table, list[str]]:
    """Where a column names each row's variable and the target is one of them, keep its rows."""
    for name in words:
        matches = pc.equal(pc.utf8_lower(pc.utf8_trim(table[name], SPACES)), target.lower())
        if pc.any(matches).as_py():
            return table.filter(matches), [other for other in words if other != name]
    return table, words
