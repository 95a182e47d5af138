"""Read a query's rows once, into a parquet file that the steps read like any other."""

import hashlib
import re
from collections.abc import Generator, Sequence
from contextlib import closing
from datetime import UTC
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from nightcast.schemas.errors import InputError, NightcastError
from nightcast.schemas.limits import check_limit
from nightcast.schemas.urls import scheme_of, sqlite_file
from nightcast.store import postgresql
from nightcast.store.databases import POSTGRESQL, connect, may_pass
from nightcast.store.files import atomic_write
from nightcast.store.secrets import Address, summary_of

BATCH_ROWS = 20_000
YEAR_FIRST = re.compile(r"\d{4}-\d\d")


def read_query(address: Address, query: str) -> pa.Table:
    """Columns of numbers, truth values, times and text."""
    read = postgresql.read_batches if scheme_of(address.url) in POSTGRESQL else _from_any_database
    batches, rows, size = [], 0, 0
    what = f"The query's result from {address.shown}"
    try:
        with closing(read(address, query)) as stream:
            for batch in stream:
                batches.append(batch)
                rows, size = rows + len(batch), size + batch.nbytes
                check_limit(what, rows, "rows")
                check_limit(what, size, "bytes")
    except NightcastError:
        raise
    except Exception as error:
        if may_pass(error):
            raise
        raise InputError(f"{address.shown}: {summary_of(error)} Check the address and the query.") from None
    names = batches[0].schema.names
    columns = [_stack([batch.column(number) for batch in batches]) for number in range(len(names))]
    return pa.Table.from_arrays(columns, names)


def write_snapshot(rows: pa.Table, folder: Path) -> Path:
    """Named by its content, so that studies which ask the same at once do not replace each other's."""
    sink = pa.BufferOutputStream()
    text = [field.name for field in rows.schema if pa.types.is_string(field.type)]
    pq.write_table(rows, sink, compression="none", use_dictionary=text, write_statistics=False)
    content = sink.getvalue()
    path = folder / "queries" / hashlib.sha256(content).hexdigest()
    with atomic_write(path) as draft:
        draft.write_bytes(content)
    return path


def digest_rows(rows: pa.Table) -> str:
    """The same for the same rows in any order, since a database promises none."""
    by_position = rows.rename_columns([str(number) for number in range(rows.num_columns)])
    frame = by_position.to_pandas(strings_to_categorical=True, date_as_object=False)
    hashes = np.sort(pd.util.hash_pandas_object(frame, index=False).to_numpy())
    columns = [(field.name, str(field.type)) for field in rows.schema]
    return hashlib.sha256(repr(columns).encode() + hashes.tobytes()).hexdigest()


def has_times(rows: pa.Table) -> bool:
    """Whether a column plainly dates the rows. SQLite keeps its dates as text."""
    return any(
        pa.types.is_timestamp(column.type)
        or pa.types.is_date(column.type)
        or (len(column) and YEAR_FIRST.match(str(column[0].as_py())))
        for column in rows.columns
    )


def _from_any_database(address: Address, query: str) -> Generator[pa.RecordBatch]:
    file = sqlite_file(address.url)
    if file and not file.is_file():
        raise InputError(
            f"There is no database at {file}. Relative paths start from the study file's folder, "
            "or from --data-dir."
        )
    with connect(address) as connection:
        if file:
            connection.exec_driver_sql("pragma query_only = on")
        # As the driver's own SQL, in which ":" and "%" mark no parameters.
        options = {"stream_results": True, "no_parameters": True}
        result = connection.exec_driver_sql(query, execution_options=options)
        names = list(result.keys())
        yield pa.RecordBatch.from_arrays([pa.nulls(0)] * len(names), names)
        for rows in result.partitions(BATCH_ROWS):
            yield pa.RecordBatch.from_arrays([_as_array(values) for values in zip(*rows, strict=True)], names)


def _as_array(values: Sequence[Any]) -> pa.Array:
    """Values of several types, which SQLite allows in one column, become text to be read as a CSV's is."""
    try:
        array = pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError):
        return _as_text(values)
    if pa.types.is_decimal(array.type):
        return pa.array([None if value is None else float(value) for value in values], from_pandas=True)
    if pa.types.is_timestamp(array.type) and array.type.tz:
        # Importing pandera sets PYARROW_IGNORE_TIMEZONE, under which Arrow takes each clock time for UTC.
        return pa.array([value and value.astimezone(UTC) for value in values], pa.timestamp("us", "UTC"))
    return array if _is_plain(array.type) else _as_text(values)


def _as_text(values: Sequence[Any]) -> pa.Array:
    return pa.array([None if value is None else str(value) for value in values], pa.string())


def _is_plain(kind: pa.DataType) -> bool:
    tests = (pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean, pa.types.is_string)
    time_tests = (pa.types.is_timestamp, pa.types.is_date, pa.types.is_duration)
    return pa.types.is_null(kind) or any(test(kind) for test in (*tests, *time_tests))


def _stack(parts: list[pa.Array]) -> pa.ChunkedArray:
    """One column from its batches, whose types were each inferred from their own values."""
    kinds = {part.type for part in parts} - {pa.null()}
    if kinds == {pa.int64(), pa.float64()}:
        kinds = {pa.float64()}
    if len(kinds) > 1:
        return pa.chunked_array([_as_text(part.to_pylist()) for part in parts])
    kind = kinds.pop() if kinds else pa.string()
    return pa.chunked_array([part.cast(kind, safe=False) for part in parts])
