"""Bring the values of joined and future files onto the panel's rows."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from nightcast.reading.checks.alignment import NO_DELAY, Alignment
from nightcast.reading.checks.delays import find_delays
from nightcast.reading.log import IngestLog, count, quote_all
from nightcast.schemas.calendar import Calendar
from nightcast.schemas.data import DataSpec
from nightcast.schemas.layout import Delay


@dataclass
class InputTable:
    """A joined or future file, with one row for each series and step of its own."""

    key: str
    rows: pd.DataFrame
    alignment: Alignment | None  # None for a list of static values, which has no time
    delays: dict[str, Delay]

    @property
    def is_future(self) -> bool:
        return self.key == "future"

    def last_known_step(self, data: DataSpec) -> int | None:
        """The last of the panel's steps for which the table has a `known` input."""
        names = [name for name in data.known if name in self.rows]
        if not names or self.alignment is None:
            return None
        last = int(self.rows["__step"].max())
        if self.is_future:
            return self.alignment.last_within(last)
        return max(self.alignment.last_served(last, self.delays.get(name, NO_DELAY)) for name in names)

    def usable_steps(self, name: str, steps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each of the panel's steps, the first and last of the table's whose value it may take."""
        if self.alignment is None:
            return np.zeros_like(steps), np.zeros_like(steps)
        if self.is_future:
            holding = self.alignment.holding(steps)
            return holding, holding
        return self.alignment.usable(steps, self.delays.get(name, NO_DELAY))


def align_table(
    key: str, rows: pd.DataFrame, main: Calendar, last_step: int, data: DataSpec, log: IngestLog
) -> InputTable:
    """`last_step` is the panel's last with a target."""
    form = log.tables[key]
    if form.time and not form.time.columns:
        return InputTable(key, rows, None, {})
    alignment = Alignment(form.calendar or main, main)
    delays = {} if key == "future" else find_delays(key, rows, alignment, last_step, data, log)
    return InputTable(key, rows, alignment, delays)


def join_inputs(
    table: InputTable, grid: pd.DataFrame, is_ahead: np.ndarray, data: DataSpec, log: IngestLog
) -> None:
    """Add the table's columns to the grid. `is_ahead` marks the rows after a series' last target."""
    names = [name for name in (data.known if table.is_future else data.roles) if name in table.rows]
    series = _match_series(table.rows, grid, log.keys[table.key], log)
    codes, steps = pd.factorize(grid["__step"].to_numpy())
    found = np.zeros(len(grid), bool)
    for name in names:
        earliest, latest = table.usable_steps(name, steps)
        values = _look_up(table.rows, name, series, earliest[codes], latest[codes])
        is_given = values.notna().to_numpy()
        if table.is_future:
            is_given = is_given & is_ahead
            values = _fill(grid[name], is_given, values)
        grid[name] = values
        found |= is_given
    text = f"{table.rows['__file'][0]} gave {quote_all(names)} for {count(found.sum(), 'row')}"
    if table.alignment and table.alignment.is_coarser and not table.is_future:
        text += f"; it is {table.alignment.own.describe()}, and no value counts before the end of its period"
    log.note("inferred" if found.any() else "warning", f"{text}.")


def _fill(column: pd.Series, where: np.ndarray, values: pd.Series) -> pd.Series:
    if values.dtype == "category" or column.dtype == "category":
        return column.astype("str").mask(where, values.astype("str")).astype("category")
    return column.mask(where, values)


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
