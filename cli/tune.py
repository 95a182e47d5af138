"""`nightcast tune`."""

from argparse import Namespace
from pathlib import Path

from ruamel.yaml import YAML

from nightcast.cli.options import studies_of
from nightcast.cli.output import say, show_json, show_table
from nightcast.cli.progress import showing_progress
from nightcast.flows.launch import launch_tune
from nightcast.reports.numbers import number
from nightcast.runtime.session import Session
from nightcast.schemas.errors import InputError
from nightcast.schemas.urls import LEFT_OUT
from nightcast.store.files import atomic_write

HEADER = "# Written by `nightcast tune`, which will replace it. Remove this line to keep your own edits.\n"


def tune(options: Namespace) -> None:
    (study,) = studies_of(options)
    out = Path(options.out or f"{study.name}-tuned.yaml")
    if out.exists() and (out.is_dir() or not out.read_bytes().startswith(HEADER.encode())):
        raise InputError(f"{out} exists, and `tune` did not write it. Name another file with --out.")
    with showing_progress() as listener:
        session = Session([study], options.artifacts, options.workers, options.refresh, listener)
        with session.open():
            tuned = launch_tune(session, study, options.budget, options.trials)

    with atomic_write(out) as draft, draft.open("w", encoding="utf-8") as file:
        file.write(HEADER)
        YAML().dump(tuned.study.redacted().model_dump(mode="json", exclude_defaults=True), file)
    if study.redacted() != study:
        say(LEFT_OUT, error=True)
    results = {
        name: {"trials": len(search.trials), "before": search.trials[0][1], "after": search.best[1]}
        for name, search in tuned.searches.items()
    }
    if options.json:
        show_json({"study": out, "metric": study.metric, "models": results})
        return
    rows = [
        [name, str(result["trials"]), _score(result["before"]), _score(result["after"])]
        for name, result in results.items()
    ]
    show_table(["model", "trials", f"validation {study.metric.upper()}", "tuned"], rows)
    say(f"The best of many trials flatters itself. For an honest score: nightcast run {out}")


def _score(value: float | None) -> str:
    return "failed" if value is None else number(value)
