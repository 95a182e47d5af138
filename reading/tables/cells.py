"""Read one file of any kind into named columns, with the file and line of each row."""

import re
from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from nightcast.reading.log import IngestLog, count, quote
from nightcast.reading.tables.delimited import read_delimited
from nightcast.reading.tables.grid import Grid
from nightcast.reading.tables.trim import trim
from nightcast.reading.tables.unpack import ZIP, read_bytes
from nightcast.reading.tables.vocabulary import SPACES, name_key, part_named
from nightcast.reading.tables.workbook import read_workbook
from nightcast.schemas.data import ROW_ORDER, DataSpec
from nightcast.schemas.errors import InputError
from nightcast.schemas.layout import TableFormat
from nightcast.schemas.limits import check_limit
from nightcast.store.sources import Source

OLD_WORKBOOK = b"\xd0\xcf\x11\xe0"


def study_names(data: DataSpec, form: TableFormat) -> list[str]:
    """Every column name that the study, or an earlier night's reading of it, mentions."""
    time = () if data.time == ROW_ORDER else data.time
    stored = form.time.columns.values() if form.time else ()
    return list(dict.fromkeys([*data.roles, *data.series, *time, *stored]))


def read_cells(source: Source, data: DataSpec, form: TableFormat, log: IngestLog) -> pa.Table:
    file, raw = source.name, read_bytes(source)
    wanted = {name_key(name) for name in study_names(data, form) if not name.isdecimal()}
    if raw.startswith(b"PAR1"):
        names, columns = _read_parquet(file, raw)
        lines = np.arange(1, 1 + (len(columns[0]) if columns else 0))
    else:
        if raw.startswith((ZIP, OLD_WORKBOOK)):
            grid = read_workbook(file, raw, data, wanted, log)
        else:
            grid = read_delimited(file, raw, data, wanted, form, log)
        first_line = int(grid.lines[0]) if len(grid.lines) else 1
        trim(file, grid, log)
        if grid.header.row is None:
            log.note("inferred", f"{file} has no header, so its columns are called 0, 1, ...")
        if grid.header.start > (grid.header.row is not None):
            log.note(
                "inferred", f"{file}: the data starts on line {first_line}, below titles or extra headers."
            )
        names, columns = _name_grid(file, grid, set(map(name_key, data.roles)), form, log)
        lines = grid.lines
    if not len(lines) and source.role != "future":
        raise InputError(f"{file} has a header but no rows. Check the export that wrote it.")

    table = dict(zip(_tell_apart(file, names, wanted), columns, strict=True))
    table["__file"] = pa.DictionaryArray.from_arrays(np.zeros(len(lines), np.int32), [file])
    return pa.table(table | {"__line": lines, "__test": np.full(len(lines), source.role == "test_path")})


def _read_parquet(file: str, raw: bytes) -> tuple[list[str], list[pa.ChunkedArray]]:
    try:
        parquet = pq.ParquetFile(pa.BufferReader(raw))
        about = parquet.metadata
        check_limit(file, about.num_rows, "rows")
        check_limit(file, about.num_columns, "columns")
        size = sum(about.row_group(group).total_byte_size for group in range(about.num_row_groups))
        check_limit(f"{file}, once decompressed,", size, "bytes")
        table = parquet.read()
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{file} is damaged or cut short ({error}). Export it again.") from None
    flat = [
        field.name
        for field in table.schema
        if not pa.types.is_nested(field.type) and "binary" not in str(field.type)
    ]
    return flat, [_plain(table[name]) for name in flat]


def _plain(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """One of four types: int64, float64, timestamp or text."""
    kind = column.type
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        return column.cast(pa.timestamp("us", getattr(kind, "tz", None)), safe=False)
    if pa.types.is_integer(kind) and kind != pa.uint64():
        return column.cast(pa.int64())
    if pa.types.is_floating(kind) or pa.types.is_decimal(kind):
        return column.cast(pa.float64())
    return column.cast(pa.string()).fill_null("")


def _name_grid(
    file: str, grid: Grid, wanted: set[str], form: TableFormat, log: IngestLog
) -> tuple[list[str], list[pa.ChunkedArray]]:
    """Name the columns that the header leaves unnamed by their position, or drop them if they are blank."""
    names, given = list(grid.header.names), len(grid.header.cells)
    kept = [
        position
        for position, column in enumerate(grid.columns)
        if names[position] or pc.any(pc.not_equal(pc.utf8_trim(column, SPACES), "")).as_py()
    ]
    if given and kept and kept[-1] >= given:
        sample = [column[:1000].to_pylist() for column in grid.columns]
        if len(names) == given + 1 and (
            sample[0] == [str(number + 1) for number in range(len(sample[0]))]
            or (grid.header.shapes.get(0) == "date" and len(kept) > 1 and name_key(names[0]) in wanted)
        ):
            # The first field names the row, and has no heading.
            names = ["", *names[:-1]]
        else:
            if form.delimiter == ",":
                _refuse_split_numbers(file, grid, sample, log)
            log.note(
                "warning",
                f"{file}: the header has {count(given, 'name')} for {len(names)} fields. They were matched "
                "from the left; check that each stands over its own column.",
            )
    columns = [grid.columns[position] for position in kept]
    return [names[position] or str(position) for position in kept], columns


def _refuse_split_numbers(file: str, grid: Grid, sample: list[list[str]], log: IngestLog) -> None:
    for name, whole, rest in zip(grid.header.cells, sample, sample[1:], strict=False):
        is_whole = all(re.fullmatch(r"\W*\d*", cell) for cell in whole)
        if is_whole and not part_named(name) and all(re.fullmatch(r"\d*|\d{3}\.\d+", cell) for cell in rest):
            log.refuse(
                f"{file} line {grid.lines[0]}: the rows have more fields than the header has names, and "
                f"{quote(f'{whole[0]},{rest[0]}')} under {quote(name)} may be one number. Put such numbers "
                "in quotes, or give every column a name."
            )


def _tell_apart(file: str, names: list[str], wanted: set[str]) -> list[str]:
    # Leading underscores are kept for Nightcast's own columns.
    names = [name.strip("_") or "_" if name.startswith("__") else name.strip(SPACES) for name in names]
    seen: Counter[str] = Counter()
    for position, name in enumerate(names):
        if seen[name] and name_key(name) in wanted:
            raise InputError(f"{file} has more than one column called {quote(name)}. Rename all but one.")
        while seen[names[position]]:
            names[position] = f"{name}.{seen[name]}"
            seen[name] += 1
        seen[names[position]] += 1
    return names
