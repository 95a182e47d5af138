"""Check the indexed rows, report every problem at once, and lay them out as the panel."""

from pathlib import Path

import numpy as np
import pandas as pd

from nightcast.reading.checks.coverage import check_coverage, spread_static
from nightcast.reading.checks.grid import find_spans, lay_out
from nightcast.reading.checks.join import join_inputs, reach
from nightcast.reading.checks.repeats import settle_repeats
from nightcast.reading.checks.resample import resample
from nightcast.reading.checks.values import value_problems
from nightcast.reading.log import IngestLog, cite, count
from nightcast.schemas.calendar import Calendar
from nightcast.schemas.data import DataSpec
from nightcast.schemas.layout import Layout
from nightcast.schemas.panel import column
from nightcast.schemas.study import MAX_HORIZON
from nightcast.schemas.tables import panel_schema
from nightcast.store.refs import Ref
from nightcast.store.tables import write_table
from nightcast.tasks.ingest import load_table
from nightcast.tasks.outputs import Panel
from nightcast.tasks.step import step


@step(Panel)
def validate(out: Path, indexed: Ref, data: DataSpec, layout: Layout | None = None) -> None:
    log = IngestLog.load(indexed)
    calendar = log.calendar
    assert calendar is not None
    # The future file goes last, as it only fills what the others leave empty.
    keys = sorted(log.tables, key=lambda key: key == "future")
    others = {key: _one_row_a_step(key, indexed, calendar, data, log) for key in keys}
    rows = others.pop("data")
    static = spread_static(rows, data, log)
    spans = find_spans(rows, data, log)
    log.reading.test_start = _find_test_start(rows, data, log)
    for key, other in others.items():
        if any(name in other for name in data.known):
            last = reach(other, log.tables[key].calendar, calendar, key == "future")
            spans["end"] = spans["end"].clip(lower=min(last, spans["last"].max() + MAX_HORIZON))

    grid = lay_out(rows, spans, data, log)
    codes = grid["__series"].cat.codes.to_numpy()
    is_ahead = grid["__step"].to_numpy() > spans["last"].to_numpy()[codes]
    for name, values in static.items():
        grid[name] = values.reindex(grid["__series"].cat.categories).array.take(codes)
    for key, other in others.items():
        join_inputs(key, other, grid, is_ahead, calendar, data, log)
    check_coverage(grid, is_ahead, calendar, data, layout is None, log)
    log.raise_problems()

    first, last = calendar.times(np.array([spans["first"].min(), spans["last"].max()])).astype(str)
    extent = f"{len(spans):,} series" if log.series else count((~is_ahead).sum(), "step")
    log.note("inferred", f"The calendar is {calendar.describe()}: {extent} from {first} to {last}.")
    write_table(out / "panel.parquet", _as_panel(grid, is_ahead, calendar, data))
    layout = layout or Layout(calendar=calendar, series=log.series, roles=dict(data.roles), tables=log.tables)
    layout.write(out / "layout.json")
    log.reading.write(out / "reading.json")


def _one_row_a_step(
    key: str, indexed: Ref, calendar: Calendar, data: DataSpec, log: IngestLog
) -> pd.DataFrame:
    rows = load_table(indexed, key).to_pandas(split_blocks=True)
    log.problems += value_problems(rows, data)
    if data.resample and (key == "data" or log.tables[key].calendar is None):
        return resample(key, rows, calendar, data, log)
    return settle_repeats(key, rows, data, log)


def _find_test_start(rows: pd.DataFrame, data: DataSpec, log: IngestLog) -> int | None:
    is_test = rows["__test"].to_numpy()
    if not is_test.any():
        if data.test_path:
            log.problems.append("data.test_path only repeats rows of data.path. Give it later rows.")
        return None
    series = rows["__series"].cat.codes.to_numpy()
    if (early := is_test[:-1] & ~is_test[1:] & (series[:-1] == series[1:])).any():
        log.problems.append(
            f"data.test_path has rows from before the end of data.path ({cite(rows, early)}). A forecast is "
            "tested on later rows only: list both files in data.path, and set split.test."
        )
    return int(rows["__step"][is_test].min())


def _as_panel(grid: pd.DataFrame, is_ahead: np.ndarray, calendar: Calendar, data: DataSpec) -> pd.DataFrame:
    codes, steps = grid["__series"].array, grid["__step"].to_numpy()
    low = steps.min()
    if len(codes.categories) > 1 and steps.max() - low < len(steps):
        times = calendar.times(np.arange(low, steps.max() + 1))[steps - low]
    else:
        times = calendar.times(steps)
    panel = {"series": codes, "step": steps, "time": times}
    for name, role in data.roles.items():
        values = grid[name].mask(is_ahead) if role == "past" and is_ahead.any() else grid[name]
        if values.dtype == "category":
            values = values.cat.set_categories(sorted(values.dropna().unique()))
        panel[column(role, name)] = values
    return panel_schema(panel).validate(pd.DataFrame(panel, copy=False), inplace=True)
