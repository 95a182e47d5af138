"""Rows that share a series and a time: drop the exact copies, and settle conflicts only as the user says."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from nightcast.reading.log import IngestLog, cite, count, quote
from nightcast.reading.times.zones import happens_twice_somewhere
from nightcast.schemas.data import DataSpec


def starts_of_runs(rows: pd.DataFrame, key: str) -> np.ndarray:
    """Which of the sorted rows differ from the one before in their series or in `key`."""
    series, values = rows["__series"].cat.codes.to_numpy(), rows[key].to_numpy()
    return np.r_[True, (series[1:] != series[:-1]) | (values[1:] != values[:-1])][: len(rows)]


def merge_runs(rows: pd.DataFrame, starts: np.ndarray, how: Mapping[str, str]) -> pd.DataFrame:
    """One row for each run. Missing values are passed over, and categories take a run's first or last."""
    merged = rows[starts].reset_index(drop=True)
    groups = rows.groupby(np.cumsum(starts) - 1, sort=False)
    for name, method in how.items():
        if method == "count":
            merged[name] = groups[name].count().astype(float)
        elif rows[name].dtype == "category":
            merged[name] = groups[name].agg("first" if method == "first" else "last")
        else:
            merged[name] = groups[name].sum(min_count=1) if method == "sum" else groups[name].agg(method)
    return merged


def settle_repeats(key: str, rows: pd.DataFrame, data: DataSpec, log: IngestLog) -> pd.DataFrame:
    starts = starts_of_runs(rows, "__tick")
    if starts.all():
        return rows
    names = [name for name in data.roles if name in rows]
    if not names:
        advice = log.repeat_hints[key]
        log.note(
            "warning", f"{count((~starts).sum(), 'row')} repeat a time ({cite(rows, ~starts)}). {advice}"
        )
        return merge_runs(rows, starts, {})
    runs = np.cumsum(starts) - 1
    shared = np.bincount(runs)[runs] > 1
    differs = rows.loc[shared, names].groupby(runs[shared]).nunique() > 1
    conflicts = np.isin(runs, differs.index[differs.any(axis=1)])
    rule = data.duplicates

    if rule == "sum" or (rule != "refuse" and conflicts.any()):
        log.note(
            "repair",
            f"Merged {count(shared.sum(), 'row')} with repeated times by their "
            f"{rule} ({cite(rows, shared)}).",
        )
        # Two sales add up, but their price or temperature does not.
        inputs = "mean" if rule == "sum" else rule
        return merge_runs(rows, starts, {name: rule if name in data.target else inputs for name in names})
    merged = merge_runs(rows, starts, dict.fromkeys(names, "first"))
    if not conflicts.any():
        log.note("repair", f"Dropped {count((~starts).sum(), 'duplicate row')} ({cite(rows, ~starts)}).")
    elif (is_clock_change := _in_repeated_hour(key, rows, conflicts, log)).any():
        log.note(
            "repair",
            f"The clocks went back, and the stored times have no zone, so the {count(is_clock_change.sum(), 'row')} "
            f"of the repeated hour were averaged ({cite(rows, is_clock_change)}).",
        )
        merged, conflicts = (
            merge_runs(rows, starts, dict.fromkeys(names, "mean")),
            conflicts & ~is_clock_change,
        )
    if conflicts.any():
        name = differs.loc[runs[conflicts][0]].idxmax()
        text = (
            f"{count(conflicts.sum(), 'row')} share a time with another row but differ in {quote(name)} "
            f"({cite(rows, conflicts, rows[name])})."
        )
        cure = _cure(key, rows[conflicts], data, log)
        if 2 * conflicts.sum() > len(rows):
            log.problems.append(f"{text} {cure}")
        elif log.set_aside(rows, conflicts, text, cure):
            for name in names:
                merged.loc[np.intersect1d(differs.index[differs[name]], runs[conflicts]), name] = np.nan
    return merged


def _in_repeated_hour(key: str, rows: pd.DataFrame, conflicts: np.ndarray, log: IngestLog) -> np.ndarray:
    """A calendar that was stored before its first clock change cannot gain a step for the extra hour."""
    calendar, found = log.tables[key].calendar or log.calendar, np.zeros(len(rows), bool)
    if (
        calendar
        and calendar.is_intraday
        and calendar.timezone is None
        and log.calendar
        and log.calendar.observed_until
    ):
        is_resampled = key == "data" and calendar is not log.calendar
        ticks = rows["__tick"].to_numpy()[conflicts]
        found[conflicts] = happens_twice_somewhere(ticks if is_resampled else calendar.ticks(ticks))
    return found


def _cure(key: str, conflicts: pd.DataFrame, data: DataSpec, log: IngestLog) -> str:
    advice, calendar = log.repeat_hints[key], log.calendar
    if data.freq and not data.resample:
        return f"If the rows are finer than data.freq, set data.resample in its place. {advice}"
    if key == "data" and calendar and calendar.unit == "clock" and calendar.timezone is None:
        times = calendar.times(conflicts["__step"].to_numpy())
        if ((times.day_of_week == 6) & (times.hour <= 3)).all():
            return f"If the clocks went back then, set data.timezone. {advice}"
    return advice
