"""Read a parquet file into columns of four types: int64, float64, timestamp and text."""

import ast
import json
import uuid
from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from nightcast.reading.log import IngestLog, quote, quote_all
from nightcast.reading.tables.keys import StudyColumns
from nightcast.reading.tables.vocabulary import as_clock, is_time_name, name_key
from nightcast.schemas.errors import InputError
from nightcast.schemas.limits import check_limit

PARQUET = b"PAR1"
SECONDS_A_DAY = 86_400


def read_parquet(
    file: str, raw: bytes, study: StudyColumns, log: IngestLog
) -> tuple[list[str], list[pa.ChunkedArray]]:
    """The columns' names and values."""
    table = _open(file, raw)
    from_pandas = table.schema.pandas_metadata or {}
    table = _with_range_index(table, from_pandas)
    if len(from_pandas.get("column_indexes", ())) > 1:
        table = table.rename_columns(join_levels([_split_levels(name) for name in table.column_names]))

    names, columns, unusable = [], [], []
    for field, stored in zip(table.schema, table.columns, strict=True):
        for name, column in _unwrap(field, stored):
            is_used = name_key(name) in study.in_header
            if pa.types.is_duration(column.type):
                column = _read_durations(file, name, column, is_used, log)
            plain = _to_plain_type(column, is_used)
            if plain is None:
                unusable.append(name)
            else:
                names.append(name)
                columns.append(plain)
    for name in unusable:
        if name_key(name) in study.in_header:
            log.refuse(f"{file}: column {quote(name)} holds lists. Export it with one value a row.")
    if unusable:
        log.note("inferred", f"{file}: left out the columns of lists or bytes: {quote_all(unusable)}.")
    return names, columns


def _open(file: str, raw: bytes) -> pa.Table:
    try:
        parquet = pq.ParquetFile(pa.BufferReader(raw))
        about = parquet.metadata
        check_limit(file, about.num_rows, "rows")
        check_limit(file, about.num_columns, "columns")
        size = sum(about.row_group(group).total_byte_size for group in range(about.num_row_groups))
        check_limit(f"{file}, once decompressed,", size, "bytes")
        return parquet.read()
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{file} is damaged or cut short ({error}). Export it again.") from None


def _with_range_index(table: pa.Table, from_pandas: dict[str, Any]) -> pa.Table:
    """pandas stores an evenly spaced index of integers, such as years, only as its start, stop and step."""
    for index in from_pandas.get("index_columns", ()):
        if isinstance(index, dict) and index["kind"] == "range" and index["name"] is not None:
            name, values = str(index["name"]), range(index["start"], index["stop"], index["step"])
            if len(values) == len(table) and name not in table.column_names:
                table = table.add_column(0, name, pa.array(values, pa.int64()))
    return table


def _split_levels(name: str) -> list[str]:
    """pandas writes a name of several levels as "('Close', 'MA')"."""
    try:
        levels = ast.literal_eval(name)
    except (ValueError, SyntaxError):
        return [name]
    return [str(level) for level in levels] if isinstance(levels, tuple) and levels else [name]


def join_levels(names: list[list[str]]) -> list[str]:
    """A name with the levels "Close" and "MA" is "Close" if no other starts so, and else "Close MA"."""
    uses = Counter(levels[0] for levels in names)
    return [levels[0] if uses[levels[0]] == 1 else " ".join(levels).strip() for levels in names]


def _unwrap(field: pa.Field, column: pa.ChunkedArray) -> list[tuple[str, pa.ChunkedArray]]:
    """The named columns inside a dictionary, a struct or an extension type; else the column itself."""
    extension, parameters = _extension_of(field)
    if isinstance(column.type, pa.BaseExtensionType):
        column = pa.chunked_array([chunk.storage for chunk in column.chunks], column.type.storage_type)
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)

    if extension == "pandas.period":
        ordinals = column.fill_null(pd.NaT.value).to_numpy()
        periods = pd.PeriodIndex.from_ordinals(ordinals, freq=json.loads(parameters)["freq"])
        column = pa.chunked_array([pa.array(periods.start_time)])
    elif extension == "pandas.interval":
        column = pc.struct_field(column, "left")
    elif extension == "arrow.uuid":
        column = _spell_distinct(column, lambda value: str(uuid.UUID(bytes=value)))
    elif pa.types.is_struct(column.type):
        parts = zip(column.type, column.flatten(), strict=True)
        return [
            named
            for part, values in parts
            for named in _unwrap(part.with_name(f"{field.name}.{part.name}"), values)
        ]
    return [(field.name, column)]


def _extension_of(field: pa.Field) -> tuple[str, bytes]:
    """An extension type's name and parameters. Arrow leaves those that it does not know in the metadata."""
    if isinstance(field.type, pa.ExtensionType):
        return field.type.extension_name, field.type.__arrow_ext_serialize__()
    if isinstance(field.type, pa.BaseExtensionType):
        return field.type.extension_name, b""
    metadata = field.metadata or {}
    return metadata.get(b"ARROW:extension:name", b"").decode(), metadata.get(b"ARROW:extension:metadata", b"")


def _read_durations(
    file: str, name: str, column: pa.ChunkedArray, is_used: bool, log: IngestLog
) -> pa.ChunkedArray:
    """Times of day in a column named for the time, and otherwise seconds."""
    seconds = pa.chunked_array([pa.array(column.to_numpy() / np.timedelta64(1, "s"), from_pandas=True)])
    is_within_a_day = pc.all(pc.and_(pc.greater_equal(seconds, 0), pc.less_equal(seconds, SECONDS_A_DAY)))
    if is_time_name(name) and is_within_a_day.as_py():
        return _spell_distinct(seconds, as_clock)
    if is_used:
        log.note("inferred", f"{file}: the durations in {quote(name)} were read as seconds.")
    return seconds


def _to_plain_type(column: pa.ChunkedArray, is_used: bool) -> pa.ChunkedArray | None:
    """None for lists, and for bytes that are not text and that the study does not use."""
    kind = column.type
    if pa.types.is_nested(kind):
        return None
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        return column.cast(pa.timestamp("us", getattr(kind, "tz", None)), safe=False)
    if pa.types.is_integer(kind) and kind != pa.uint64():
        return column.cast(pa.int64())
    if pa.types.is_floating(kind):
        return column.cast(pa.float64())
    if pa.types.is_decimal(kind):
        # By way of text, each decimal becomes the nearest float, as it would from a CSV.
        return column.cast(pa.string()).cast(pa.float64())
    try:
        return column.cast(pa.string()).fill_null("")
    except pa.ArrowInvalid:
        return _spell_distinct(column, bytes.hex).fill_null("") if is_used else None


def _spell_distinct(column: pa.ChunkedArray, spell: Callable[[Any], str]) -> pa.ChunkedArray:
    """The column as text, with `spell` called once for each distinct value."""
    distinct = pc.unique(column).drop_null()
    spellings = pa.array(map(spell, distinct.to_pylist()), pa.string())
    return pa.chunked_array([spellings]).take(pc.index_in(column, distinct))
