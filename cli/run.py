"""`nightcast run`."""

from argparse import Namespace
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from nightcast.cli.options import studies_of
from nightcast.cli.output import show_error, show_json, show_run
from nightcast.cli.progress import showing_progress
from nightcast.flows.launch import launch_run
from nightcast.runtime.session import Session
from nightcast.schemas.errors import InputError, NightcastError
from nightcast.schemas.study import Study
from nightcast.store.results import RunResult


def run(options: Namespace) -> int:
    return run_studies(studies_of(options), options)


def run_studies(studies: list[Study], options: Namespace) -> int:
    """Run the studies side by side. One that fails does not stop the others."""
    names = [study.name for study in studies]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise InputError(
            f'Two studies are named "{repeated[0]}", and would share a folder. Give each its own name.'
        )
    with showing_progress() as listener:
        session = Session(studies, options.artifacts, options.workers, options.refresh, listener)
        # The session closes first, which is what ends the threads on Ctrl-C.
        with ThreadPoolExecutor(len(studies)) as threads, session.open():
            futures = [threads.submit(launch_run, session, study) for study in studies]
            errors = [future.exception() for future in futures]

    status, summaries = 0, []
    for name, future, error in zip(names, futures, errors, strict=True):
        if isinstance(error, NightcastError | OSError):
            status = max(status, show_error(error, False))
            summaries.append({"name": name, "error": str(error)})
        elif options.json:
            summaries.append(_summary(future.result()))
        else:
            show_run(future.result())
    if options.json:
        show_json(summaries[0] if len(summaries) == 1 else summaries)
    return status


def _summary(result: RunResult) -> dict[str, Any]:
    files = {name.partition(".")[0]: result.latest / name for name in ("report.html", "forecast.csv")}
    places = {"folder": result.latest} | {name: path for name, path in files.items() if path.exists()}
    told = {key: result.record[key] for key in ("notes", "steps")}
    return {"name": result.record["study"]["name"], **places, **result.metrics, **told}
