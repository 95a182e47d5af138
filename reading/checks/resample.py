"""Aggregate rows into the periods of `data.resample`."""

import numpy as np
import pandas as pd

from nightcast.reading.checks.repeats import merge_runs, settle_repeats, starts_of_runs
from nightcast.reading.log import IngestLog, count, quote
from nightcast.reading.tables.vocabulary import name_key
from nightcast.reading.times.snap import periods
from nightcast.reading.times.spacing import distinct
from nightcast.schemas.calendar import Calendar, local_ticks
from nightcast.schemas.data import DataSpec


def resample(
    key: str, rows: pd.DataFrame, calendar: Calendar, data: DataSpec, log: IngestLog
) -> pd.DataFrame:
    how = {name: _method(name, data, log) for name in data.roles if name in rows}
    sums = [name for name in how if how[name] == "sum"]
    # Two identical sales are two sales, unless the user has said what repeated times mean.
    if not sums or data.duplicates != "refuse":
        rows = settle_repeats(key, rows, data, log)
    elif not (starts := starts_of_runs(rows, "__tick")).all():
        log.note(
            "warning",
            f"{count((~starts).sum(), 'row')} repeat another's time, and all were added up. If they are "
            "copies, set data.duplicates to first.",
        )

    starts = starts_of_runs(rows, "__step")
    merged = merge_runs(rows, starts, how | {"__test": "max"})
    for name in sums:
        holed = (
            np.logical_or.reduceat(rows[name].isna().to_numpy(), np.flatnonzero(starts))
            & merged[name].notna()
        )
        if holed.any():
            merged.loc[holed, name] = np.nan
            log.note(
                "repair",
                f"Column {quote(name)}: left {count(holed.sum(), 'sum')} missing, "
                "as a part of each is missing.",
            )
    if key != "data":
        return merged

    said = ", ".join(f"{quote(name)} by its {method}" for name, method in how.items())
    log.note("repair", f"Resampled {count(len(rows), 'row')} to {count(len(merged), 'step')}: {said}.")
    source = log.tables[key].calendar
    observed = rows[list(data.target)].notna().any(axis=1) if data.target else slice(None)
    ticks = rows["__tick"][observed].to_numpy()
    if not len(ticks):
        return merged
    before, first, last, after = _periods_around(ticks, source, calendar)
    for step, is_partial, which in (
        (last, after == last, "last"),
        (first, before == first and bool(sums), "first"),
    ):
        if is_partial:
            names = [*data.target, *(name for name in data.past if name in how)]
            merged.loc[merged["__step"] == step, names] = np.nan
            label = calendar.times(np.array([step])).astype(str)[0]
            log.note("repair", f"Left out the {which} period, {label}, which the rows cover only in part.")
    if sums and source and data.absent != "zero":
        _warn_of_absent_parts(rows, source, log)
    return merged


def _method(name: str, data: DataSpec, log: IngestLog) -> str:
    if not isinstance(data.aggregation, dict):
        # A sum suits what is sold, but not its price or the temperature.
        return "mean" if data.aggregation == "sum" and name not in data.target else str(data.aggregation)
    stated = {name_key(key): method for key, method in data.aggregation.items()}
    if name_key(name) not in stated and name in data.target:
        log.refuse(f"data.aggregation does not say how to resample {quote(name)}. Add it.")
    return stated.get(name_key(name), "mean")


def _periods_around(ticks: np.ndarray, source: Calendar | None, calendar: Calendar) -> list[int]:
    """The periods of the first and last rows, and of the rows that would come just before and after them."""
    ends = np.array([ticks.min(), ticks.max()])
    zone = calendar.timezone if source is None or source.is_intraday else None
    if source is None:
        # Events may pause for a night; but a period that could still grow is not taken for finished.
        gaps = np.diff(distinct(ticks), prepend=ends[0])
        around = ends + np.array([-gaps.max(), int(np.median(gaps))])
    else:
        steps = source.floor(ends if source.counts_in_utc else local_ticks(ends, zone))
        around = source.times(steps + np.array([-1, 1])).asi8
    instants = np.array([around[0], *ends, around[1]])
    return periods(calendar, instants if calendar.counts_in_utc else local_ticks(instants, zone)).tolist()


def _warn_of_absent_parts(rows: pd.DataFrame, source: Calendar, log: IngestLog) -> None:
    ticks = rows["__tick"].to_numpy()
    if source.is_intraday and not source.counts_in_utc:
        ticks = local_ticks(ticks, source.timezone)
    jumps = np.diff(source.floor(ticks))[np.diff(rows["__series"].cat.codes.to_numpy()) == 0]
    if absent := (jumps[jumps > 1] - 1).sum():
        log.note(
            "warning",
            f"The rows are {source.describe()}, and {count(absent, 'step')} have none, so some sums may be "
            "too low. Set data.absent to zero if nothing happened then.",
        )
