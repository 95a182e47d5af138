"""Gather the selected models into one folder that can forecast by itself."""

import shutil
from pathlib import Path

import pyarrow.parquet as pq

from nightcast.models.bundle import Manifest
from nightcast.schemas.choice import Selection
from nightcast.schemas.layout import Layout
from nightcast.schemas.panel import columns, name_of
from nightcast.schemas.plan import Problem
from nightcast.store.refs import Ref
from nightcast.store.tables import read_steps
from nightcast.tasks.cut import HISTORY
from nightcast.tasks.step import step


@step
def package(
    out: Path,
    selection: Selection,
    models: dict[str, Ref],
    history: Ref,
    layout: Layout,
    problem: Problem,
    lookback: int,
) -> None:
    """Write a `Bundle`."""
    for name in selection.members:
        shutil.copytree(models[name].folder, out / "members" / name)
    labels = pq.read_schema(history / HISTORY).names
    targets = columns(labels, "target")
    frame = read_steps(history / HISTORY, columns=["series", "step", *targets])
    Manifest(
        layout=layout,
        columns=columns(labels, "target", "past", "known", "static"),
        problem=problem,
        lookback=lookback,
        choice=selection.choices[selection.selected],
        without_known=selection.choices[selection.without_known],
        negative=[
            (series, name_of(t)) for t in targets for series in frame.loc[frame[t] < 0, "series"].unique()
        ],
        cutoff=int(frame["step"].max()),
    ).write(out / "model.json")
