"""The Python interface. A study is a YAML file, a mapping of the same settings, a `Study`, or a data file."""

from pathlib import Path
from typing import TYPE_CHECKING

from nightcast.flows.publishing import run_study
from nightcast.flows.session import Session, artifacts_folder
from nightcast.schemas.loading import Overrides, StudySource, load_study
from nightcast.store.results import RunResult
from nightcast.store.runs import StudyFolder

if TYPE_CHECKING:
    import pandas as pd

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


def predict(
    study: StudySource,
    data: str | Path | None = None,
    *,
    overrides: Overrides = (),
    artifacts: Folder = None,
    data_dir: Folder = None,
) -> "pd.DataFrame":
    """Forecast past the last row of `data`, or of the study's own, with the live model, else the latest run's."""
    from nightcast.flows.predict import predict_study

    loaded = load_study(study, overrides, data_dir)
    return predict_study(loaded, StudyFolder(artifacts_folder(artifacts) / loaded.name), data).table
