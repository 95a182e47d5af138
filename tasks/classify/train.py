"""Fit one classifier."""

import time
from pathlib import Path

import numpy as np
import pandas as pd

from nightcast.models import records
from nightcast.models.kinds import build_classifier
from nightcast.models.records import ClassifierRecord
from nightcast.models.scaler import Scaler
from nightcast.schemas.models import ModelSpec
from nightcast.schemas.registry import FORMAT
from nightcast.tasks.outputs import FittedModel, History, ScaledHistory
from nightcast.tasks.step import step


@step(FittedModel, name="train")
def train_classifier(
    out: Path, spec: ModelSpec, study_seed: int, rows: History, scaled: ScaledHistory
) -> None:
    """Write the model with its scaler and its classes."""
    if spec.settings.get("seed") is None:
        spec = spec.with_settings(seed=study_seed)
    classes, labels = np.unique(pd.read_parquet(rows.path)["label"].to_numpy(str), return_inverse=True)
    inputs, started = pd.read_parquet(scaled.path).to_numpy(), time.perf_counter()
    summary = build_classifier(spec).fit(out, inputs, labels)
    seconds = time.perf_counter() - started
    record = ClassifierRecord(
        format=FORMAT, spec=spec, classes=classes.tolist(), facts=summary, seconds=seconds
    )
    record.write(out / records.FILE)
    Scaler.load(scaled.folder).save(out)
