"""Forecast with a stored model. Nothing is trained or cached, so this needs no Prefect server."""

from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from nightcast.flows.run import issue_forecast, read_panel, rows_as_of, screen_rows
from nightcast.flows.tonight import load_version, read_rows, read_state
from nightcast.runtime.blocks import read_secret_block
from nightcast.runtime.inline import InlineRunner
from nightcast.runtime.runner import StepRunner
from nightcast.schemas.data import FILE_KEYS
from nightcast.schemas.errors import InputError
from nightcast.schemas.reading import Note
from nightcast.schemas.study import SplitSpec, Study
from nightcast.store.exports import as_exported, check_export_path, export
from nightcast.store.registry import Registry
from nightcast.store.runs import StudyFolder
from nightcast.store.sources import Sources, gather_sources
from nightcast.tasks.classify.label import input_settings, label_rows
from nightcast.tasks.ingest import ingest
from nightcast.tasks.outputs import FittedModel, PackagedModel, Panel, Rows
from nightcast.tasks.recent_rows import complete

FURTHER_TABLES = ("totals", "sums", "with_inputs")


@dataclass(frozen=True)
class Prediction:
    table: pd.DataFrame
    model: Path
    notes: list[Note]
    others: dict[str, pd.DataFrame] = field(default_factory=dict)  # by name


def predict(study: Study, folder: StudyFolder, data: str | Path | None = None) -> Prediction:
    """Use the live model, else the latest run's.

    With `data`, that file takes the place of the study's own, and the study's `split` does not apply.
    """
    if data is not None:
        path = str(data) if "://" in str(data) else str(Path(data).expanduser().absolute())
        replaced = study.data.model_copy(update={"path": (path,), "test_path": ()})
        study = study.model_copy(update={"data": replaced, "split": SplitSpec()})
    with InlineRunner.temporary() as steps:
        sources = gather_sources(study.data, steps.folder / "downloads", read_block=read_secret_block)
        if study.task == "classify":
            return _classify(steps, study, sources, folder)
        return _forecast(steps, study, sources, folder, is_recent=data is not None)


def predict_to_file(
    study: Study, folder: StudyFolder, data: str | None, out: Path, study_files: list[str]
) -> Prediction:
    data_files = [file for key in FILE_KEYS for file in getattr(study.data, key)]
    inputs = [*study_files, data or "", *data_files]
    check_export_path(out, inputs)
    prediction = predict(study, folder, data)
    tables = {out: prediction.table} | {beside(out, name): table for name, table in prediction.others.items()}
    for path in tables:
        check_export_path(path, inputs)
    for path, table in tables.items():
        export(path, table)
    return prediction


def beside(out: Path, name: str) -> Path:
    """Where a further table goes, such as plan.totals.csv beside plan.csv."""
    return out.with_name(f"{out.stem}.{name}{out.suffix}")


def _forecast(
    steps: StepRunner, study: Study, sources: Sources, folder: StudyFolder, is_recent: bool
) -> Prediction:
    registry = Registry(folder.root)
    if (night := registry.night()) and (state := read_state(registry)):
        place, stored_rows, layout = registry.versions / state.champion, night / "state", state.layout
        model = load_version(steps, study, registry, state, state.champion)
    else:
        state, place = None, _latest_model(study, folder, "model.json")
        model, stored_rows = PackagedModel.of(place), place.with_name("history")
        layout = model.manifest.layout

    rows: Rows
    panel: Panel
    if state and not is_recent:
        checked = read_rows(steps, study, sources, registry, state)[1]
        rows = panel = rows_as_of(steps, checked, study)  # the accepted history may be later too
        notes = [
            Note(kind="warning", text=str(text))
            for text in (*checked.review.problems, *checked.review.troubles)
        ]
    else:
        rows = panel = rows_as_of(steps, read_panel(steps, sources, study.data, layout), study)
        notes = []
    if is_recent:
        rows = completed = steps.run(
            complete, panel, Rows.of(stored_rows) if stored_rows.exists() else None, model
        )
        notes = completed.notes
    screened = screen_rows(steps, rows, panel.layout, study)
    ahead = issue_forecast(
        steps, model, rows, panel.layout, screened, study, state.widening if state else None
    )
    if ahead.summary.missing_known:
        raise InputError(ahead.summary.missing_known)
    others = {name: as_exported(table) for name in FURTHER_TABLES if len(table := ahead.details(name))}
    return Prediction(as_exported(ahead.table), place, notes + ahead.summary.notes, others)


def _classify(steps: StepRunner, study: Study, sources: Sources, folder: StudyFolder) -> Prediction:
    model = FittedModel.of(_latest_model(study, folder, "fit.json"))
    tables = steps.run(ingest, sources, *input_settings(model, study.data))
    return Prediction(steps.run(label_rows, model, tables).table, model.folder, [])


def _latest_model(study: Study, folder: StudyFolder, record: str) -> Path:
    model = folder.latest.resolve() / "model"
    if not (model / record).exists():
        raise InputError(
            f'There is no model for "{study.name}" in {folder.root.parent}. '
            "Train one with `nightcast run`, or point --artifacts at the folder that holds it."
        )
    return model
