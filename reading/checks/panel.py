"""Make the panel from indexed tables, checking them on the way."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from nightcast.reading.checks.coverage import check_coverage, spread_static
from nightcast.reading.checks.grid import find_spans, lay_out, with_quiet_series
from nightcast.reading.checks.join import align_table, join_inputs
from nightcast.reading.checks.repeats import settle_repeats
from nightcast.reading.checks.resample import resample
from nightcast.reading.checks.values import without_bad_values
from nightcast.reading.log import IngestLog, cite, count
from nightcast.reading.times.changes import mark_observed
from nightcast.schemas.calendar import Calendar
from nightcast.schemas.data import DataSpec
from nightcast.schemas.layout import Layout
from nightcast.schemas.panel import column
from nightcast.schemas.study import MAX_HORIZON
from nightcast.schemas.tables import panel_schema


def build_panel(
    load: Callable[[str], pd.DataFrame], data: DataSpec, stored: Layout | None, log: IngestLog
) -> tuple[pd.DataFrame, Layout]:
    """The panel, and the layout to read later rows with. `load` gives the indexed table of a key in the log."""
    calendar = log.calendar
    assert calendar is not None
    rows = _one_row_per_step("data", load("data"), calendar, data, log)
    if log.last_night:
        rows = with_quiet_series(rows, data, log.last_night)
    static = spread_static(rows, data, log)
    spans = find_spans(rows, data, log)
    last_step = int(spans["last"].max())
    log.profile.test_start = _find_test_start(rows, data, log)

    tables = []
    # The future file goes last, as its values win in the forecast period.
    for key in sorted(log.tables.keys() - {"data"}, key=lambda key: (key == "future", key)):
        # A model from a layout that was stored with no delays learned from inputs that had none.
        if key != "future" and (stored is None or key not in stored.tables):
            log.tables[key].delays = {}
        with log.reading(key):
            inputs = _one_row_per_step(key, load(key), calendar, data, log)
            table = align_table(key, inputs, calendar, last_step, data, log)
        if key not in log.tables:
            continue
        if (last_known := table.last_known_step(data)) is not None:
            spans["end"] = spans["end"].clip(lower=min(last_known, last_step + MAX_HORIZON))
        tables.append(table)

    grid = lay_out(rows, spans, data, log)
    codes = grid["__series"].cat.codes.to_numpy()
    is_ahead = grid["__step"].to_numpy() > spans["last"].to_numpy()[codes]
    for name, values in static.items():
        grid[name] = values.reindex(grid["__series"].cat.categories).array.take(codes)
    for name in data.roles.keys() - set(grid):
        grid[name] = np.nan  # until a joined file fills it in
    for table in tables:
        join_inputs(table, grid, is_ahead, data, log)
    check_coverage(grid, is_ahead, calendar, data, stored is None, log)
    log.raise_problems()

    first, last = calendar.times(np.array([spans["first"].min(), last_step])).astype(str)
    extent = f"{len(spans):,} series" if log.series else count((~is_ahead).sum(), "step")
    log.note("inferred", f"The calendar is {calendar.describe()}: {extent} from {first} to {last}.")
    layout = _updated_layout(stored, mark_observed(calendar, last_step), data, log)
    return _as_panel(grid, is_ahead, calendar, data), layout


def _one_row_per_step(
    key: str, rows: pd.DataFrame, calendar: Calendar, data: DataSpec, log: IngestLog
) -> pd.DataFrame:
    rows = without_bad_values(rows, data, log)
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


def _updated_layout(stored: Layout | None, calendar: Calendar, data: DataSpec, log: IngestLog) -> Layout:
    """A stored layout keeps how cells are read, and takes the calendars and delays as they now stand."""
    if stored is None:
        return Layout(
            calendar=calendar,
            series=log.series,
            series_parts=log.series_parts,
            roles=dict(data.roles),
            tables=log.tables,
        )
    tables = dict(stored.tables)
    for key, form in log.tables.items():
        if key in tables and key != "future":
            changes = {"calendar": form.calendar, "delays": form.delays, "time": form.time}
            tables[key] = tables[key].model_copy(update=changes)
        else:
            tables.setdefault(key, form)
    return stored.model_copy(
        update={
            "calendar": calendar,
            "tables": tables,
            "series_parts": stored.series_parts | log.series_parts,
        }
    )


def _as_panel(grid: pd.DataFrame, is_ahead: np.ndarray, calendar: Calendar, data: DataSpec) -> pd.DataFrame:
    series, steps = grid["__series"].array, grid["__step"].to_numpy()
    first, last = steps.min(), steps.max()
    if len(series.categories) > 1 and last - first < len(steps):
        # Many series share each step, so its time is worked out once.
        times = calendar.times(np.arange(first, last + 1))[steps - first]
    else:
        times = calendar.times(steps)
    panel = {"series": series, "step": steps, "time": times}
    for name, role in data.roles.items():
        values = grid[name].mask(is_ahead) if role == "past" and is_ahead.any() else grid[name]
        if values.dtype == "category":
            values = values.cat.set_categories(sorted(values.dropna().unique()))
        panel[column(role, name)] = values
    return panel_schema(panel).validate(pd.DataFrame(panel, copy=False), inplace=True)
