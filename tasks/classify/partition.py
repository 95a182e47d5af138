"""Divide labelled rows into training, validation and test rows."""

from pathlib import Path

import pandas as pd

from nightcast.evaluation.partition import divide_rows
from nightcast.reading.log import IngestLog
from nightcast.schemas.calendar import Calendar
from nightcast.schemas.data import DataSpec
from nightcast.schemas.layout import Layout
from nightcast.schemas.study import SplitSpec
from nightcast.store.tables import drop_unused_categories
from nightcast.tasks.classify.outputs import Partition, Partitioned
from nightcast.tasks.ingest import read_rows
from nightcast.tasks.outputs import History, Tables
from nightcast.tasks.step import step


@step(Partitioned, name="split")
def partition(out: Path, tables: Tables, data: DataSpec, split: SplitSpec, seed: int) -> None:
    """Write the rows, the size of each part, and how the file was read."""
    rows, notes = divide_rows(read_rows(tables), data, split, seed)
    rows.to_parquet(out / Partitioned.ROWS, index=False)
    Partition(rows=rows["part"].value_counts().to_dict(), notes=notes).write(out / Partitioned.SUMMARY)
    Layout(calendar=Calendar(unit="row"), tables=IngestLog.load(tables).tables).write(
        out / Partitioned.LAYOUT
    )


@step(History, name="cut")
def take_parts(out: Path, rows: Partitioned, parts: list[str]) -> None:
    """Write the rows that a fit may see, so that it is keyed on no others."""
    seen = pd.read_parquet(rows / rows.ROWS, filters=[("part", "in", parts)])
    drop_unused_categories(seen.drop(columns=["row", "part"])).to_parquet(out / History.FILE, index=False)
