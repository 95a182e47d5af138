"""The flows that prefect.yaml deploys.

Parameters are flat, since overriding one field of a nested parameter resets the others. A worker runs flows
in a folder that it then deletes, so relative paths start from `project`.
"""

from pathlib import Path
from typing import Any

from prefect import flow, get_run_logger

from nightcast.flows import api
from nightcast.flows.predict import predict_to_file
from nightcast.runtime.session import study_folder
from nightcast.schemas.loading import load_study
from nightcast.schemas.urls import rooted


def locate() -> dict[str, str]:
    """A build step of prefect.yaml: the folder that `prefect deploy` runs in."""
    return {"folder": str(Path.cwd())}


@flow(name="nightcast-run", persist_result=False)
def run(
    study: str,
    project: str = ".",
    artifacts: str = "artifacts",
    data_dir: str | None = None,
    overrides: list[str] | None = None,
    workers: int | None = None,
    refresh: bool = False,
) -> None:
    """Read, train, backtest and publish `latest/`."""
    where = _where(project, artifacts, data_dir, overrides)
    result = api.run(_within(project, study), **where, workers=workers, refresh=refresh)
    get_run_logger().info("%s Published in %s", result.verdict, result.latest)


@flow(name="nightcast-retrain", persist_result=False)
def retrain(
    study: str,
    project: str = ".",
    artifacts: str = "artifacts",
    data_dir: str | None = None,
    overrides: list[str] | None = None,
    workers: int | None = None,
    refresh: bool = False,
    accept: bool = False,
) -> None:
    """One night's work: check the data, score past forecasts, train a challenger and publish `live/`."""
    where = _where(project, artifacts, data_dir, overrides)
    result = api.retrain(_within(project, study), **where, workers=workers, refresh=refresh, accept=accept)
    get_run_logger().info("%s", result.summary)


@flow(name="nightcast-predict", persist_result=False)
def predict(
    study: str,
    project: str = ".",
    artifacts: str = "artifacts",
    data_dir: str | None = None,
    overrides: list[str] | None = None,
    data: str | None = None,
    out: str | None = None,
) -> None:
    """Forecast with the live model, into `out` or the study's `prediction.csv`."""
    where, file = _where(project, artifacts, data_dir, overrides), _within(project, study)
    loaded = load_study(file, where["overrides"], where["data_dir"])
    folder = study_folder(loaded, where["artifacts"])
    target = Path(_within(project, out)) if out else folder.root / "prediction.csv"
    predict_to_file(loaded, folder, data and _within(project, data), target, [file])
    get_run_logger().info("Wrote %s", target)


def _where(project: str, artifacts: str, data_dir: str | None, overrides: list[str] | None) -> dict[str, Any]:
    return {
        "artifacts": _within(project, artifacts),
        "data_dir": data_dir and _within(project, data_dir),
        "overrides": overrides or (),
    }


def _within(project: str, path: str) -> str:
    return rooted(path, Path(project).expanduser().absolute())
