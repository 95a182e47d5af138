"""Check the indexed rows and lay them out as the panel."""

from pathlib import Path

import numpy as np
import pandas as pd

from nightcast.schemas.data import DataSpec
from nightcast.schemas.layout import Layout
from nightcast.schemas.panel import column
from nightcast.schemas.reading import Reading
from nightcast.store.refs import Ref
from nightcast.tasks.step import step


@step
def validate(out: Path, indexed: Ref, data: DataSpec, layout: Layout | None = None) -> None:
    rows = pd.read_parquet(indexed / "data.parquet")
    layout = Layout.model_validate_json((indexed / "layout.json").read_bytes())
    reading = Reading.model_validate_json((indexed / "reading.json").read_bytes())
    spans = rows.groupby("__series")["__step"].agg(["min", "max"])
    grid = pd.concat(
        pd.DataFrame({"__series": name, "__step": np.arange(first, last + 1)})
        for name, first, last in spans.itertuples()
    ).merge(rows, how="left")
    panel = pd.DataFrame({"series": grid["__series"].astype("category"), "step": grid["__step"]})
    panel["time"] = layout.calendar.times(panel["step"].to_numpy())
    for name, role in data.roles.items():
        panel[column(role, name)] = grid[name].astype("category" if grid[name].dtype == "str" else float)
    if rows["__test"].any():
        reading.test_start = int(rows["__step"][rows["__test"]].min())
    panel.to_parquet(out / "panel.parquet", index=False)
    (out / "layout.json").write_text(layout.model_dump_json())
    (out / "reading.json").write_text(reading.model_dump_json())
