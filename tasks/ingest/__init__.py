"""Read a study's files into typed rows: bytes → cells → named columns → numbers, times and text.

The step writes a parquet file for each table ("data", "future", "join0", ...) and an `Account`.
"""

from itertools import groupby
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from nightcast.schemas.data import ROW_ORDER, DataSpec
from nightcast.schemas.layout import Layout, TableFormat
from nightcast.schemas.limits import check_limit
from nightcast.schemas.reading import Reading
from nightcast.store.refs import Ref
from nightcast.store.sources import Source, Sources
from nightcast.store.tables import write_table
from nightcast.tasks.ingest.account import Account
from nightcast.tasks.ingest.cells import read_cells, study_names
from nightcast.tasks.ingest.columns import Typist
from nightcast.tasks.ingest.names import adopt_names, stack
from nightcast.tasks.ingest.roles import check_columns, claim_columns
from nightcast.tasks.ingest.sentinels import check_sentinels
from nightcast.tasks.ingest.summary import summarise
from nightcast.tasks.ingest.wide import has_month_columns, lengthen
from nightcast.tasks.step import step


@step
def ingest(out: Path, sources: Sources, data: DataSpec, layout: Layout | None = None) -> None:
    account = Account(series=data.series)
    cells: dict[str, list[tuple[str, pa.Table]]] = {}
    delimiters: dict[str, str | None] = {}
    for source in sources.files:
        key = "data" if source.role in ("path", "test_path") else source.role
        earlier = layout.tables.get(key) if layout else None
        form = account.tables.setdefault(key, earlier.model_copy(deep=True) if earlier else TableFormat())
        cells.setdefault(key, []).append((source.name, _read_file(source, data, form, account)))
        delimiters[source.name] = form.delimiter
        check_limit(f"The data up to {source.name}", sum(len(part) for _, part in cells[key]), "rows")
    claim_columns(cells, data, account)
    check_columns(cells, data, account)

    for key in list(cells):
        table = _type_files(cells.pop(key), delimiters, data, account.tables[key], account)
        check_sentinels(table, data, account)
        if key == "data":
            summarise(table, account.reading)
        write_table(out / f"{key}.parquet", table.to_pandas(types_mapper=pd.ArrowDtype))
    account.save(out)


def read_rows(table: Ref) -> pd.DataFrame:
    """The typed rows, with `__file`, `__line` and `__test`. Raises what ingest found wrong with them."""
    Account.load(table).raise_problems()
    rows = load_table(table, "data").to_pandas()
    return rows.astype(dict.fromkeys(rows.select_dtypes(["datetime", "datetimetz", "category"]), "str"))


def load_table(folder: Ref, key: str) -> pa.Table:
    return pq.ParquetFile(folder / f"{key}.parquet", memory_map=True).read().replace_schema_metadata()


def describe_table(table: Ref) -> Reading:
    return Account.load(table).reading


def _type_files(
    files: list[tuple[str, pa.Table]],
    delimiters: dict[str, str | None],
    data: DataSpec,
    form: TableFormat,
    account: Account,
) -> pa.Table:
    """Files with one delimiter pool their evidence on the decimal mark. Others may be of another locale."""
    runs = [
        (mark, stack([part for _, part in run]))
        for mark, run in groupby(files, lambda file: delimiters[file[0]])
    ]
    if len(runs) == 1:
        return Typist(runs[0][1], data, form, account).typed()
    # The copies share `kinds` with the original, but each has decimal marks of its own.
    forms = [form.model_copy(update={"delimiter": mark, "decimals": {}}) for mark, _ in runs]
    return stack(
        [Typist(part, data, own, account).typed() for (_, part), own in zip(runs, forms, strict=True)]
    )


def _read_file(source: Source, data: DataSpec, form: TableFormat, account: Account) -> pa.Table:
    is_main = source.role in ("path", "test_path")
    # `header` and `sheet` describe the data's own files.
    settings = data if is_main else data.model_copy(update={"header": None, "sheet": None})
    table = adopt_names(read_cells(source, settings, form, account), study_names(data, form))
    lacks_target = len(data.target) == 1 and data.target[0] not in table.column_names
    if is_main and (data.wide or (lacks_target and data.time != ROW_ORDER and has_month_columns(table))):
        return lengthen(source.name, table, data, form, account)
    return table
