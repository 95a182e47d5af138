"""`nightcast init`: write a commented study file for a data file."""

import json
import os
import re
from pathlib import Path
from typing import Any

import pandas as pd
from pandas.api.types import is_datetime64_any_dtype, is_numeric_dtype

from nightcast.cli.output import say, short_path, show_json, show_notes
from nightcast.flows.inspect import inspect
from nightcast.reading.tables.names import own_names
from nightcast.runtime.blocks import read_secret_block
from nightcast.runtime.inline import InlineRunner
from nightcast.schemas.data import FILE_KEYS, DataSpec
from nightcast.schemas.errors import InputError
from nightcast.schemas.layout import Layout
from nightcast.schemas.study import Study
from nightcast.schemas.urls import LEFT_OUT, without_secrets
from nightcast.store.sources import gather_sources
from nightcast.tasks.ingest import load_table

MOST_SUGGESTIONS = 6
MOST_CATEGORIES = 50
SAMPLE_ROWS = 50_000
KNOWN_AHEAD = re.compile(r"(?i)holiday|promo|event|weekend|open(ed)?_?day|forecast|planned|schedul")
MEANINGS = {
    "path": "a file, a list, a glob or a URL",
    "target": "what to forecast",
    "series": "the columns that tell series apart",
    "past": "inputs known only up to the forecast's origin",
    "known": "inputs known for the forecast period too",
    "static": "inputs that are constant within a series",
    "horizon": "how far to forecast: steps, or a duration such as 36h",
    "lookback": "how many past steps a model sees",
    "holidays": "a country or region, whose public holidays become inputs",
    "metric": "what selection minimises: mase, mae, rmse or smape",
}
OFTEN_WANTED = {
    "future": "future: weather.csv  # forecasts of inputs; list those under `known`, not `past`",
    "timezone": "timezone: Europe/Berlin  # where the times are local, so that clock changes are expected",
}
HEAD = """\
# A Nightcast study. Only data.path and data.target are required; the rest is inferred.
# Run it with: nightcast run {file}
data:"""
SPLIT_EXAMPLE = """\
# split:
#   validation: 0.1  # a first timestamp, a count of steps, or a fraction
#   test: 0.1"""


def init_command(study: Study, is_named: bool, folder: Path, as_json: bool) -> tuple[Path, str | None]:
    """Write every setting that `study` was given. Unless it `is_named`, it takes its name from the file.

    Gives the file, and the data's time zone if it has one.
    """
    data = study.data
    path = folder / f"{_file_stem(data)}.yaml"
    if path.exists():
        raise InputError(f"{path} exists already. Edit it, or rename it and run this again.")
    with InlineRunner.temporary() as steps:
        found = inspect(
            steps,
            gather_sources(data, steps.folder / "downloads", read_block=read_secret_block),
            data,
            study.task,
        )
        if found.error:
            raise found.error
        layout = found.panel.layout if found.panel else None
        sample = load_table(found.table, "data").slice(0, SAMPLE_ROWS).to_pandas()

    settings = study.redacted().model_dump(mode="json", exclude_unset=True, exclude={"data"})
    if not is_named:
        del settings["name"]
    lines = [HEAD.format(file=path.name), *_data_lines(data, folder)]
    suggested: dict[str, list[str]] = {}
    if layout:
        suggested = _suggest(sample, data, layout)
        lines += [
            *_data_hints(data, layout, suggested),
            "",
            *_forecast_lines(settings, layout),
        ]
    else:
        lines += ["", *(_setting(key, value) for key, value in settings.items())]
    with path.open("x", encoding="utf-8") as file:
        file.write("\n".join(lines) + "\n")

    if study.redacted() != study:
        say(LEFT_OUT, error=True)
    if as_json:
        show_json({"study": str(path), "suggested": suggested})
    else:
        show_notes(note.model_dump() for note in found.profile.notes)
        say(f"\nWrote {short_path(path)}. Next: nightcast run {short_path(path)}")
    return path, data.timezone or (layout.calendar.timezone if layout else None)


def _file_stem(data: DataSpec) -> str:
    source = Path(without_secrets(data.path[0])).name.partition(".")[0]
    return re.sub(r"[^\w-]+", "-", f"{source}-{data.target[0]}".lower()).strip("-_")[:70] or "study"


def _data_lines(data: DataSpec, folder: Path) -> list[str]:
    settings = data.redacted().model_dump(mode="json", exclude_defaults=True)
    for key in FILE_KEYS:
        if key in settings:
            settings[key] = [_relative(entry, folder) for entry in settings[key]]
    remarks = [f"  # {LEFT_OUT}"] if data.redacted() != data else []
    return remarks + [f"  {_setting(key, value)}" for key, value in settings.items()]


def _data_hints(data: DataSpec, layout: Layout, suggested: dict[str, list[str]]) -> list[str]:
    """Settings of `data` that the user may want, commented out."""
    hints = []
    time = layout.tables["data"].time
    if time and time.columns and not data.time and not data.wide:
        hints.append(f"{_setting('time', list(time.columns.values()))}  # as inferred")
    if suggested:
        hints.append("No column is an input unless it is listed. These may help:")
        hints += [_setting(role, names) for role, names in suggested.items()]
    hints += [hint for key, hint in OFTEN_WANTED.items() if not getattr(data, key)]
    return [f"  # {hint}" for hint in hints]


def _forecast_lines(settings: dict[str, Any], layout: Layout) -> list[str]:
    """The given settings and a horizon, then examples of other common ones, commented out."""
    season = next(iter(layout.calendar.seasons), 1)
    settings = {"horizon": season} | settings
    examples = {
        "lookback": f"# {_setting('lookback', max(24, 4 * season))}",
        "split": SPLIT_EXAMPLE,
        "holidays": f"# {_setting('holidays', 'US')}",
        "metric": f"# {_setting('metric', 'mase')}",
        "models": "# models: auto  # or a list such as [ridge, lstm, gru]",
    }
    return [
        f"# The calendar is {layout.calendar.describe()}.",
        *(_setting(key, value) for key, value in settings.items()),
        *(example for key, example in examples.items() if key not in settings),
    ]


def _suggest(rows: pd.DataFrame, data: DataSpec, layout: Layout) -> dict[str, list[str]]:
    """The spare columns by likely role; for `past`, those that move most with the target come first."""
    time = layout.tables["data"].time
    taken = {*data.roles, *layout.series, *(time.columns.values() if time else ())}
    by_series = rows.groupby(list(layout.series) or (lambda _: 0))
    target = data.target[0]
    target_changes = by_series[target].diff() if target in rows.select_dtypes("number") else pd.Series()

    scores: dict[str, dict[str, float]] = {"past": {}, "known": {}, "static": {}}
    for name in own_names(rows):
        column = rows[name]
        distinct = column.nunique()
        is_sparse = column.isna().mean() > data.max_missing
        if name in taken or distinct < 2 or is_sparse or is_datetime64_any_dtype(column):
            continue
        is_number = is_numeric_dtype(column)
        is_category = not is_number and distinct <= MOST_CATEGORIES
        if layout.series and by_series[name].nunique().max() == 1:
            scores["static"][name] = 0
        elif KNOWN_AHEAD.search(name) and (is_number or is_category):
            scores["known"][name] = 0
        elif is_category:
            scores["past"][name] = 0
        elif is_number:
            changes = by_series[name].diff()
            # A column whose steps are all equal is a row number.
            if changes.nunique() > 1:
                scores["past"][name] = (
                    abs(changes.corr(target_changes)) if target_changes.nunique() > 1 else 0
                )
    return {
        role: list(pd.Series(by_name).sort_values(ascending=False, kind="stable").index[:MOST_SUGGESTIONS])
        for role, by_name in scores.items()
        if by_name and not getattr(data, role)
    }


def _relative(entry: str, folder: Path) -> str:
    """A path near the study file is written relative to it, so that the two can move together."""
    if "://" in entry:
        return entry
    relative = Path(os.path.relpath(entry, folder))
    return entry if relative.parts[:2] == ("..", "..") else relative.as_posix()


def _setting(key: str, value: Any) -> str:
    if key in ("path", "target", "time") and len(value) == 1:
        value = value[0]
    # JSON is YAML, and its quotes keep any name text.
    line = f"{key}: {json.dumps(value, ensure_ascii=False)}"
    return f"{line}  # {MEANINGS[key]}" if key in MEANINGS else line
