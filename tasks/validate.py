"""Check the indexed rows, report every problem at once, and lay them out as the panel."""

from pathlib import Path

import pandas as pd

from nightcast.reading.checks.panel import build_panel
from nightcast.reading.log import IngestLog
from nightcast.schemas.data import DataSpec
from nightcast.schemas.layout import Layout
from nightcast.store.refs import Ref
from nightcast.store.tables import write_table
from nightcast.tasks.ingest import load_table
from nightcast.tasks.outputs import Panel
from nightcast.tasks.step import step


@step(Panel)
def validate(out: Path, indexed: Ref, data: DataSpec, layout: Layout | None = None) -> None:
    """Write panel.parquet, reading.json and layout.json. A stored `layout` is written back up to date."""

    def load(key: str) -> pd.DataFrame:
        return load_table(indexed, key).to_pandas(split_blocks=True)

    log = IngestLog.load(indexed)
    panel, layout = build_panel(load, data, layout, log)
    write_table(out / "panel.parquet", panel)
    layout.write(out / "layout.json")
    log.profile.write(out / "reading.json")
