"""The Python interface. A study is a YAML file, a mapping of the same settings, a `Study`, or a data file."""

from pathlib import Path
from typing import TYPE_CHECKING

from nightcast.flows.launch import launch_run, launch_tune
from nightcast.flows.launch_night import launch_retrain
from nightcast.runtime.session import Session, study_folder
from nightcast.schemas import loading
from nightcast.schemas.loading import Overrides, StudySource
from nightcast.schemas.study import Study
from nightcast.store.registry import NightResult
from nightcast.store.results import RunResult

if TYPE_CHECKING:
    import pandas as pd

Folder = str | Path | None


def load_study(source: StudySource, overrides: Overrides = (), data_dir: Folder = None) -> Study:
    """The study, with its paths made absolute. Raises `InputError` if any setting is wrong."""
    from nightcast.models.kinds import check_models

    study = loading.load_study(source, overrides, data_dir)
    check_models(study)
    return study


def run(
    study: StudySource,
    *,
    overrides: Overrides = (),
    artifacts: Folder = None,
    data_dir: Folder = None,
    workers: int | None = None,
    refresh: bool = False,
) -> RunResult:
    """Run the whole pipeline and publish `<artifacts>/<name>/latest`. Raises `InputError` on bad input."""
    loaded = loading.load_study(study, overrides, data_dir)
    with Session([loaded], artifacts, workers, refresh).open() as session:
        return launch_run(session, loaded)


def retrain(
    study: StudySource,
    *,
    overrides: Overrides = (),
    artifacts: Folder = None,
    data_dir: Folder = None,
    workers: int | None = None,
    refresh: bool = False,
    accept: bool = False,
) -> NightResult:
    """Do one night's work and publish `<artifacts>/<name>/live`.

    Raises `InputError` on bad data, which `accept` lets through, and on a silent feed. If training fails, the
    champion's forecast is published, and then `NightcastError` is raised.
    """
    loaded = loading.load_study(study, overrides, data_dir)
    with Session([loaded], artifacts, workers, refresh).open() as session:
        return launch_retrain(session, loaded, accept)


def predict(
    study: StudySource,
    data: str | Path | None = None,
    *,
    overrides: Overrides = (),
    artifacts: Folder = None,
    data_dir: Folder = None,
) -> "pd.DataFrame":
    """Forecast past the end of `data`, or of the study's own, with the live model, else the latest run's."""
    from nightcast.flows import predict as flow

    loaded = loading.load_study(study, overrides, data_dir)
    return flow.predict(loaded, study_folder(loaded, artifacts), data).table


def tune(
    study: StudySource,
    *,
    seconds: float = 300,
    trials: int = 50,
    overrides: Overrides = (),
    artifacts: Folder = None,
    data_dir: Folder = None,
    workers: int | None = None,
) -> Study:
    """The study with the settings that did best on its validation period, ready for `run`."""
    loaded = loading.load_study(study, overrides, data_dir)
    with Session([loaded], artifacts, workers).open() as session:
        return launch_tune(session, loaded, seconds, trials).study
