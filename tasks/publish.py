"""Lay out a run's files in a folder, and draw its report. Not cached: both tell which steps ran this time."""

import shutil
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from nightcast.schemas.reading import DataProfile, Note
from nightcast.schemas.registry import timestamp
from nightcast.schemas.study import Study
from nightcast.store.code import installed_versions
from nightcast.store.files import read_json, write_json
from nightcast.tasks.outputs import History, IssuedForecast


@dataclass(frozen=True)
class Publication:
    """What a flow has to publish."""

    files: dict[str, Path]  # cached files and folders, by their place in the run's folder
    profile: DataProfile
    data: dict[str, str]  # each data file's SHA-256
    notes: list[Note] = field(default_factory=list)
    plan: dict[str, Any] = field(default_factory=dict)
    forecast: IssuedForecast | None = None
    history: History | None = None  # the rows, for the report's plots


def write_files(
    folder: Path,
    publication: Publication,
    study: Study,
    steps: list[dict[str, Any]],
    failures: dict[str, str],
) -> None:
    """Copy the results and write run.json. The report is drawn from what this leaves in the folder."""
    files, notes, sections = dict(publication.files), publication.profile.notes + publication.notes, {}
    if forecast := publication.forecast:
        files |= {path.name: path for path in forecast.folder.iterdir() if path.name != forecast.SUMMARY}
        notes += forecast.summary.notes
        sections["forecast"] = forecast.summary.model_dump(exclude={"notes"})
    for name, source in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        if source.is_dir():
            shutil.copytree(source, folder / name, dirs_exist_ok=True)
        else:
            shutil.copyfile(source, folder / name)
    metrics = read_json(folder / "metrics.json")
    if forecast and forecast.summary.caveat:
        write_json(
            folder / "metrics.json", metrics | {"verdict": f"{metrics['verdict']} {forecast.summary.caveat}"}
        )
    scored = metrics["models"]
    notes += [_note_failure(name, cause, name in scored) for name, cause in failures.items()]
    record = {
        "created": timestamp(),
        "study": study.redacted().model_dump(mode="json"),
        "data": publication.data,
        "versions": installed_versions(),
        "reading": publication.profile.model_dump(exclude={"notes", "troubles"}),
        "notes": [note.model_dump() for note in notes],
        "plan": publication.plan,
        **sections,
        "failed": failures,
        "steps": steps,
    }
    write_json(folder / "run.json", record)


def draw_report(folder: Path, history: History | None) -> None:
    from nightcast.reports.page import write_report  # matplotlib is slow to load, and only a worker needs it

    write_report(folder, history.path if history else None)


def record_publishing_time(folder: Path, seconds: float) -> None:
    record = read_json(folder / "run.json")
    record["steps"][-1]["seconds"] = round(seconds, 3)
    write_json(folder / "run.json", record)


def _note_failure(name: str, cause: str, was_scored: bool) -> Note:
    outcome = (
        "could not learn from the newest rows, so an earlier fit stands"
        if was_scored
        else "failed and is left out"
    )
    return Note(kind="warning", text=f'Model "{name}" {outcome}: {cause.rstrip(".")}.')
