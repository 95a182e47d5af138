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
    numeric = [name for name in shapes if shapes[name] in ("number", "")]
    value_columns = [name for name in numeric if name not in named and not is_time_name(name)]
    has_dates = "date" in shapes.values()

    # The headings of the value columns become `labels`, in a new column called `label_name`.
    label_name: str | None
    if data.wide == "series":
        if not (data.time or has_dates or any(map(is_time_name, shapes))):
            # Only the first column is left to be the time.
            value_columns = value_columns[1:]
        label_name = next((name for name in data.series if name not in shapes), "series")
        labels = value_columns
        log.series = tuple(dict.fromkeys([*data.series, label_name]))
    else:
        label_name, labels, value_columns = _label_steps(value_columns, has_dates)
        words = [name for name in shapes if shapes[name] == "word" and name not in data.roles]
        table, words = _select_variable(table, target, words)
        log.series = data.series or tuple(words)
    if not value_columns:
        log.refuse(f"{file} has no columns of numbers to unpivot. Remove data.wide.")
    check_limit(f"{file}, once unpivoted,", len(table) * len(value_columns), "rows")

    # Other columns of numbers, such as an annual total, describe no single value.
    totals = [name for name in numeric if shapes[name] and name not in named and not is_time_name(name)]
    dropped = {*value_columns, *totals, label_name, target}
    kept = [name for name in table.column_names if name not in dropped]
    row, position = np.divmod(np.arange(len(table) * len(value_columns)), len(value_columns))
    values = _concatenate([table[name] for name in value_columns]).take(position * len(table) + row)
    long = table.select(kept).take(row).append_column(target, values)
    if label_name:
        long = long.add_column(0, label_name, pa.array(labels).take(position))
    else:
        form.time = TimeFormat()
        long = long.filter(_up_to_last_value(values, len(table)))

    each = "a series" if data.wide == "series" else "a step"
    log.note(
        "inferred",
        f"{file}: each of {count(len(value_columns), 'column')} ({quote_all(value_columns, 3)}) is "
        f"{each} of {quote(target)}.",
    )
    return long


def _concatenate(columns: list[pa.ChunkedArray]) -> pa.ChunkedArray:
    if len({column.type for column in columns}) > 1:
        columns = [column.cast(pa.string()).fill_null("") for column in columns]
    return pa.chunked_array([chunk for column in columns for chunk in column.chunks], columns[0].type)


def _up_to_last_value(values: pa.ChunkedArray, series: int) -> np.ndarray:
    """With no times, each series ends at its last value. `values` holds one series after another."""
    blank = pc.equal(values, "") if values.type == pa.string() else values.is_null()
    filled_backwards = ~blank.to_numpy().reshape(series, -1)[:, ::-1]
    return np.logical_or.accumulate(filled_backwards, axis=1)[:, ::-1].ravel()


def _label_steps(names: list[str], has_dates: bool) -> tuple[str | None, list[str], list[str]]:
    """The part of the time that the headings give, its value in each heading, and those headings.

    Headings such as d_1 and d_2 give only an order, and then the part is None.
    """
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
