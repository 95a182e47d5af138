"""Forecast with a stored model. Nothing is trained or cached, so this needs no Prefect server."""

import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from nightcast.models.bundle import Bundle
from nightcast.schemas.data import FILE_KEYS
from nightcast.schemas.errors import InputError
from nightcast.schemas.panel import column, name_of
from nightcast.schemas.reading import Note
from nightcast.schemas.study import SplitSpec, Study
from nightcast.store.exports import FORECAST_COLUMNS, check_export_path, export
from nightcast.store.refs import Ref
from nightcast.store.registry import Registry
from nightcast.store.runs import StudyFolder
from nightcast.store.sources import Sources, gather_sources
from nightcast.tasks.index import build_index
from nightcast.tasks.ingest import ingest, read_rows
from nightcast.tasks.issue import Issued, issue
from nightcast.tasks.nightly.versions import load
from nightcast.tasks.split.periods import limits
from nightcast.tasks.validate import validate


@dataclass(frozen=True)
class Prediction:
    table: pd.DataFrame
    model: Path
    notes: list[Note]


def predict_study(study: Study, folder: StudyFolder, data: str | Path | None = None) -> Prediction:
    """Use the live model, else the latest run's.

    With `data`, that file takes the place of the study's own, and the study's `split` does not apply.
    """
    registry = Registry(folder.root)
    state = registry.state() if study.task == "forecast" else None
    model = registry.versions / state.champion if state else latest_model(study, folder)
    if data is not None:
        path = str(data) if "://" in str(data) else str(Path(data).expanduser().absolute())
        replaced = study.data.model_copy(update={"path": (path,), "test_path": ()})
        study = study.model_copy(update={"data": replaced, "split": SplitSpec()})
    with tempfile.TemporaryDirectory(prefix="nightcast-") as scratch:
        sources = gather_sources(study.data, Path(scratch))
        predict = _classify if study.task == "classify" else _forecast
        ready = model
        if state:
            ready = load(Path(scratch) / "model", Ref.of(model), state.factors_for(state.champion)).folder
        return replace(predict(study, sources, ready, Path(scratch)), model=model)


def predict_to_file(
    study: Study, folder: StudyFolder, data: str | None, out: Path, study_files: list[str]
) -> Prediction:
    check_export_path(
        out, [*study_files, data or "", *(f for key in FILE_KEYS for f in getattr(study.data, key))]
    )
    prediction = predict_study(study, folder, data)
    export(out, prediction.table)
    return prediction


def latest_model(study: Study, folder: StudyFolder) -> Path:
    model = folder.latest.resolve() / "model"
    if not (model / ("fit.json" if study.task == "classify" else "model.json")).exists():
        raise InputError(
            f'There is no model for "{study.name}" in {folder.root.parent}. '
            "Train one with `nightcast run`, or point --artifacts at the folder that holds it."
        )
    return model


def _forecast(study: Study, sources: Sources, model: Path, scratch: Path) -> Prediction:
    layout = Bundle.load(model).manifest.layout
    table = ingest(scratch / "table", sources, study.data, layout)
    indexed = build_index(scratch / "index", table, study.data, layout)
    panel = validate(scratch / "panel", indexed, study.data, layout)
    ahead = issue(scratch / "issue", Ref.of(model), panel, *limits(study.split, layout.calendar))
    issued = Issued.read(ahead / "issued.json")
    if issued.missing_known:
        raise InputError(issued.missing_known)
    return Prediction(pd.read_parquet(ahead / "forecast.parquet")[FORECAST_COLUMNS], model, issued.notes)


def _classify(study: Study, sources: Sources, model: Path, scratch: Path) -> Prediction:
    from nightcast.models.scaler import Encoding
    from nightcast.tasks.classify.evaluate import labelled
    from nightcast.tasks.classify.train import apply_classifier

    encoding = Encoding.read(model / "scaler.json")
    numbers, text = (
        [name_of(label) for label in labels] for labels in (encoding.numbers, encoding.categories)
    )
    # New rows need no label, but must have every input.
    wanted = study.data.model_copy(
        update={"target": (), "past": (*numbers, *text), "known": (), "static": ()}
    )
    rows = read_rows(ingest(scratch / "table", sources, wanted))
    for name in numbers:
        if not pd.api.types.is_numeric_dtype(rows[name]) and rows[name].notna().any():
            raise InputError(
                f'"{name}" held numbers when the model was trained, and now holds text. Mend it.'
            )
    inputs = rows[[*numbers, *text]].rename(columns=lambda name: column("past", name))
    return Prediction(labelled(apply_classifier(model, inputs)).reset_index(names="row"), model, [])
