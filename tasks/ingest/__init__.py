"""Read a study's files into typed rows."""

from pathlib import Path

import pandas as pd

from nightcast.schemas.data import DataSpec
from nightcast.schemas.errors import InputError
from nightcast.schemas.layout import Layout
from nightcast.schemas.reading import ColumnSummary, Reading
from nightcast.store.refs import Ref
from nightcast.store.sources import Sources
from nightcast.tasks.step import step


@step
def ingest(out: Path, sources: Sources, data: DataSpec, layout: Layout | None = None) -> None:
    parts = []
    for file in sources.files:
        if file.role in ("path", "test_path"):
            part = pd.read_csv(file.path, thousands=",", dtype=dict.fromkeys(data.series, str))
            parts.append(part.assign(__file=file.name, __line=part.index + 2, __test=file.role != "path"))
    rows = pd.concat(parts, ignore_index=True)
    for name in data.roles:
        if name not in rows:
            raise InputError(f'There is no column "{name}".')
    rows.to_parquet(out / "data.parquet")


def read_rows(table: Ref) -> pd.DataFrame:
    return pd.read_parquet(table / "data.parquet")


def describe_table(table: Ref) -> Reading:
    rows = read_rows(table).filter(regex="^(?!__)")
    columns = [
        ColumnSummary(name=name, type=str(rows[name].dtype), missing=int(rows[name].isna().sum()))
        for name in rows
    ]
    return Reading(rows=len(rows), head=rows.head().map(str).to_numpy().tolist(), columns=columns, notes=[])
