"""The data behind the explorer: a row for each series and total, and a few tables with rows for each."""

from typing import Any

import numpy as np
import pandas as pd

from nightcast.models.grid import row_ranges
from nightcast.reports.formats import moments, time_shape
from nightcast.reports.packing import pack_differences, pack_integers, pack_numbers, pack_text
from nightcast.reports.published import SERIES, SUBJECT, Published, Subject
from nightcast.reports.thinning import end_to_end, freshest
from nightcast.schemas.panel import column

# A table's values are shared equally among its subjects, so the page has a bound however large the study.
MOST_VALUES = {"history": 2_000_000, "forecast": 1_000_000, "backtest": 800_000, "parts": 600_000}
MOST_OTHER_VALUES = 400_000
MOST_ROWS = 100_000  # of one subject
AHEAD = ("forecast", "parts", "sums", "drivers")  # these keep their first rows, and the others their last
PAST_FORECAST = ["time", "lead", "forecast", "lo_80", "hi_80"]
SCORES = ["mae", "wape", "mase", "coverage_80"]


def list_subjects(run: Published, panel: pd.DataFrame) -> pd.MultiIndex:
    """Totals and then series, by target and then by the size of the forecast. Those with none come last."""
    sizes = run.ahead["forecast"].abs().groupby([run.ahead[key] for key in SUBJECT], sort=False).mean()
    listed = sizes.rename("size").reset_index()
    levels = pd.factorize(listed["level"])[0]
    targets = pd.Index(run.targets).get_indexer(listed["target"])
    # The last key decides first.
    order = np.lexsort([-listed["size"], targets, levels, listed["level"] == SERIES])
    parts = [listed.iloc[order][SUBJECT]]
    for target in run.targets:
        names = panel["series"][panel[column("target", target)].notna()].unique()
        parts.append(pd.DataFrame({"level": SERIES, "series": list(names), "target": target}, dtype=str))
    return pd.MultiIndex.from_frame(pd.concat(parts).drop_duplicates())


def pack_explorer(
    run: Published, panel: pd.DataFrame, subjects: pd.MultiIndex, ranked: pd.DataFrame, opening: Subject
) -> dict[str, Any]:
    tables, lengths = {}, {}
    for name, parts in _read_tables(run, panel, subjects).items():
        # Apart, so that a few totals stay whole among thousands of series.
        if bounded := [_bounded(name, rows, len(subjects)) for rows in parts if len(rows)]:
            tables[name] = pd.concat(rows for rows, _ in bounded).sort_values("subject", kind="stable")
            lengths[name] = np.sum([counts for _, counts in bounded], axis=0)
    times = pd.Index(pd.concat(rows["time"].drop_duplicates() for rows in tables.values() if "time" in rows))
    times = times.unique().sort_values()
    facts = _describe_subjects(run, subjects, ranked)
    return {
        "opening": int(subjects.get_loc((opening.level, opening.series, opening.target))),
        "season": run.record["plan"]["problem"]["season"],
        "times": _pack_times(times),
        "subjects": _pack_columns(facts, times, np.zeros(1, int)),
        "tables": {name: _pack_table(rows, lengths[name], times) for name, rows in tables.items()},
    }


def _read_tables(
    run: Published, panel: pd.DataFrame, subjects: pd.MultiIndex
) -> dict[str, list[pd.DataFrame]]:
    """Each table in parts. `subject` is a place in `subjects`, and a subject's rows are in the order shown."""

    def keyed(rows: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
        if rows.empty:
            return rows
        places = subjects.get_indexer(pd.MultiIndex.from_frame(rows[SUBJECT]))
        return rows[[name for name in columns if name in rows]].assign(subject=places)[places >= 0]

    def read(name: str, *columns: str) -> pd.DataFrame:
        return keyed(run.read_levels(f"details/{name}.parquet"), list(columns))

    drivers = read("drivers", "input", "importance")
    return {
        "history": [_histories(run, panel, subjects), read("totals_history", "time", "actual")],
        "forecast": [keyed(run.ahead, ["time", *run.number_columns, "model"])],
        "backtest": [keyed(end_to_end(rows), PAST_FORECAST) for rows in (run.tested, run.totals_tested)],
        "issued": [keyed(freshest(run.track), PAST_FORECAST)],
        "suspects": [read("suspects", "time", "value", "expected", "reason")],
        "sums": [read("sums", "period", "start", "end", *run.number_columns)],
        "parts": [read("parts", "time", "trend", "season", "holidays", "inputs")],
        "drivers": [drivers.sort_values("importance", ascending=False) if len(drivers) else drivers],
    }


def _histories(run: Published, panel: pd.DataFrame, subjects: pd.MultiIndex) -> pd.DataFrame:
    series, parts = panel["series"].cat, []
    for target in run.targets:
        places = subjects.get_indexer(pd.MultiIndex.from_product([[SERIES], series.categories, [target]]))
        own = {
            "subject": places[series.codes],
            "time": panel["time"],
            "actual": panel[column("target", target)],
        }
        rows = pd.DataFrame(own, copy=False)
        parts.append(rows if (places >= 0).all() else rows[rows["subject"] >= 0])
    return pd.concat(parts, ignore_index=True)


def _bounded(name: str, rows: pd.DataFrame, count: int) -> tuple[pd.DataFrame, np.ndarray]:
    """The rows that the page carries, by subject; and how many each subject has in all."""
    subjects = rows["subject"].to_numpy()
    lengths = np.bincount(subjects, minlength=count)
    width = len(rows.columns.difference(["subject", "time"]))
    most = MOST_VALUES.get(name, MOST_OTHER_VALUES) // width
    share = MOST_ROWS if len(rows) <= most else min(max(most // int(np.count_nonzero(lengths)), 1), MOST_ROWS)
    kept, ends = np.minimum(lengths, share), lengths.cumsum()
    firsts = ends - (lengths if name in AHEAD else kept)
    return rows.take(np.argsort(subjects, kind="stable")[row_ranges(firsts, firsts + kept - 1)]), lengths


def _describe_subjects(run: Published, subjects: pd.MultiIndex, ranked: pd.DataFrame) -> pd.DataFrame:
    facts = subjects.to_frame(index=False)
    facts["title"] = [str(Subject(series, target, level)) for level, series, target in subjects]
    scores = run.read_levels("details/by_series.parquet", ("model", "==", run.selected))
    scores = pd.concat([scores, run.total_scores]).reindex(columns=[*SUBJECT, *SCORES])
    whys = ranked.reindex(columns=["series", "target", "why"])
    for more in (scores, run.statuses.assign(level=SERIES), whys.assign(level=SERIES)):
        if len(more):
            more = more.astype(dict.fromkeys(SUBJECT, str)).drop_duplicates(SUBJECT)
            facts = facts.merge(more, how="left", on=SUBJECT)
    return facts


def _pack_table(rows: pd.DataFrame, lengths: np.ndarray, times: pd.Index) -> dict[str, Any]:
    carried = np.bincount(rows["subject"], minlength=len(lengths))
    starts = (carried.cumsum() - carried)[carried > 0]
    return {
        "carried": pack_integers(carried),
        "lengths": pack_integers(lengths),
        "columns": _pack_columns(rows.drop(columns="subject"), times, starts),
    }


def _pack_columns(rows: pd.DataFrame, times: pd.Index, starts: np.ndarray) -> dict[str, Any]:
    packed = {}
    for name, values in rows.dropna(axis=1, how="all").items():
        if name == "time":
            packed[name] = pack_differences(times.get_indexer(values))
        elif name in ("start", "end"):
            distinct = values.unique()
            packed[name] = pack_text(values.map(pd.Series(moments(distinct), distinct)))
        elif pd.api.types.is_numeric_dtype(values):
            packed[name] = pack_numbers(values.to_numpy(float), starts)
        else:
            packed[name] = pack_text(values)
    return packed


def _pack_times(times: pd.Index) -> dict[str, Any]:
    """`clock` is the local time in microseconds, or the row number. `position` is where it is drawn."""
    if not isinstance(times, pd.DatetimeIndex):
        return dict.fromkeys(("clock", "position"), pack_differences(times.to_numpy())) | {"shape": None}
    instants, clock = times.as_unit("us").asi8, times.tz_localize(None).as_unit("us").asi8
    # When the clocks go back, the repeated hour is squeezed in before the next new time.
    is_new = np.diff(np.maximum.accumulate(clock), prepend=clock[0] - 1) > 0
    offsets = np.interp(instants, instants[is_new], (clock - instants)[is_new])
    weekday = "" if times.is_month_start.all() or times.is_month_end.all() else " %a"
    return {
        "clock": pack_differences(clock),
        "position": pack_differences(instants + offsets.astype(np.int64)),
        "shape": time_shape(times) + weekday,
    }
