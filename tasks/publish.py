"""Lay out a run's files in a folder."""

import shutil
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from nightcast.schemas.reading import DataProfile, Note
from nightcast.schemas.registry import timestamp
from nightcast.schemas.study import Study
from nightcast.store.code import installed_versions
from nightcast.store.files import write_json
from nightcast.store.refs import Ref
from nightcast.store.sources import Sources, redacted


@dataclass(frozen=True)
class Publication:
    """What a flow has to publish."""

    files: dict[str, Path]  # cached files and folders, by their place in the run's folder
    reading: DataProfile
    history: Ref | None = None  # the rows, for the report's plots
    notes: list[Note] = field(default_factory=list)
    facts: dict[str, Any] = field(default_factory=dict)  # further sections of run.json


def publish(
    folder: Path,
    publication: Publication,
    study: Study,
    sources: Sources,
    steps: list[dict[str, Any]],
    failures: dict[str, str],
) -> None:
    """Copy the results and write run.json. The report is drawn from what this leaves in the folder."""
    for name, source in publication.files.items():
        if source.is_dir():
            shutil.copytree(source, folder / name, dirs_exist_ok=True)
        else:
            shutil.copyfile(source, folder / name)
    notes = publication.reading.notes + publication.notes
    notes += [
        Note(kind="warning", text=f'Model "{name}" failed and is left out: {why}.')
        for name, why in failures.items()
    ]
    record = {
        "created": timestamp(),
        "study": study.model_copy(update={"data": redacted(study.data)}).model_dump(mode="json"),
        "data": sources.hashes,
        "versions": installed_versions(),
        "reading": publication.reading.model_dump(exclude={"notes"}),
        "notes": [note.model_dump() for note in notes],
        **publication.facts,
        "failed": failures,
        "steps": steps,
    }
    write_json(folder / "run.json", record)
