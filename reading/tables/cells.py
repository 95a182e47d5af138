"""Read one file of any kind into named columns, with the file and line of each row."""

import re
from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nightcast.reading.log import IngestLog, count, quote
from nightcast.reading.tables.delimited import read_delimited
from nightcast.reading.tables.grid import Grid
from nightcast.reading.tables.keys import StudyColumns
from nightcast.reading.tables.parquet import PARQUET, read_parquet
from nightcast.reading.tables.trim import trim
from nightcast.reading.tables.unpack import ZIP, read_bytes
from nightcast.reading.tables.vocabulary import SPACES, is_time_name, name_key, part_named
from nightcast.reading.tables.workbook import read_workbook
from nightcast.schemas.data import DataSpec
from nightcast.schemas.errors import InputError
from nightcast.schemas.layout import TableFormat
from nightcast.store.sources import Source

OLD_WORKBOOK = b"\xd0\xcf\x11\xe0"


def read_cells(source: Source, data: DataSpec, form: TableFormat, log: IngestLog) -> pa.Table:
    file, raw = source.name, read_bytes(source)
    study = StudyColumns.of(data, form)
    if raw.startswith(PARQUET):
        names, columns = read_parquet(file, raw, study, log)
        lines = np.arange(1, len(columns[0]) + 1 if columns else 1)
    else:
        read = read_workbook if raw.startswith((ZIP, OLD_WORKBOOK)) else read_delimited
        grid = read(file, raw, data, study, form, log)
        trim(file, grid, log)
        if not len(grid.lines) and source.role != "future":
            raise InputError(f"{file} has a header but no rows. Check the export that wrote it.")
        names, columns = _name_grid(file, grid, set(map(name_key, data.roles)), form, log)
        lines = grid.lines

    table = dict(zip(_make_unique(file, names, study), columns, strict=True))
    own_keys = set(map(name_key, table))
    for name, value in source.partitions:
        # In a wide table, a column with no role would be taken for a series or a step.
        has_use = not data.wide or name_key(name) in study.in_header or is_time_name(name)
        if has_use and name_key(name) not in own_keys:
            table[name] = pa.repeat(value, len(lines))
    table["__file"] = pa.DictionaryArray.from_arrays(np.zeros(len(lines), np.int32), [file])
    table["__line"] = lines
    table["__test"] = np.full(len(lines), source.role == "test_path")
    return pa.table(table)


def _name_grid(
    file: str, grid: Grid, role_keys: set[str], form: TableFormat, log: IngestLog
) -> tuple[list[str], list[pa.ChunkedArray]]:
    """Name the columns that the header leaves unnamed by their position, or drop them if they are blank."""
    names, headings = list(grid.header.names), len(grid.header.cells)
    kept = [position for position, column in enumerate(grid.columns) if names[position] or _has_text(column)]
    if headings and kept and kept[-1] >= headings:
        sample = [column[:1000].to_pylist() for column in grid.columns]
        starts_with_row_numbers = sample[0] == [str(number + 1) for number in range(len(sample[0]))]
        has_value_name_over_dates = (
            grid.header.shapes.get(0) == "date" and len(kept) > 1 and name_key(names[0]) in role_keys
        )
        if len(names) == headings + 1 and (starts_with_row_numbers or has_value_name_over_dates):
            # The first field names the row, and has no heading.
            names = ["", *names[:-1]]
        else:
            if form.delimiter == ",":
                _refuse_split_numbers(file, grid, sample, log)
            log.note(
                "warning",
                f"{file}: the header has {count(headings, 'name')} for {len(names)} fields. They were "
                "matched from the left; check that each stands over its own column.",
            )
    columns = [grid.columns[position] for position in kept]
    return [names[position] or str(position) for position in kept], columns


def _has_text(column: pa.ChunkedArray) -> bool:
    return bool(pc.any(pc.not_equal(pc.utf8_trim(column, SPACES), "")).as_py())


def _refuse_split_numbers(file: str, grid: Grid, sample: list[list[str]], log: IngestLog) -> None:
    for name, whole, rest in zip(grid.header.cells, sample, sample[1:], strict=False):
        is_whole = all(re.fullmatch(r"\W*\d*", cell) for cell in whole)
        if is_whole and not part_named(name) and all(re.fullmatch(r"\d*|\d{3}\.\d+", cell) for cell in rest):
            log.refuse(
                f"{file} line {grid.lines[0]}: the rows have more fields than the header has names, and "
                f"{quote(f'{whole[0]},{rest[0]}')} under {quote(name)} may be one number. Put such numbers "
                "in quotes, or give every column a name."
            )


def _make_unique(file: str, names: list[str], study: StudyColumns) -> list[str]:
    """A second "x" becomes "x.1", unless the study uses it."""
    # Leading underscores are kept for Nightcast's own columns.
    names = [name.strip("_") or "_" if name.startswith("__") else name.strip(SPACES) for name in names]
    seen: Counter[str] = Counter()
    for position, name in enumerate(names):
        if seen[name] and name_key(name) in study.in_header:
            raise InputError(f"{file} has more than one column called {quote(name)}. Rename all but one.")
        while seen[names[position]]:
            names[position] = f"{name}.{seen[name]}"
            seen[name] += 1
        seen[names[position]] += 1
    return names
