"""Gather the selected models into one folder that can forecast by itself."""

import shutil
from pathlib import Path

from nightcast.evaluation.bundle import MANIFEST
from nightcast.evaluation.selection import restricted
from nightcast.schemas.layout import Layout
from nightcast.schemas.manifest import Manifest
from nightcast.schemas.panel import columns, name_of
from nightcast.schemas.plan import Problem
from nightcast.schemas.selection import TotalsFit, WeightedModel
from nightcast.tasks.outputs import FittedModel, History, PackagedModel
from nightcast.tasks.step import step


@step(PackagedModel)
def package(
    out: Path,
    choice: WeightedModel,
    without_known: WeightedModel,
    members: dict[str, FittedModel],
    history: History,
    layout: Layout,
    problem: Problem,
    lookback: int,
    with_known: WeightedModel | None = None,
    totals: TotalsFit | None = None,
) -> None:
    """Write a `Bundle`."""
    for name, member in members.items():
        shutil.copytree(member.folder, out / "members" / name)
    targets = columns(history.labels, "target")
    frame = history.read(columns=["series", "step", *targets])
    negative = [
        (series, name_of(label)) for label in targets for series in frame["series"][frame[label] < 0].unique()
    ]
    Manifest(
        layout=layout,
        columns=columns(history.labels, "target", "past", "known", "static"),
        problem=problem,
        lookback=lookback,
        # A model that joined for the last fit, and failed it, has no earlier one to fall back on.
        choice=restricted(choice, set(members)) or choice,
        without_known=restricted(without_known, set(members)) or without_known,
        with_known=with_known and restricted(with_known, set(members)),
        totals=totals or TotalsFit(),
        negative=negative,
        cutoff=int(frame["step"].max()),
    ).write(out / MANIFEST)
