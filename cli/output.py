"""Text for the terminal. Results go to standard output; progress and errors to standard error."""

import csv
import itertools
import json
import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rich.cells import cell_len

from nightcast.store.results import RunResult, leaderboard

FORECAST_ROWS = 8
HEADINGS = {"fit_seconds": "fit s", "coverage_80": "80% cover", "mase": "MASE", "rmse": "RMSE", "mae": "MAE"}
HEADINGS |= {"smape": "sMAPE", "log_loss": "log loss", "f1": "F1", "skill": "vs naive"}
SHAPES = {"skill": "+.1%", "coverage_80": ".0%", "accuracy": ".1%", "params": ",", "fit_seconds": ".1f"}


def say(text: str = "", error: bool = False) -> None:
    # A cell of a user's file must not be able to drive their terminal.
    print(
        re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", " ", text),
        file=sys.stderr if error else sys.stdout,
        flush=True,
    )


@contextmanager
def without_library_noise() -> Iterator[None]:
    """On some processors TensorFlow's native code writes to standard error as it loads, at any log level."""
    kept = os.dup(2)
    try:
        if not os.environ.get("NIGHTCAST_DEBUG"):
            with Path(os.devnull).open("wb") as nowhere:
                os.dup2(nowhere.fileno(), 2)
        yield
    finally:
        os.dup2(kept, 2)
        os.close(kept)


def show_json(value: Any) -> None:
    print(json.dumps(value, indent=1, default=str))


def show_error(error: Exception, as_json: bool) -> int:
    """Print an error and return its exit status."""
    status = getattr(error, "exit_status", 1)
    say(f"Error: {error}", error=True)
    if as_json:
        show_json({"error": str(error), "exit_status": status})
    return status


def show_notes(notes: Iterable[Mapping[str, str]], error: bool = False) -> None:
    for note in notes:
        say(f"  {note['kind'] + ':':9} {note['text']}", error)


def show_table(headings: Sequence[str], rows: Sequence[Sequence[str]], left: int = 1) -> None:
    """Columns that never wrap, the first `left` of them flush left."""
    widths = [max(map(cell_len, column)) for column in zip(headings, *rows, strict=True)]
    for row in (headings, *rows):
        gaps = [" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)]
        cells = [
            cell + gap if n < left else gap + cell
            for n, (cell, gap) in enumerate(zip(row, gaps, strict=True))
        ]
        say(("  " + "  ".join(cells)).rstrip())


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
    keys = [key for key in list(rows[0])[2:] if any(row[key] is not None for row in rows)]

    table = [
        [("* " if row["selected"] else "  ") + row["model"], *(_cell(key, row[key]) for key in keys)]
        for row in rows
    ]
    show_table(["  model", *(HEADINGS.get(key, key) for key in keys)], table)
    say(f"  * selected. {metrics['reason']} Other scores are on the test rows.")


def show_forecast(path: Path) -> None:
    with path.open(encoding="utf-8", newline="") as file:
        reader = csv.DictReader(file)
        rows, more = list(itertools.islice(reader, FORECAST_ROWS)), sum(1 for _ in reader)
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
    return format(value, SHAPES[key]) if key in SHAPES else number(value)


def number(value: float) -> str:
    """Not the report's format, whose typographic minus cannot be pasted into a program."""
    if abs(value) >= 1e4:
        return f"{value:,.0f}"
    return f"{value:.2f}" if abs(value) >= 10 else f"{value:#.4g}"


def short_path(path: Path) -> str:
    return os.path.relpath(path) if path.is_relative_to(Path.cwd()) else str(path)
