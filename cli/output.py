"""Text for the terminal. Results go to standard output; progress and errors to standard error."""

import csv
import io
import itertools
import json
import os
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from nightcast.reports.numbers import number
from nightcast.store.files import DISK_FULL
from nightcast.store.results import RunResult, leaderboard

FORECAST_ROWS = 8
HEADINGS = {
    "mase": "MASE",
    "rmse": "RMSE",
    "mae": "MAE",
    "smape": "sMAPE",
    "skill": "vs naive",
    "coverage_80": "80% cover",
    "f1": "F1",
    "log_loss": "log loss",
    "fit_seconds": "fit s",
}
FORMATS = {"skill": "+.1%", "coverage_80": ".0%", "accuracy": ".1%", "params": ",", "fit_seconds": ".1f"}


def say(text: str = "", error: bool = False) -> None:
    print(_printable(text), file=sys.stderr if error else sys.stdout, flush=True)


def _printable(text: str) -> str:
    """A cell of a user's file must not be able to drive their terminal."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", " ", text)


def show_json(value: Any) -> None:
    print(json.dumps(value, indent=1, default=str))


def show_error(error: Exception, as_json: bool) -> int:
    """Print an error and return its exit status."""
    status = getattr(error, "exit_status", 1)
    message = str(error)
    if isinstance(error, OSError) and error.errno in DISK_FULL and error.filename:
        message = (
            f"{error.filename} cannot be written: {error.strerror}. Free some space there, and run again."
        )
    say(f"Error: {message}", error=True)
    if as_json:
        show_json({"error": message, "exit_status": status})
    return status


def show_notes(notes: Iterable[Mapping[str, str]], error: bool = False) -> None:
    for note in notes:
        say(f"  {note['kind'] + ':':9} {note['text']}", error)


def show_table(headings: Sequence[str], rows: Sequence[Sequence[str]], left: int = 1) -> None:
    """Columns that never wrap, the first `left` of them flush left."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    def as_cell(text: str) -> Text:
        # A `Text` is never taken for markup or an emoji's name.
        return Text(" ".join(_printable(text).splitlines()))

    table = Table(box=None, pad_edge=False)
    for position, heading in enumerate(headings):
        table.add_column(as_cell(heading), justify="left" if position < left else "right", no_wrap=True)
    for row in rows:
        table.add_row(*map(as_cell, row))
    # Rich cuts cells to fit its console, so this one is wider than any table.
    drawn = io.StringIO()
    Console(
        file=drawn, width=sys.maxsize, color_system=None, force_terminal=False, force_jupyter=False
    ).print(table)
    for line in drawn.getvalue().splitlines():
        say(f"  {line}".rstrip())


def show_run(result: RunResult) -> None:
    steps = result.record["steps"]
    ran = sum(step["status"] != "cached" for step in steps)
    say(f"\n{result.record['study']['name']}: {ran} steps ran, {len(steps) - ran} were cached")
    show_notes(result.record["notes"])
    say(f"\n{result.verdict}\n")
    show_leaderboard(result.metrics)
    if (result.folder / "forecast.csv").exists():
        say()
        show_forecast(result.folder / "forecast.csv")
        say(f"\nForecast: {short_path(result.latest / 'forecast.csv')}")
    say(f"Report:   {short_path(result.latest / 'report.html')}")


def show_leaderboard(metrics: dict[str, Any]) -> None:
    rows = leaderboard(metrics)
    measures = [key for key in rows[0] if key not in ("model", "selected")]
    keys = [key for key in measures if any(row[key] is not None for row in rows)]
    table = [
        [("* " if row["selected"] else "  ") + row["model"], *(_cell(key, row[key]) for key in keys)]
        for row in rows
    ]
    show_table(["  model", *(HEADINGS.get(key, key) for key in keys)], table)
    say(f"  * selected. {metrics['reason']} Other scores are on the test rows.")


def show_forecast(path: Path) -> None:
    with path.open(encoding="utf-8", newline="") as file:
        reader = csv.DictReader(file)
        rows = list(itertools.islice(reader, FORECAST_ROWS))
        more = sum(1 for _ in reader)
    text = [key for key in ("series", "target", "time") if any(row[key] for row in rows)]
    figures = [
        key for key in ("forecast", "lo_80", "hi_80", "lo_95", "hi_95") if any(row[key] for row in rows)
    ]
    table = [
        [row[key] for key in text] + [row[key] and number(float(row[key])) for key in figures] for row in rows
    ]
    show_table(text + figures, table, left=len(text))
    if more:
        say(f"  and {more:,} more rows")


def _cell(key: str, value: float | None) -> str:
    if value is None:
        return ""
    return format(value, FORMATS[key]) if key in FORMATS else number(value)


def short_path(path: Path) -> str:
    return os.path.relpath(path) if path.is_relative_to(Path.cwd()) else str(path)
