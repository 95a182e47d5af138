"""From a model's settings and a scaled history to a `Predictor`."""

import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from nightcast.models import records
from nightcast.models.contract import TrainingSet, WarmStarting
from nightcast.models.grid import Grid
from nightcast.models.kinds import build_model
from nightcast.models.predictor import Predictor, scaled_grid
from nightcast.models.records import FitRecord
from nightcast.models.scaler import Scaler
from nightcast.models.windows import Windows
from nightcast.schemas.models import ModelSpec
from nightcast.schemas.panel import columns
from nightcast.schemas.plan import Problem
from nightcast.schemas.registry import FORMAT


def fit_predictor(
    spec: ModelSpec,
    problem: Problem,
    scaled: pd.DataFrame,
    scaler: Scaler,
    listed: pd.DataFrame | None,
    parent: Path | None,
) -> Predictor:
    """`listed` has the offset and the split of each training window, and `parent` an earlier fit."""
    model, started = build_model(spec), time.perf_counter()
    training = _training_set(scaled_grid(scaled, scaler, problem), listed, problem, model.steps_read)
    inputs = columns(scaled.columns, "target", "past", "known", "static")
    before = FitRecord.read(parent / records.FILE) if parent else None
    is_alike = before and (before.spec.model_dump(), before.problem, before.inputs) == (
        spec.model_dump(),
        problem,
        inputs,
    )
    earlier = model.load(parent, problem) if parent and is_alike else None
    if before and isinstance(earlier, WarmStarting):
        forecaster = earlier.warm_start(
            replace(training, new_share=float((scaled["step"] > before.cutoff).mean()))
        )
    else:
        forecaster = model.fit(training)
    record = FitRecord(
        format=FORMAT,
        spec=spec,
        problem=problem,
        facts=forecaster.summary(),
        seconds=time.perf_counter() - started,
        inputs=inputs,
        windows=0 if listed is None else len(listed),
        cutoff=int(scaled["step"].max()),
        warm=isinstance(earlier, WarmStarting),
    )
    return Predictor(record, model, forecaster, scaler)


def unfitted_predictor(spec: ModelSpec, problem: Problem, folder: Path) -> Predictor:
    model = build_model(spec)
    forecaster = model.load(folder, problem)
    record = FitRecord(format=FORMAT, spec=spec, problem=problem, facts=forecaster.summary(), seconds=0.0)
    return Predictor(record, model, forecaster, None)


def _training_set(grid: Grid, listed: pd.DataFrame | None, problem: Problem, lookback: int) -> TrainingSet:
    if listed is None:
        ends = Windows.at(grid, grid.starts[1:] - 1, problem, lookback)
        return TrainingSet(ends, ends.only(np.zeros(len(ends), bool)), ends)

    def windows(rows: np.ndarray | slice) -> Windows:
        return Windows.at(grid, listed["offset"].to_numpy()[rows], problem, lookback)

    holdout, before_holdout = (np.asarray(listed["split"] == name) for name in ("holdout", "train"))
    return TrainingSet(windows(slice(None)), windows(holdout), windows(before_holdout))
