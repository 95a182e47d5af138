"""Fit one model to one history."""

import time
from dataclasses import replace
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
        frame, scaler = read_steps(scaled / SCALED), Scaler.load(scaled.folder)
        training, inputs = _training(frame, windows, problem), list(frame.columns[3:])
        seen = {"inputs": inputs, "windows": len(training.everything), "cutoff": int(frame["step"].max())}
        before = Fit.read(parent / "fit.json") if parent else None
        if parent and before and (before.spec, before.problem, before.inputs) == (spec, problem, inputs):
            earlier = Predictor.load(parent.folder).forecaster
            training = replace(training, new=float((frame["step"] > before.cutoff).mean()))
    forecaster = kind.fit(training, spec, problem, earlier)
    seconds = time.perf_counter() - started
    fit = Fit(spec=spec, problem=problem, facts=forecaster.facts, seconds=seconds, warm=bool(earlier), **seen)
    Predictor(fit, forecaster, scaler).save(out)


def _training(frame: pd.DataFrame, windows: Ref, problem: Problem) -> Training:
    listed = pd.read_parquet(windows / WINDOWS, columns=["offset", "split"])
    offsets = listed["offset"].to_numpy()
    early, late = (offsets[np.asarray(listed["split"] == name)] for name in ("train", "holdout"))
    return Training(Grid.of(frame, problem.max_gap), offsets, early, late)
