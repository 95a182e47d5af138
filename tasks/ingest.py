"""Read a study's files into typed rows: bytes → cells → named columns → numbers, times and text.

The step writes a parquet file for each table ("data", "future", "join0", ...) and an `IngestLog`.
"""

from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from nightcast.reading.log import IngestLog
from nightcast.reading.tables.files import read_tables
from nightcast.schemas.data import DataSpec
from nightcast.schemas.layout import Layout
from nightcast.schemas.reading import DataProfile
from nightcast.store.refs import Ref
from nightcast.store.sources import Sources
from nightcast.store.tables import write_table
from nightcast.tasks.outputs import Tables
from nightcast.tasks.step import step


@step(Tables)
def ingest(
    out: Path, sources: Sources, data: DataSpec, layout: Layout | None = None, is_lenient: bool = False
) -> None:
    log = IngestLog(series=data.series, is_lenient=is_lenient)
    for key, table in read_tables(sources, data, layout, log):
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
    return IngestLog.load(table).profile
