"""The `nightcast` command: its arguments and exit status. Each command imports what it needs when it runs."""

import argparse
import importlib
import io
import os
import sys
from collections.abc import Sequence
from typing import Any

from nightcast.runtime.garbage import collect_seldom
from nightcast.schemas.errors import NightcastError

OPTIONS: dict[str, dict[str, Any]] = {
    "--target": {"metavar": "COL", "action": "append", "help": "the column to predict (repeatable)"},
    "--series": {
        "metavar": "COL",
        "action": "append",
        "help": "a column that tells series apart (repeatable)",
    },
    "--horizon": {"metavar": "N", "help": "how far to forecast: steps, a duration such as 36h, or tomorrow"},
    "--as-of": {"metavar": "TIME", "help": "the issue time, in place of the clock; later rows are not used"},
    "--set": {
        "metavar": "KEY=VALUE",
        "action": "append",
        "default": [],
        "help": "override a setting (repeatable)",
    },
    "--data-dir": {
        "metavar": "DIR",
        "help": "where relative data paths start (default: the study file's folder)",
    },
    "--artifacts": {"metavar": "DIR", "help": "where results and the cache go (default: ./artifacts)"},
    "--workers": {"metavar": "N", "type": int, "help": "processes that train (default: one for each core)"},
    "--refresh": {"action": "store_true", "help": "run every step again, whatever is cached"},
    "--data": {"metavar": "FILE", "help": "recent rows to forecast from, in place of the study's data"},
    "--out": {"metavar": "FILE", "help": "the file to write"},
    "--panel": {"metavar": "FILE", "help": "write the rows after merging and resampling, as parquet"},
    "--accept": {"action": "store_true", "help": "take a change in the data or the study as real"},
    "--to": {"metavar": "VERSION", "help": "the champion to go back to (default: the one before)"},
    "--keep": {"metavar": "N", "type": int, "help": "earlier champions to keep (default: nightly.keep)"},
    "--port": {"metavar": "N", "type": int, "default": 4200, "help": "the server's port (default: 4200)"},
    "--budget": {
        "metavar": "SECONDS",
        "type": float,
        "default": 300,
        "help": "start no trial after this (default: 300)",
    },
    "--trials": {
        "metavar": "N",
        "type": int,
        "default": 50,
        "help": "the most trials for a model (default: 50)",
    },
    "--json": {"action": "store_true", "help": "print only JSON on standard output"},
}
STUDY = ["--target", "--series", "--horizon", "--as-of", "--set", "--data-dir"]
TRAINING = ["--artifacts", "--workers", "--refresh"]

# name: (the function in cli/ that runs it, how many files it takes, its options, its help)
COMMANDS: dict[str, tuple[str, int | str, list[str], str]] = {
    "demo": ("demo.demo", 0, ["--set", *TRAINING], "write a sample CSV and study file, and run them"),
    "inspect": (
        "reading.inspect",
        1,
        [*STUDY, "--artifacts", "--out", "--panel"],
        "say how a file is read and what is wrong with it",
    ),
    "init": (
        "reading.init",
        1,
        [*STUDY, "--artifacts"],
        "write a commented study file and a prefect.yaml for a data file",
    ),
    "run": ("run.run", "+", [*STUDY, *TRAINING], "read, train, backtest and publish a forecast"),
    "tune": (
        "tune.tune",
        1,
        [*STUDY, *TRAINING, "--budget", "--trials", "--out"],
        "search settings on the validation period, and write the best as a study file",
    ),
    "predict": (
        "predict.predict",
        1,
        [*STUDY, "--artifacts", "--data", "--out"],
        "forecast with the live model, else the latest run's",
    ),
    "retrain": (
        "retrain.retrain",
        1,
        [*STUDY, *TRAINING, "--accept"],
        "do one night's work, and publish live/",
    ),
    "history": (
        "registry.history",
        1,
        [*STUDY, "--artifacts"],
        "list the model versions and what befell them",
    ),
    "rollback": ("registry.rollback", 1, [*STUDY, "--artifacts", "--to"], "put an earlier champion back"),
    "prune": ("registry.prune", 1, [*STUDY, "--artifacts", "--keep"], "remove the versions no longer needed"),
    "serve": ("serve.serve", 0, ["--port"], "start Prefect's server and a worker, and deploy prefect.yaml"),
}


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="nightcast",
        description="Turn a raw CSV into a validated, backtested forecast, and retrain it every night.",
        epilog="Start with: nightcast run sales.csv --target Sales --horizon 14",
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, (function, files, options, summary) in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        if files:
            command.add_argument(
                "files", nargs=files, metavar="FILE", help="a study file (.yaml) or a data file"
            )
        for option in [*options, "--json"]:
            command.add_argument(option, **OPTIONS[option])
        command.set_defaults(function=function)
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Users' names may have letters that the terminal's encoding lacks.
        sys.stdout.reconfigure(errors="backslashreplace")
    options = build_parser().parse_args(arguments)
    module, _, function = options.function.partition(".")
    collect_seldom()
    try:
        return getattr(importlib.import_module(f"nightcast.cli.{module}"), function)(options) or 0
    except KeyboardInterrupt:
        print("Stopped. Finished steps are cached, and nothing published has changed.", file=sys.stderr)
        return 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except (NightcastError, OSError) as error:
        from nightcast.cli.output import show_error

        return show_error(error, options.json)
