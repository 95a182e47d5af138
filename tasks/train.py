"""Fit one model to one history."""

import time
from pathlib import Path

import numpy as np
import pandas as pd

from nightcast.models.grid import Grid
from nightcast.models.interface import Training
from nightcast.models.kinds import forecaster_for
from nightcast.models.predictor import Fit, Predictor
from nightcast.models.scaler import Scaler
from nightcast.schemas.models import ModelSpec
from nightcast.schemas.plan import Problem
from nightcast.store.refs import Ref
from nightcast.store.tables import read_steps
from nightcast.tasks.scale import SCALED
from nightcast.tasks.step import step
from nightcast.tasks.window import WINDOWS


@step
def train(
    out: Path,
    spec: ModelSpec,
    problem: Problem,
    scaled: Ref | None = None,
    windows: Ref | None = None,
    parent: Ref | None = None,
) -> None:
    """Write a `Predictor`. It goes on from `parent` if that had the same settings and inputs.

    Baselines and smoothing take no history, having nothing to learn from one.
    """
    kind = forecaster_for(spec)
    started = time.perf_counter()
    training, scaler, earlier, seen = None, None, None, {}
    if scaled and windows:
        frame, listed = (
            read_steps(scaled / SCALED),
            pd.read_parquet(windows / WINDOWS, columns=["offset", "split"]),
        )
        offsets = listed["offset"].to_numpy()
        parts = (offsets[np.asarray(listed["split"] == name)] for name in ("train", "holdout"))
        training, scaler = (
            Training(Grid.of(frame, problem.max_gap), offsets, *parts),
            Scaler.load(scaled.folder),
        )
        seen = {
            "inputs": list(frame.columns[3:]),
            "windows": len(offsets),
            "cutoff": int(frame["step"].max()),
        }
        before = Fit.read(parent / "fit.json") if parent else None
        if (
            parent
            and before
            and (before.spec, before.problem, before.inputs) == (spec, problem, seen["inputs"])
        ):
            earlier = Predictor.load(parent.folder).forecaster
    forecaster = kind.fit(training, spec, problem, earlier)
    seconds = time.perf_counter() - started
    fit = Fit(spec=spec, problem=problem, facts=forecaster.facts, seconds=seconds, warm=bool(earlier), **seen)
    Predictor(fit, forecaster, scaler).save(out)
