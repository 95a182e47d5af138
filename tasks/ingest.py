"""Read a study's files into typed rows: bytes → cells → named columns → numbers, times and text.

The step writes a parquet file for each table ("data", "future", "join0", ...) and an `IngestLog`.
"""

from itertools import groupby
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from nightcast.reading.log import IngestLog
from nightcast.reading.tables.cells import read_cells, study_names
from nightcast.reading.tables.columns import ColumnParser
from nightcast.reading.tables.names import adopt_names, stack
from nightcast.reading.tables.roles import check_columns, claim_columns
from nightcast.reading.tables.sentinels import check_sentinels
from nightcast.reading.tables.summary import summarise
from nightcast.reading.tables.wide import has_month_columns, lengthen
from nightcast.schemas.data import ROW_ORDER, DataSpec
from nightcast.schemas.layout import Layout, TableFormat
from nightcast.schemas.limits import check_limit
from nightcast.schemas.reading import DataProfile
from nightcast.store.refs import Ref
from nightcast.store.sources import Source, Sources
from nightcast.store.tables import write_table
from nightcast.tasks.step import step


@step
def ingest(out: Path, sources: Sources, data: DataSpec, layout: Layout | None = None) -> None:
    log = IngestLog(series=data.series)
    cells: dict[str, list[tuple[str, pa.Table]]] = {}
    delimiters: dict[str, str | None] = {}
    for source in sources.files:
        key = "data" if source.role in ("path", "test_path") else source.role
        earlier = layout.tables.get(key) if layout else None
        form = log.tables.setdefault(key, earlier.model_copy(deep=True) if earlier else TableFormat())
        cells.setdefault(key, []).append((source.name, _read_file(source, data, form, log)))
        delimiters[source.name] = form.delimiter
        check_limit(f"The data up to {source.name}", sum(len(part) for _, part in cells[key]), "rows")
    claim_columns(cells, data, log)
    check_columns(cells, data, log)

    for key in list(cells):
        table = _type_files(cells.pop(key), delimiters, data, log.tables[key], log)
        check_sentinels(table, data, log)
        if key == "data":
            summarise(table, log.reading)
        write_table(out / f"{key}.parquet", table.to_pandas(types_mapper=pd.ArrowDtype))
    log.save(out)


def read_rows(table: Ref) -> pd.DataFrame:
    """The typed rows, with `__file`, `__line` and `__test`. Raises what ingest found wrong with them."""
    IngestLog.load(table).raise_problems()
    rows = load_table(table, "data").to_pandas()
    return rows.astype(dict.fromkeys(rows.select_dtypes(["datetime", "datetimetz", "category"]), "str"))


def load_table(folder: Ref, key: str) -> pa.Table:
    return pq.ParquetFile(folder / f"{key}.parquet", memory_map=True).read().replace_schema_metadata()


def describe_table(table: Ref) -> DataProfile:
    return IngestLog.load(table).reading


def _type_files(
    files: list[tuple[str, pa.Table]],
    delimiters: dict[str, str | None],
    data: DataSpec,
    form: TableFormat,
    log: IngestLog,
) -> pa.Table:
    """Files with one delimiter pool their evidence on the decimal mark. Others may be of another locale."""
    runs = [
        (mark, stack([part for _, part in run]))
        for mark, run in groupby(files, lambda file: delimiters[file[0]])
    ]
    if len(runs) == 1:
        return ColumnParser(runs[0][1], data, form, log).typed()
    # The copies share `kinds` with the original, but each has decimal marks of its own.
    forms = [form.model_copy(update={"delimiter": mark, "decimals": {}}) for mark, _ in runs]
    return stack(
        [ColumnParser(part, data, own, log).typed() for (_, part), own in zip(runs, forms, strict=True)]
    )


def _read_file(source: Source, data: DataSpec, form: TableFormat, log: IngestLog) -> pa.Table:
    is_main = source.role in ("path", "test_path")
    # `header` and `sheet` describe the data's own files.
    settings = data if is_main else data.model_copy(update={"header": None, "sheet": None})
    table = adopt_names(read_cells(source, settings, form, log), study_names(data, form))
    lacks_target = len(data.target) == 1 and data.target[0] not in table.column_names
    if is_main and (data.wide or (lacks_target and data.time != ROW_ORDER and has_month_columns(table))):
        return lengthen(source.name, table, data, form, log)
    return table
