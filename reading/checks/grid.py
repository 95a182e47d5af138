"""Lay the rows out with one for every step of each series."""

import numpy as np
import pandas as pd

from nightcast.reading.log import IngestLog, cite, count, quote_all
from nightcast.schemas.data import DataSpec
from nightcast.schemas.limits import check_limit
from nightcast.schemas.troubles import LastNight

MAX_STEPS_PER_ROW = 1000


def has_target(rows: pd.DataFrame, data: DataSpec) -> np.ndarray:
    """Which rows have a value of some target. All do, if no target is named yet."""
    if not data.target:
        return np.ones(len(rows), bool)
    return rows[list(data.target)].notna().any(axis=1).to_numpy()


def with_quiet_series(rows: pd.DataFrame, data: DataSpec, last_night: LastNight) -> pd.DataFrame:
    """A zero for each series that an export of new rows lacks. It then gets its inputs as the others do."""
    names, steps = rows["__series"].cat.categories, rows["__step"][has_target(rows, data)]
    quiet = pd.Index(last_night.series, dtype=names.dtype).difference(names)
    if quiet.empty or not steps.max() > last_night.origin:
        return rows
    zeros = rows.iloc[np.zeros(len(quiet), int)].drop(columns=list(data.roles), errors="ignore")
    zeros = zeros.assign(
        __series=quiet, __step=max(steps.min(), last_night.origin + 1), **dict.fromkeys(data.target, 0.0)
    )
    kinds = rows.dtypes.to_dict() | {"__series": pd.CategoricalDtype(names.append(quiet))}
    return pd.concat([rows, zeros], ignore_index=True).astype(kinds)


def find_spans(rows: pd.DataFrame, data: DataSpec, log: IngestLog) -> pd.DataFrame:
    """By series code: the `first` and `last` steps with a target, and the `end` of its rows."""
    series, steps = rows["__series"].cat.codes.to_numpy(), rows["__step"].to_numpy()
    observed = has_target(rows, data)
    if not observed.any():
        log.raise_problems()
        log.refuse(f"Column {quote_all(data.target)} has no values in {rows['__file'][0]}. Check the export.")
    seen_series, seen_steps = (series, steps) if observed.all() else (series[observed], steps[observed])
    firsts = np.flatnonzero(np.r_[True, seen_series[1:] != seen_series[:-1]])
    lasts = np.r_[firsts[1:], len(seen_steps)] - 1
    spans = pd.DataFrame({"first": seen_steps[firsts], "last": seen_steps[lasts]}, index=seen_series[firsts])
    spans["end"] = steps[np.searchsorted(series, spans.index.to_numpy(), side="right") - 1]
    if data.absent_is_zero:
        spans["last"] = spans["last"].max()
    spans["end"] = spans[["last", "end"]].max(axis=1) if data.known else spans["last"]

    names = rows["__series"].cat.categories
    if len(empty := names.delete(spans.index.to_numpy())):
        log.note(
            "repair", f"Left out {len(empty):,} series with no value of the target: {quote_all(empty, 5)}."
        )
    size = int((spans["end"] - spans["first"] + 1).astype(float).sum())
    if size > max(MAX_STEPS_PER_ROW * len(rows), 10**6):
        log.refuse(
            f"{count(len(rows), 'row')} would spread over {size:,} steps. Look for a wrong time, or set "
            "data.resample to a coarser frequency."
        )
    return spans


def lay_out(rows: pd.DataFrame, spans: pd.DataFrame, data: DataSpec, log: IngestLog) -> pd.DataFrame:
    """`series`, `step` and the study's columns, with `__row` true where the file has a row."""
    sizes = (spans["end"] - spans["first"] + 1).to_numpy()
    check_limit("The data, with a row for every step of every series,", int(sizes.sum()), "rows")
    names = [name for name in data.roles if name in rows]
    labels = rows["__series"].cat.categories
    series, steps = rows["__series"].cat.codes.to_numpy(), rows["__step"].to_numpy()
    if len(spans) == len(labels) and np.array_equal(np.bincount(series), sizes):
        ends = np.cumsum(sizes)
        firsts, lasts = steps[ends - sizes], steps[ends - 1]
        if np.array_equal(firsts, spans["first"]) and np.array_equal(lasts, spans["end"]):
            return rows[names].assign(__series=rows["__series"], __step=steps, __row=True)

    # A series' rows start at `offset + first`, so a row's place is `offset + step`.
    offsets = np.cumsum(sizes) - sizes - spans["first"].to_numpy()
    own = spans.index.get_indexer(np.arange(len(labels)))[series]
    inside = (own >= 0) & (steps >= spans["first"].to_numpy()[own]) & (steps <= spans["end"].to_numpy()[own])
    source = np.full(sizes.sum(), -1)
    source[(offsets[own] + steps)[inside]] = np.flatnonzero(inside)
    codes = np.repeat(np.arange(len(spans)), sizes)
    grid = pd.DataFrame(
        {name: rows[name].array.take(source, allow_fill=True) for name in names}, index=range(len(source))
    )
    grid["__series"] = pd.Categorical.from_codes(codes, labels[spans.index], validate=False)
    grid["__step"] = np.arange(len(source)) - offsets[codes]
    grid["__row"] = source >= 0
    if not inside.all():
        log.note(
            "repair",
            f"Left out {count((~inside).sum(), 'row')} before the first or after the last value of the "
            f"target ({cite(rows, ~inside)}).",
        )
    if data.absent_is_zero and (zeros := (source < 0) & (grid["__step"] <= spans["last"].max())).any():
        grid.loc[zeros, list(data.target)] = 0.0
        log.note("repair", f"Counted {count(zeros.sum(), 'absent row')} as zero.")
    return grid
