"""Bring the values of joined and future files onto the panel's rows."""

import numpy as np
import pandas as pd

from nightcast.reading.log import IngestLog, count, quote_all
from nightcast.schemas.calendar import DAY, Calendar
from nightcast.schemas.data import DataSpec


def reach(other: pd.DataFrame, own: Calendar | None, main: Calendar, is_future: bool) -> int:
    """The last of the panel's steps for which another table has a value. `own` is None if it shares them."""
    last = int(other["__step"].max())
    if own is None:
        return last
    # A joined value from a longer period serves through the period after its own.
    lag = not is_future and _is_coarser(own, main)
    return int(main.floor(_convert(own.ends(np.array([last + lag])), own, main) - 1)[0])


def join_inputs(
    key: str,
    other: pd.DataFrame,
    grid: pd.DataFrame,
    is_ahead: np.ndarray,
    main: Calendar,
    data: DataSpec,
    log: IngestLog,
) -> None:
    """Add another table's columns to the grid. `is_ahead` marks the rows after a series' last target."""
    form, file = log.tables[key], str(other["__file"][0])
    names = [name for name in (data.known if key == "future" else data.roles) if name in other]
    series = _match_series(other, grid, log.keys[key], log)
    codes, steps = pd.factorize(grid["__step"].to_numpy())
    if form.time and not form.time.columns:
        earliest = latest = np.zeros_like(steps)
    else:
        earliest, latest = _usable_steps(steps, form.calendar, main, key == "future")

    found = np.zeros(len(grid), bool)
    for name in names:
        values = _look_up(other, name, series, earliest[codes], latest[codes])
        if key == "future":
            wanted = is_ahead & grid[name].isna().to_numpy() & values.notna().to_numpy()
            if values.dtype == "category" or grid[name].dtype == "category":
                grid[name] = grid[name].astype("str").mask(wanted, values.astype("str")).astype("category")
            else:
                grid[name] = grid[name].mask(wanted, values)
            found |= wanted
        else:
            grid[name] = values
            found |= values.notna().to_numpy()
    text = f"{file} gave {quote_all(names)} for {count(found.sum(), 'row')}"
    if key != "future" and form.calendar and _is_coarser(form.calendar, main):
        text += f"; it is {form.calendar.describe()}, and each value counts from the end of its period"
    log.note("inferred" if found.any() else "warning", f"{text}.")


def _is_coarser(own: Calendar, main: Calendar) -> bool:
    return own.nominal_ticks > main.nominal_ticks


def _convert(ticks: np.ndarray, source: Calendar, target: Calendar) -> np.ndarray:
    return (
        ticks if source.counts_in_utc and target.counts_in_utc else target.from_local(source.to_local(ticks))
    )


def _usable_steps(
    steps: np.ndarray, own: Calendar | None, main: Calendar, is_future: bool
) -> tuple[np.ndarray, np.ndarray]:
    """For each of the panel's steps, the first and last of the other table's whose value it may take."""
    if own is None:
        return steps, steps
    starts = _convert(main.ticks(steps), main, own)
    if is_future:
        # The period that holds the row; a month end's began before its date.
        holding = own.floor(starts)
        holding += own.ends(holding) <= starts
        return holding, holding
    if _is_coarser(own, main):
        moments = starts
    elif main.unit == "day" and main.every > 1 and own.every != main.every:
        # A week's date may be its last day, so nothing after that day is safe.
        moments = _convert((main.ticks(steps) // DAY + 1) * DAY, main, own)
    else:
        moments = _convert(main.ends(steps), main, own)
    latest = own.floor(moments - 1)
    latest -= own.ends(latest) > moments
    return np.minimum(latest, own.floor(starts)), latest


def _match_series(other: pd.DataFrame, grid: pd.DataFrame, keys: list[str], log: IngestLog) -> np.ndarray:
    """Each grid row's series code in the other table, which may have only some of the keys."""
    labels, series = grid["__series"].cat.categories, log.series
    if tuple(keys) != series:
        if keys and (labels.str.count("/") >= len(series)).any():
            log.refuse(
                f'{other["__file"][0]} cannot be matched to series whose names hold a "/". Give it all the '
                "data.series columns."
            )
        labels = pd.Index(["/".join(label.split("/")[series.index(key)] for key in keys) for label in labels])
    return other["__series"].cat.categories.get_indexer(labels)[grid["__series"].cat.codes.to_numpy()]


def _look_up(
    other: pd.DataFrame, name: str, series: np.ndarray, earliest: np.ndarray, latest: np.ndarray
) -> pd.Series:
    """For each row, its series' last value between two steps."""
    known = other[other[name].notna()]
    if known.empty:
        return pd.Series(np.nan, range(len(series)))
    own, steps = known["__series"].cat.codes.to_numpy().astype(np.int64), known["__step"].to_numpy()
    # One sorted number for each series and step lets one search serve all series.
    low, size = steps.min(), np.ptp(steps) + 2
    wanted = series * size + np.clip(latest - low, -1, size - 2)
    place = np.searchsorted(own * size + steps - low, wanted, side="right") - 1
    fits = (place >= 0) & (own[place] == series) & (steps[place] >= earliest) & (steps[place] <= latest)
    return pd.Series(known[name].array.take(np.where(fits, place, -1), allow_fill=True))
