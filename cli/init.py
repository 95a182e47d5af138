"""`nightcast init`: write a commented study file for a data file."""

import json
import os
import re
import tempfile
from pathlib import Path
from typing import Any

import pandas as pd

from nightcast.cli.inspect import examine
from nightcast.cli.output import say, short_path, show_json, show_notes
from nightcast.reading.tables.names import own_names
from nightcast.schemas.data import FILE_KEYS, DataSpec
from nightcast.schemas.errors import InputError
from nightcast.schemas.layout import Layout
from nightcast.store.sources import redacted
from nightcast.tasks.ingest import load_table

MOST_SUGGESTIONS = 6
SAMPLE_ROWS = 50_000
KNOWN_AHEAD = re.compile(r"(?i)holiday|promo|event|weekend|open(ed)?_?day|forecast|planned|schedul")
LEFT_OUT = "The URL is written without its credentials and query string. Add them if the server needs them."
MEANINGS = {
    "path": "a file, a list, a glob or a URL",
    "target": "what to forecast",
    "series": "the columns that tell series apart",
    "past": "inputs known only up to the forecast's origin",
    "known": "inputs known for the forecast period too",
    "static": "inputs that are constant within a series",
}
OFTEN_WANTED = {
    "future": "future: weather.csv  # forecasts of inputs; list those under `known`, not `past`",
    "timezone": "timezone: Europe/Berlin  # where the times are local, so that clock changes are expected",
}
TEMPLATE = """\
# A Nightcast study. Only data.path and data.target are required; the rest is inferred.
# Run it with: nightcast run {file}
data:
{data}

# The calendar is {calendar}.
horizon: {horizon}  # how far to forecast: steps, or a duration such as 36h
# lookback: {lookback}  # how many past steps a model sees
# split:
#   validation: 0.1  # a first timestamp, a count of steps, or a fraction
#   test: 0.1
# holidays: US  # a country or region, whose public holidays become inputs
# metric: mase  # what selection minimises: mase, mae, rmse or smape
# models: auto  # or a list such as [ridge, lstm, gru]
"""


def init_command(data: DataSpec, horizon: str | int | None, folder: Path, as_json: bool) -> Path:
    stem = Path(redacted(data).path[0]).name.partition(".")[0]
    name = re.sub(r"[^\w-]+", "-", f"{stem}-{data.target[0]}".lower()).strip("-_")[:70] or "study"
    path = folder / f"{name}.yaml"
    if path.exists():
        raise InputError(f"{path} exists already. Edit it, or rename it and run this again.")
    with tempfile.TemporaryDirectory(prefix="nightcast-") as scratch:
        found = examine(data, Path(scratch))
        if found.error or found.layout is None:
            raise found.error or InputError("The data could not be read.")
        layout = found.layout
        sample = load_table(found.table, "data").slice(0, SAMPLE_ROWS).to_pandas()

    settings = redacted(data).model_dump(mode="json", exclude_defaults=True)
    for key in FILE_KEYS:
        if key in settings:
            settings[key] = [_relative(entry, folder) for entry in settings[key]]
    lines = [_line(key, value) for key, value in settings.items()]
    if redacted(data) != data:
        lines.insert(0, f"  # {LEFT_OUT}")
        say(LEFT_OUT, error=True)
    suggested = {
        role: names for role, names in _suggest(sample, data, layout).items() if role not in settings
    }
    if (time := layout.tables["data"].time) and time.columns and not data.time and not data.wide:
        lines.append(_line("time", list(time.columns.values()), "# ") + "  # as inferred")
    if suggested:
        lines.append("  # No column is an input unless it is listed. These may help:")
        lines += [_line(role, names, "# ") for role, names in suggested.items()]
    lines += [f"  # {line}" for key, line in OFTEN_WANTED.items() if key not in settings]
    season = next(iter(layout.calendar.seasons), 1)
    text = TEMPLATE.format(
        file=path.name,
        data="\n".join(lines),
        calendar=layout.calendar.describe(),
        horizon=_as_yaml(horizon or season),
        lookback=max(24, 4 * season),
    )
    with path.open("x", encoding="utf-8") as file:
        file.write(text)

    if as_json:
        show_json({"study": str(path), "suggested": suggested})
    else:
        show_notes(note.model_dump() for note in found.reading.notes)
        say(f"\nWrote {short_path(path)}. Next: nightcast run {short_path(path)}")
    return path


def _suggest(rows: pd.DataFrame, data: DataSpec, layout: Layout) -> dict[str, list[str]]:
    """The spare columns by likely role; for `past`, those that move most with the target come first."""
    time = layout.tables["data"].time
    taken = {*data.roles, *layout.series, *(time.columns.values() if time else ())}
    groups = rows.groupby(list(layout.series) or (lambda _: 0))
    changes = groups[data.target[0]].diff() if rows[data.target[0]].dtype.kind in "if" else None
    roles: dict[str, dict[str, float]] = {"past": {}, "known": {}, "static": {}}
    for name in own_names(rows):
        column, kinds = rows[name], rows[name].nunique()
        if name in taken or kinds < 2 or column.isna().mean() > data.max_missing or column.dtype.kind == "M":
            continue
        is_number = column.dtype.kind in "if"
        if layout.series and groups[name].nunique().max() == 1:
            roles["static"][name] = 0
        elif KNOWN_AHEAD.search(name) and (is_number or kinds <= 50):
            roles["known"][name] = 0
        elif is_number and (own := groups[name].diff()).nunique() > 1:
            roles["past"][name] = 0 if changes is None or changes.nunique() < 2 else abs(own.corr(changes))
        elif not is_number and kinds <= 50:
            roles["past"][name] = 0
    return {
        role: list(pd.Series(scores).sort_values(ascending=False, kind="stable").index[:MOST_SUGGESTIONS])
        for role, scores in roles.items()
        if scores
    }


def _relative(entry: str, folder: Path) -> str:
    """A path near the study file is written relative to it, so that the two can move together."""
    if "://" in entry:
        return entry
    relative = Path(os.path.relpath(entry, folder))
    return entry if relative.parts[:2] == ("..", "..") else relative.as_posix()


def _line(key: str, value: Any, prefix: str = "") -> str:
    is_single = isinstance(value, list) and len(value) == 1 and key in ("path", "target", "time")
    meaning = f"  # {MEANINGS[key]}" if key in MEANINGS else ""
    return f"  {prefix}{key}: {_as_yaml(value[0] if is_single else value)}{meaning}"


def _as_yaml(value: Any) -> str:
    # JSON is YAML, and its quotes keep any name text.
    return json.dumps(value, ensure_ascii=False)
