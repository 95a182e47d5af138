"""Read all of a study's files into typed tables: "data", "future", "join0", "join1", ..."""

from collections.abc import Iterator
from itertools import groupby

import numpy as np
import pyarrow as pa

from nightcast.reading.log import IngestLog
from nightcast.reading.tables.cells import read_cells
from nightcast.reading.tables.columns import ColumnParser
from nightcast.reading.tables.keys import study_names
from nightcast.reading.tables.names import adopt_names, renamed, stack
from nightcast.reading.tables.roles import Files, check_columns, claim_columns, do_without_lost_columns
from nightcast.reading.tables.sentinels import without_sentinels
from nightcast.reading.tables.summary import summarise
from nightcast.reading.tables.vocabulary import name_key
from nightcast.reading.tables.wide import has_month_columns, unpivot
from nightcast.schemas.data import ROW_ORDER, DataSpec
from nightcast.schemas.errors import InputError
from nightcast.schemas.layout import Layout, TableFormat
from nightcast.schemas.limits import check_limit
from nightcast.store.sources import Source, Sources

MAIN_ROLES = ("path", "test_path")


def read_tables(
    sources: Sources, data: DataSpec, layout: Layout | None, log: IngestLog
) -> Iterator[tuple[str, pa.Table]]:
    """Each table with its key, one at a time to save memory. `layout` is how an earlier night read them."""
    files: Files = {}
    delimiters: dict[str, str | None] = {}
    for reason in sources.absent:
        log.go_without(reason, "The night went on without a file of inputs.", reason)
    for key, own in groupby(
        sources.files, lambda source: "data" if source.role in MAIN_ROLES else source.role
    ):
        form, parts = log.tables.setdefault(key, _starting_format(key, layout, data)), []
        with log.reading(key):
            for source in own:
                parts.append((source.name, _read_file(source, data, form, log)))
                delimiters[source.name] = form.delimiter
                check_limit(f"The data up to {source.name}", sum(len(part) for _, part in parts), "rows")
            files[key] = _without_empty_files(key, parts)
    claim_columns(files, data, log)
    if layout and log.is_lenient:
        do_without_lost_columns(files, data, layout, log)
    check_columns(files, data, log)

    for key in [key for key in files if key in log.tables]:
        with log.reading(key):
            table = _parse_files(files.pop(key), delimiters, data, log.tables[key], log)
            table = without_sentinels(table, data, log)
        if key == "data":
            summarise(table, log.profile)
        if key in log.tables:
            yield key, table


def _starting_format(key: str, layout: Layout | None, data: DataSpec) -> TableFormat:
    """What the study now says of the time outweighs what was stored."""
    if not layout or key not in layout.tables:
        return TableFormat(percent_as_shown=True)
    form = layout.tables[key].model_copy(deep=True)
    if key == "data" and form.time and form.time.columns:
        stated, stored = (set(map(name_key, names)) for names in (data.time, form.time.columns.values()))
        if data.time and data.time != ROW_ORDER and not stated >= stored:
            form.time = None
        elif "%" in (data.date_format or ""):
            form.time.format = data.date_format
    return form


def _read_file(source: Source, data: DataSpec, form: TableFormat, log: IngestLog) -> pa.Table:
    is_main = source.role in MAIN_ROLES
    # `header` and `sheet` describe the data's own files.
    settings = data if is_main else data.model_copy(update={"header": None, "sheet": None})
    table = adopt_names(
        renamed(read_cells(source, settings, form, log), data.rename), study_names(data, form)
    )
    if is_main and len(table) and _is_wide(table, data):
        table = unpivot(source.name, table, data, form, log)
    return _with_counts(table, data) if is_main else table


def _with_counts(table: pa.Table, data: DataSpec) -> pa.Table:
    """A counted target is 1 in every row, whatever the file holds under that name."""
    for name in data.counted:
        if name not in (*data.series, *data.time):
            others = [other for other in table.column_names if other != name]
            table = table.select(others).append_column(name, pa.array(np.ones(len(table), np.int64)))
    return table


def _is_wide(table: pa.Table, data: DataSpec) -> bool:
    if data.wide:
        return True
    lacks_target = len(data.target) == 1 and data.target[0] not in table.column_names
    return lacks_target and data.time != ROW_ORDER and has_month_columns(table)


def _without_empty_files(key: str, parts: list[tuple[str, pa.Table]]) -> list[tuple[str, pa.Table]]:
    """Spark and Dask write a parquet file for each part of a table, even for a part with no rows."""
    filled = [(name, part) for name, part in parts if len(part)]
    if not filled and key != "future":
        raise InputError(f"{parts[0][0]} has no rows. Check the export that wrote it.")
    return filled or parts


def _parse_files(
    files: list[tuple[str, pa.Table]],
    delimiters: dict[str, str | None],
    data: DataSpec,
    form: TableFormat,
    log: IngestLog,
) -> pa.Table:
    """Files with one delimiter pool their evidence on the decimal mark. Others may be of another locale."""
    groups = [
        (delimiter, stack([part for _, part in group]))
        for delimiter, group in groupby(files, lambda file: delimiters[file[0]])
    ]
    if len(groups) == 1:
        return ColumnParser(groups[0][1], data, form, log).parse()
    parsed = []
    for delimiter, cells in groups:
        # The copy shares `kinds` with the original, but has decimal marks of its own.
        own_form = form.model_copy(update={"delimiter": delimiter, "decimals": {}})
        parsed.append(ColumnParser(cells, data, own_form, log).parse())
    return stack(parsed)
