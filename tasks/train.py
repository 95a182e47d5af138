"""Fit one model to one history."""

from pathlib import Path

import pandas as pd

from nightcast.models.fitting import fit_predictor, unfitted_predictor
from nightcast.models.scaler import Scaler
from nightcast.schemas.models import ModelSpec
from nightcast.schemas.plan import Problem
from nightcast.tasks.outputs import FittedModel, ScaledHistory, WindowList
from nightcast.tasks.step import step


@step(FittedModel)
def train(
    out: Path,
    spec: ModelSpec,
    problem: Problem,
    scaled: ScaledHistory | None = None,
    windows: WindowList | None = None,
    parent: FittedModel | None = None,
) -> None:
    """Write a `Predictor`. It goes on from `parent` if that had the same settings and inputs.

    A model that learns nothing in advance takes no history.
    """
    if scaled is None:
        unfitted_predictor(spec, problem, out).save(out)
        return
    listed = pd.read_parquet(windows / WindowList.FILE, columns=["offset", "split"]) if windows else None
    earlier = parent.folder if parent else None
    fit_predictor(spec, problem, scaled.read(), Scaler.load(scaled.folder), listed, earlier).save(out)
