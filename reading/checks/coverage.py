"""Check the columns as a whole: how much is missing, how long the gaps are, and whether anything varies."""

import numpy as np
import pandas as pd

from nightcast.reading.log import IngestLog, cite, count, quote
from nightcast.schemas.calendar import Calendar
from nightcast.schemas.data import DataSpec

# Counts that are this often 1, never 0, and this often absent, have probably had their zeros left out.
OFTEN_SHARE, OFTEN_COUNT = 0.01, 3


def check_coverage(
    grid: pd.DataFrame,
    is_ahead: np.ndarray,
    calendar: Calendar,
    data: DataSpec,
    is_first_read: bool,
    log: IngestLog,
) -> None:
    """`is_first_read` is false when a stored layout is applied, perhaps to too few rows to judge by."""
    past = grid[~is_ahead] if is_ahead.any() else grid
    in_file = past["__row"].to_numpy()
    if not in_file.all() and not data.absent_is_zero:
        _report_absent_rows(past, calendar, data, is_first_read, log)
    for name, role in data.roles.items():
        column, missing = f"Column {quote(name)}", past[name].isna().to_numpy()
        share = missing.mean() if role == "target" else missing[in_file].mean()
        if share == 1 and log.is_lenient:
            continue  # the night compares it with what was accepted before
        if share == 1:
            log.problems.append(f"{column} has no values. Fill it in, or remove it from data.{role}.")
        elif share > data.max_missing and is_first_read:
            cure = f"Remove it from data.{role}, or set"
            if role == "target":
                cure = "Set data.absent to zero if a missing row means zero, data.resample to a coarser frequency, or"
            log.problems.append(
                f"{column} is missing at {share:.0%} of its steps, the first "
                f"{_when(past, missing, calendar)}. {cure} data.max_missing above {data.max_missing:g}."
            )
        elif missing.any() and role != "static":
            _report_gaps(column, past, missing, role == "target", data, log)
        values = past[name].cat.codes[~missing] if past[name].dtype == "category" else past[name]
        if is_first_read and role != "static" and len(past) > 1 and values.min() == values.max():
            log.note(
                "warning",
                f"{column} is {quote(past[name][~missing].iloc[0])} throughout, "
                "so a model can learn nothing from it.",
            )


def spread_static(rows: pd.DataFrame, data: DataSpec, log: IngestLog) -> dict[str, pd.Series]:
    """Each static column's one value, by series name."""
    values = {}
    for name in data.static:
        if name in rows:
            groups = rows.groupby("__series", observed=True)[name]
            values[name] = groups.first()
            differs = (rows[name].notna() & (rows[name] != groups.transform("first"))).to_numpy()
            if differs.any():
                log.problems.append(
                    f"Column {quote(name)} is in data.static, but changes within a series "
                    f"({cite(rows, differs, rows[name])}). Move it to data.past or data.known."
                )
    return values


def _report_absent_rows(
    grid: pd.DataFrame, calendar: Calendar, data: DataSpec, is_first_read: bool, log: IngestLog
) -> None:
    absent = ~grid["__row"].to_numpy()
    text = f"There is no row for {count(absent.sum(), 'step')}, the first {_when(grid, absent, calendar)}."
    targets = {name: grid[name].dropna() for name in data.target}
    counts = [name for name, values in targets.items() if _lacks_its_zeros(values)]
    if data.absent is None and is_first_read and counts and _is_often(absent):
        log.problems.append(
            f"{text} Column {quote(counts[0])} is often 1 and never 0, so the export may leave out its zeros. "
            "Set data.absent to zero if a step with no row had none, or to missing if its value is unknown."
        )
        return
    if data.absent is None and all((values > 0).all() for values in targets.values()):
        text += " They count as unknown; if they mean zero, set data.absent to zero."
    log.note("warning", text)


def _lacks_its_zeros(values: pd.Series) -> bool:
    return _is_often(values == 1) and (values != 0).all() and (values % 1 == 0).mean() > 0.9


def _is_often(mask: np.ndarray | pd.Series) -> bool:
    return bool(mask.sum() >= max(OFTEN_COUNT, OFTEN_SHARE * len(mask)))


def _report_gaps(
    column: str, grid: pd.DataFrame, missing: np.ndarray, is_target: bool, data: DataSpec, log: IngestLog
) -> None:
    series = grid["__series"].cat.codes.to_numpy()
    starts_gap = missing & np.r_[True, ~missing[:-1] | (series[1:] != series[:-1])]
    lengths = np.bincount(np.cumsum(starts_gap)[missing])[1:]
    text = f"{column} is missing at {count(missing.sum(), 'step')} in {count(len(lengths), 'gap')}"
    text += f", the longest of {lengths.max():,}." if len(lengths) > 1 else "."
    text += f" As an input, it is carried forward for up to {count(data.max_gap, 'step')} (data.max_gap)"
    if long := np.count_nonzero(lengths > data.max_gap):
        text += f"; windows stop at the {count(long, 'longer gap')}"
    log.note("repair", text + ("; filled values are never trained toward or scored." if is_target else "."))


def _when(grid: pd.DataFrame, mask: np.ndarray, calendar: Calendar) -> str:
    row = grid.iloc[int(mask.argmax())]
    series = f" in {quote(row['__series'])}" if row["__series"] else ""
    return f"at {calendar.times(np.array([row['__step']])).astype(str)[0]}{series}"
