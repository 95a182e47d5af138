"""The Python interface.

A study is a frame, a data file, a YAML file, a mapping of the same settings, or a `Study`. Any top-level or
data setting may be given as a keyword, and a frame may stand wherever a data file does.
"""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nightcast.flows.arguments import Frame, as_file, build_study, with_snapshots
from nightcast.flows.launch import launch_run, launch_tune
from nightcast.flows.launch_night import launch_retrain
from nightcast.flows.results import Night, Run
from nightcast.runtime.session import Session, as_subflow, study_folder
from nightcast.schemas.loading import Overrides, StudySource
from nightcast.schemas.study import Study

if TYPE_CHECKING:
    import pandas as pd

Folder = str | Path | None


def load_study(
    source: StudySource | Frame, overrides: Overrides = (), data_dir: Folder = None, **settings: Any
) -> Study:
    """The study, with its paths made absolute. Raises `InputError` if any setting is wrong."""
    from nightcast.models.kinds import check_models

    study = build_study(source, overrides, data_dir, settings)
    check_models(study)
    return study


def run(
    study: StudySource | Frame,
    *,
    overrides: Overrides = (),
    artifacts: Folder = None,
    data_dir: Folder = None,
    workers: int | None = None,
    refresh: bool = False,
    **settings: Any,
) -> Run:
    """Run the whole pipeline and publish `<artifacts>/<name>/latest`. Raises `InputError` on bad input.

    result = nightcast.run(frame, target="units", series="store", horizon=14)
    """
    loaded = build_study(study, overrides, data_dir, settings)
    with _session(loaded, artifacts, workers, refresh) as (session, on_disk):
        return Run(launch_run(session, on_disk).folder)


def retrain(
    study: StudySource | Frame,
    *,
    overrides: Overrides = (),
    artifacts: Folder = None,
    data_dir: Folder = None,
    workers: int | None = None,
    refresh: bool = False,
    accept: bool = False,
    **settings: Any,
) -> Night:
    """Do one night's work and publish `<artifacts>/<name>/live`.

    Raises `InputError` on bad data, which `accept` lets through, and on a silent feed. If training fails, the
    champion's forecast is published, and then `NightcastError` is raised.
    """
    loaded = build_study(study, overrides, data_dir, settings)
    with _session(loaded, artifacts, workers, refresh) as (session, on_disk):
        night = launch_retrain(session, on_disk, accept)
        return Night(night.folder, night.live, night.changed)


def predict(
    study: StudySource | Frame,
    data: str | Path | Frame | None = None,
    *,
    overrides: Overrides = (),
    artifacts: Folder = None,
    data_dir: Folder = None,
    **settings: Any,
) -> "pd.DataFrame":
    """Forecast past the end of `data`, or of the study's own, with the live model, else the latest run's."""
    from nightcast.flows import predict as flow

    loaded = build_study(study, overrides, data_dir, settings)
    folder = study_folder(loaded, artifacts)
    with tempfile.TemporaryDirectory(prefix="nightcast-") as snapshots:
        on_disk = with_snapshots(loaded, Path(snapshots))
        recent = None if data is None else as_file(data, loaded, Path(snapshots))
        return as_subflow("nightcast-predict", loaded, lambda: flow.predict(on_disk, folder, recent).table)


def tune(
    study: StudySource | Frame,
    *,
    seconds: float = 300,
    trials: int = 50,
    overrides: Overrides = (),
    artifacts: Folder = None,
    data_dir: Folder = None,
    workers: int | None = None,
    **settings: Any,
) -> Study:
    """The study with the settings that did best on its validation period, ready for `run`."""
    loaded = build_study(study, overrides, data_dir, settings)
    with _session(loaded, artifacts, workers) as (session, on_disk):
        tuned = launch_tune(session, on_disk, seconds, trials).study
    return loaded.model_copy(update={"models": tuned.models})


@contextmanager
def _session(
    study: Study, artifacts: Folder, workers: int | None, refresh: bool = False
) -> Iterator[tuple[Session, Study]]:
    """An open session, and the study with its frames in the cache, where they last as long as the session."""
    with Session([study], artifacts, workers, refresh, keeps_workers=True).open() as session:
        yield session, with_snapshots(study, session.cache.downloads)
