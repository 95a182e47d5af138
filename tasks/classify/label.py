"""Apply a classifier."""

from pathlib import Path

import numpy as np
import pandas as pd

from nightcast.evaluation.classification import with_labels
from nightcast.models import records
from nightcast.models.kinds import build_classifier, built_in_modules
from nightcast.models.records import ClassifierRecord
from nightcast.models.scaler import Encoding, Scaler
from nightcast.schemas.calendar import Calendar
from nightcast.schemas.data import DataSpec
from nightcast.schemas.errors import TrainingError
from nightcast.schemas.layout import Kind, Layout, TableFormat
from nightcast.schemas.panel import column, name_of
from nightcast.tasks.classify.outputs import Partitioned, Probabilities
from nightcast.tasks.ingest import read_rows
from nightcast.tasks.outputs import FittedModel, Tables
from nightcast.tasks.step import step


@step(Probabilities, uses=built_in_modules("classify"))
def classify(out: Path, model: FittedModel, rows: Partitioned) -> None:
    """Write each class's probability for every row."""
    _probabilities(model, pd.read_parquet(rows / rows.ROWS)).to_parquet(out / Probabilities.FILE)


@step(Probabilities, uses=built_in_modules("classify"))
def label_rows(out: Path, model: FittedModel, tables: Tables) -> None:
    """Write each new row's number, its label and the probabilities."""
    inputs = read_rows(tables)[list(_input_types(model))].rename(columns=lambda name: column("past", name))
    with_labels(_probabilities(model, inputs)).reset_index(names="row").to_parquet(out / Probabilities.FILE)


def input_settings(model: FittedModel, data: DataSpec) -> tuple[DataSpec, Layout]:
    """How to read new rows: they need no label, and each input is read as it was in training."""
    types, stored = _input_types(model), model / Partitioned.LAYOUT
    form = Layout.read(stored).tables["data"] if stored.exists() else TableFormat()
    wanted = data.model_copy(update={"target": (), "past": tuple(types), "known": (), "static": ()})
    tables = {"data": form.model_copy(update={"kinds": types})}
    return wanted, Layout(calendar=Calendar(unit="row"), tables=tables)


def _input_types(model: FittedModel) -> dict[str, Kind]:
    encoding = Encoding.read(model / "scaler.json")
    numbers: dict[str, Kind] = {name_of(label): "number" for label in encoding.numbers}
    return numbers | {name_of(label): "text" for label in encoding.categories}


def _probabilities(model: FittedModel, rows: pd.DataFrame) -> pd.DataFrame:
    record, inputs = ClassifierRecord.read(model / records.FILE), Scaler.load(model.folder).transform(rows)
    probabilities = build_classifier(record.spec).probabilities(model.folder, inputs.to_numpy())
    if not np.isfinite(probabilities).all():
        raise TrainingError("its probabilities are not finite. Lower learning_rate")
    return pd.DataFrame(probabilities, columns=record.classes)
