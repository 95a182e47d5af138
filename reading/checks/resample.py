"""Aggregate rows into the periods of `data.resample`."""

import numpy as np
import pandas as pd

from nightcast.reading.checks.grid import has_target
from nightcast.reading.checks.partial import ends_are_whole
from nightcast.reading.checks.repeats import merge_runs, settle_repeats, starts_of_runs
from nightcast.reading.log import IngestLog, count, quote
from nightcast.reading.tables.vocabulary import name_key
from nightcast.schemas.calendar import Calendar
from nightcast.schemas.data import DataSpec
from nightcast.schemas.ticks import local_ticks


def resample(
    key: str, rows: pd.DataFrame, calendar: Calendar, data: DataSpec, log: IngestLog
) -> pd.DataFrame:
    methods = {name: _method(name, data, log) for name in data.roles if name in rows}
    sums = [name for name, method in methods.items() if method == "sum"]
    adds_up = bool(sums) or "count" in methods.values()
    # Two identical sales are two sales, unless the user has said what repeated times mean.
    if not adds_up or data.duplicates != "refuse":
        rows = settle_repeats(key, rows, data, log)
    elif not (starts := starts_of_runs(rows, "__tick")).all():
        log.note(
            "warning",
            f"{count((~starts).sum(), 'row')} repeat another's time, and all were added up. If they are "
            "copies, set data.duplicates to first.",
        )

    starts = starts_of_runs(rows, "__step")
    # A counted target is 1 in each row, or more where `data.duplicates` has added rows up.
    merged = merge_runs(
        rows, starts, methods | dict.fromkeys(methods.keys() & data.counted, "sum") | {"__test": "max"}
    )
    for name in sums:
        lacks_a_part = np.logical_or.reduceat(rows[name].isna().to_numpy(), np.flatnonzero(starts))
        if (too_low := lacks_a_part & merged[name].notna()).any():
            merged.loc[too_low, name] = np.nan
            log.note(
                "repair",
                f"Column {quote(name)}: left {count(too_low.sum(), 'sum')} missing, "
                "as a part of each is missing.",
            )
    if key != "data":
        return merged

    said = ", ".join(
        f"{quote(name)} as the number of rows" if name in data.counted else f"{quote(name)} by its {method}"
        for name, method in methods.items()
    )
    log.note("repair", f"Resampled {count(len(rows), 'row')} to {count(len(merged), 'step')}: {said}.")
    observed, source = rows.loc[has_target(rows, data), ["__tick", "__step"]], log.tables[key].calendar
    if len(observed):
        first_is_whole, last_is_whole = ends_are_whole(observed["__tick"].to_numpy(), source, calendar)
        if not last_is_whole:
            _leave_out(merged, observed["__step"].max(), "last", calendar, data, log)
        if (adds_up or log.is_lenient) and not first_is_whole:  # a night may have accepted it whole
            _leave_out(merged, observed["__step"].min(), "first", calendar, data, log)
    if sums and source and not data.absent_is_zero:
        _warn_of_absent_parts(rows, source, log)
    return merged


def _method(name: str, data: DataSpec, log: IngestLog) -> str:
    if not isinstance(data.aggregation, dict):
        # A sum or a count suits what is sold, but not its price or the temperature.
        is_averaged = data.aggregation in ("sum", "count") and name not in data.target
        return "mean" if is_averaged else str(data.aggregation)
    stated = {name_key(key): method for key, method in data.aggregation.items()}
    if name_key(name) not in stated and name in data.target:
        log.refuse(f"data.aggregation does not say how to resample {quote(name)}. Add it.")
    return stated.get(name_key(name), "mean")


def _leave_out(
    merged: pd.DataFrame, step: int, which: str, calendar: Calendar, data: DataSpec, log: IngestLog
) -> None:
    names = [name for name in (*data.target, *data.past) if name in merged]
    merged.loc[merged["__step"] == step, names] = np.nan
    label = calendar.times(np.array([step])).astype(str)[0]
    log.note("repair", f"Left out the {which} period, {label}, which the rows cover only in part.")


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
