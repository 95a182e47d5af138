"""The Python interface. A study is a YAML file, a mapping of the same settings, a `Study`, or a data file."""

from pathlib import Path
from typing import TYPE_CHECKING

from nightcast.flows.nights import retrain_study
from nightcast.flows.publishing import run_study
from nightcast.runtime.session import Session, study_folder
from nightcast.schemas.loading import Overrides, StudySource, load_study
from nightcast.schemas.study import Study
from nightcast.store.registry import NightResult
from nightcast.store.results import RunResult
from nightcast.store.sources import gather_sources

if TYPE_CHECKING:
    import pandas as pd

    from nightcast.flows.tune import Tuned
    from nightcast.runtime.work import Work

Folder = str | Path | None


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
    loaded = load_study(study, overrides, data_dir)
    with Session([loaded], artifacts, workers, refresh).open() as session:
        return run_study(session, loaded)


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
    loaded = load_study(study, overrides, data_dir)
    with Session([loaded], artifacts, workers, refresh).open() as session:
        return retrain_study(session, loaded, accept)


def predict(
    study: StudySource,
    data: str | Path | None = None,
    *,
    overrides: Overrides = (),
    artifacts: Folder = None,
    data_dir: Folder = None,
) -> "pd.DataFrame":
    """Forecast past the end of `data`, or of the study's own, with the live model, else the latest run's."""
    from nightcast.flows.predict import predict_study

    loaded = load_study(study, overrides, data_dir)
    return predict_study(loaded, study_folder(loaded, artifacts), data).table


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
    loaded = load_study(study, overrides, data_dir)
    return tune_in(Session([loaded], artifacts, workers), loaded, seconds, trials).study


def tune_in(session: Session, study: Study, seconds: float, trials: int) -> "Tuned":
    def flow(work: "Work") -> "Tuned":
        from nightcast.flows.tune import tune_study

        return tune_study(work, study, sources, seconds, max(trials, 1))

    with session.open():
        sources = gather_sources(study.data, session.cache.downloads)
        return session.flow("nightcast-tune", study, flow)
