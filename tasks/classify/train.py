"""Fit one classifier, and apply it."""

import time
from pathlib import Path

import numpy as np
import pandas as pd

from nightcast.models.classifiers import fit_classifier, probabilities
from nightcast.models.interface import Facts
from nightcast.models.scaler import Scaler
from nightcast.schemas.base import Document
from nightcast.schemas.errors import TrainingError
from nightcast.schemas.models import ModelSpec
from nightcast.store.refs import Ref
from nightcast.tasks.cut import HISTORY
from nightcast.tasks.scale import SCALED
from nightcast.tasks.step import step


class ClassifierFit(Document):
    format: int = 1
    spec: ModelSpec
    classes: list[str]
    facts: Facts
    seconds: float


@step
def train_classifier(out: Path, spec: ModelSpec, rows: Ref, scaled: Ref) -> None:
    """Write the model with its scaler and its classes."""
    classes, labels = np.unique(pd.read_parquet(rows / HISTORY)["label"].to_numpy(str), return_inverse=True)
    inputs, started = pd.read_parquet(scaled / SCALED).to_numpy(), time.perf_counter()
    facts = fit_classifier(out, spec, inputs, labels)
    seconds = time.perf_counter() - started
    ClassifierFit(spec=spec, classes=classes.tolist(), facts=facts, seconds=seconds).write(out / "fit.json")
    Scaler.load(scaled.folder).save(out)


@step
def classify(out: Path, model: Ref, partitioned: Ref) -> None:
    """Write each class's probability for every row."""
    rows = pd.read_parquet(partitioned / "rows.parquet")
    apply_classifier(model.folder, rows).to_parquet(out / "chances.parquet")


def apply_classifier(folder: Path, rows: pd.DataFrame) -> pd.DataFrame:
    """A column of probabilities for each class."""
    fit = ClassifierFit.read(folder / "fit.json")
    chances = probabilities(folder, fit.spec, Scaler.load(folder).transform(rows).to_numpy())
    if not np.isfinite(chances).all():
        raise TrainingError("its probabilities are not finite. Lower learning_rate")
    return pd.DataFrame(chances, columns=fit.classes)
