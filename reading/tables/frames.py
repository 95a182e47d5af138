"""Turn a table in memory into the bytes of a parquet file, which is then read as any other."""

import datetime
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from nightcast.reading.tables.parquet import join_levels
from nightcast.reading.tables.vocabulary import name_key, names_time, shape
from nightcast.schemas.data import ROW_ORDER, DataSpec
from nightcast.schemas.errors import InputError
from nightcast.schemas.limits import check_limit

UNNAMED_VALUES = "value"
ROLES = ("target", "time", "past", "known", "static")
YEARS = (1700, 2200)
# Arrow keeps a column of objects faithfully if all are of one of these groups. It would cut times that are
# listed with dates to their day, and put times of several offsets in one zone.
ALIKE = (
    {str},
    {bool, np.bool_},
    {int, float, np.int32, np.int64, np.float32, np.float64},
    {Decimal},
    {datetime.date},
    {bytes},
)


def as_parquet(label: str, frame: Any, data: DataSpec) -> bytes:
    """The same content gives the same bytes. `data` supplies the names that pandas lets a frame do without."""
    try:
        is_pandas = isinstance(frame, pd.DataFrame | pd.Series)
        table = _from_pandas(label, frame, data) if is_pandas else _from_stream(label, frame)
        texts = [field.name for field in table.schema if not pa.types.is_primitive(field.type)]
        written = pa.BufferOutputStream()
        pq.write_table(
            table.combine_chunks(), written, compression="none", use_dictionary=texts, write_statistics=False
        )
    except (pa.ArrowException, UnicodeError) as error:
        raise InputError(
            f"{label} cannot be read as a table ({error}). Pass named columns of numbers, times and text."
        ) from None
    return written.getvalue().to_pybytes()


def implied_settings(frame: Any, stated: dict[str, Any]) -> dict[str, Any]:
    """The data settings that a pandas object's shape gives: a Series' target, and a MultiIndex's series."""
    if not isinstance(frame, pd.DataFrame | pd.Series):
        return {}
    implied: dict[str, Any] = {}
    if isinstance(frame, pd.Series):
        implied["target"] = UNNAMED_VALUES if frame.name is None else _column_names([frame.name])[0]
    levels = _levels(frame.index)
    if any(map(_holds_times, levels)) and "wide" not in stated:
        with_roles = {str(name) for role in ROLES for name in np.ravel(stated.get(role) or ())}
        implied["series"] = [
            name
            for name, level in zip(_level_names(levels, set(), (), ()), levels, strict=True)
            if not (_holds_times(level) or names_time(name) or name in with_roles)
        ]
    return implied


def _from_stream(label: str, frame: Any) -> pa.Table:
    reader, batches, rows = pa.RecordBatchReader.from_stream(frame), [], 0
    for batch in reader:
        batches.append(batch)
        rows += len(batch)
        check_limit(label, rows, "rows")
    table = pa.Table.from_batches(batches, reader.schema)
    for position, field in enumerate(table.schema):
        # The parquet writer cannot take polars' categories as they are.
        if pa.types.is_dictionary(field.type) and pa.types.is_string_view(field.type.value_type):
            plain = table.column(position).cast(pa.dictionary(field.type.index_type, pa.string()))
            table = table.set_column(position, field.name, plain)
    return table


def _from_pandas(label: str, frame: pd.DataFrame | pd.Series, data: DataSpec) -> pa.Table:
    if isinstance(frame, pd.Series):
        unnamed = data.target[0] if data.target else UNNAMED_VALUES
        frame = frame.to_frame(unnamed) if frame.name is None else frame.to_frame()
    check_limit(label, len(frame), "rows")
    check_limit(label, len(frame.columns), "columns")
    columns = list(zip(_column_names(list(frame.columns)), (each for _, each in frame.items()), strict=True))
    columns = _index_columns(frame.index, dict(columns), data) + columns
    return pa.table([_to_arrow(values) for _, values in columns], [name for name, _ in columns])


def _column_names(labels: list[Any]) -> list[str]:
    return join_levels([list(map(str, each)) if isinstance(each, tuple) else [str(each)] for each in labels])


def _index_columns(
    index: pd.Index, columns: dict[str, pd.Series], data: DataSpec
) -> list[tuple[str, pd.Series]]:
    """The index's levels, less row numbers and those that are a column as well."""
    times = () if data.time == ROW_ORDER else data.time
    if index.nlevels == 1 and index.name is None and index.dtype.kind in "iu":
        return (
            [(times[0] if times else "year", index.to_series())] if _is_years(index, columns, times) else []
        )
    levels = _levels(index)
    names = _level_names(levels, set(map(name_key, columns)), times, data.series)
    return [
        (name, level.to_series())
        for name, level in zip(names, levels, strict=True)
        if name not in columns or not level.equals(pd.Index(columns[name]))
    ]


def _levels(index: pd.Index) -> list[pd.Index]:
    return [index.get_level_values(position) for position in range(index.nlevels)]


def _level_names(
    levels: list[pd.Index], taken: set[str], times: tuple[str, ...], series: tuple[str, ...]
) -> list[str]:
    """An unnamed level takes a name that the study uses and no column has, if it is clear which."""
    taken = taken | {name_key(str(level.name)) for level in levels if level.name is not None}
    unnamed = [position for position, level in enumerate(levels) if level.name is None]
    timed = [position for position in unnamed if len(levels) == 1 or _holds_times(levels[position])]
    others = [position for position in unnamed if position not in timed]
    default = "time" if timed and _holds_times(levels[timed[0]]) else "index"
    time_names = [name for name in (*times, default) if name_key(name) not in taken]
    series_names = [name for name in series if name_key(name) not in taken]
    given = dict(zip(timed, time_names, strict=False))
    if len(others) == len(series_names):
        given |= zip(others, series_names, strict=True)
    return [
        given.get(position, f"level_{position}") if level.name is None else str(level.name)
        for position, level in enumerate(levels)
    ]


def _holds_times(level: pd.Index) -> bool:
    if level.inferred_type == "string" and len(level):
        return shape(str(level[0])) == "date"
    return level.inferred_type in ("datetime64", "datetime", "date", "period")


def _is_years(index: pd.Index, columns: dict[str, pd.Series], times: tuple[str, ...]) -> bool:
    """Row numbers may look like years too, so only where no column could be the time."""
    has_other = any(names_time(name) or values.dtype.kind not in "iufb" for name, values in columns.items())
    is_stated = not set(map(name_key, times)).isdisjoint(map(name_key, columns))
    return not (has_other or is_stated) and YEARS[0] <= index.min() <= index.max() <= YEARS[1]


def _to_arrow(values: pd.Series) -> pa.Array | pa.ChunkedArray:
    if isinstance(values.dtype, pd.CategoricalDtype):
        codes = values.cat.codes.to_numpy()
        return _to_arrow(values.cat.categories.to_series()).take(pa.array(codes, mask=codes < 0))
    if isinstance(values.dtype, pd.SparseDtype):
        values = values.sparse.to_dense()
    values = values.infer_objects()
    if values.dtype == object:
        kinds = set(map(type, values.dropna().to_numpy()))
        if not any(kinds <= group for group in ALIKE):
            values = values.astype("str")  # as a CSV would hold it
    try:
        return pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError):  # such as complex numbers, or integers of over 64 bits
        return pa.array(values.astype("str"), from_pandas=True)
