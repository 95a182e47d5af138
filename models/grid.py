"""A scaled panel as arrays, from which windows are gathered by row offset."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from nightcast.schemas.panel import Role, columns

LEVEL_STEPS = 3


@dataclass(frozen=True)
class Grid:
    """R rows, sorted by series and step. A window is named by the row of its origin, its offset."""

    starts: np.ndarray  # [S + 1] each series' first row, then R
    observed: np.ndarray  # [R, targets] NaN where nothing was observed
    values: np.ndarray  # [R, targets] the same with gaps filled, to be used as inputs only
    past: np.ndarray  # [R, P] short gaps filled, NaN in long ones
    known: np.ndarray  # [R, K] likewise
    static: np.ndarray  # [S, C]
    time: pd.Series  # [R]
    steps: np.ndarray  # [R]

    @classmethod
    def of(cls, frame: pd.DataFrame, max_gap: int, season: int | None = None) -> Self:
        """With a `season`, every gap in a target is filled, by the season. Without, only short ones, flat."""
        starts = series_starts(frame)

        def block(role: Role) -> np.ndarray:
            return frame[columns(frame.columns, role)].to_numpy()

        observed = block("target")
        return cls(
            starts=starts,
            observed=observed,
            values=fill_by_season(observed, starts, season)
            if season
            else fill_forward(observed, starts, max_gap),
            past=fill_forward(block("past").astype(np.float32, copy=False), starts, max_gap),
            known=fill_forward(block("known").astype(np.float32, copy=False), starts, max_gap),
            static=frame[columns(frame.columns, "static")].iloc[starts[:-1]].to_numpy(np.float32),
            time=frame["time"],
            steps=frame["step"].to_numpy(),
        )

    @property
    def targets(self) -> int:
        return self.observed.shape[1]

    def series_of(self, offsets: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.starts, offsets, side="right") - 1

    def depth(self, offsets: np.ndarray) -> np.ndarray:
        """[n, targets] how many steps end at each origin with no long gap among them."""
        run_starts = [rows[np.searchsorted(rows, offsets, side="right") - 1] for rows in self._run_starts]
        lengths = offsets[:, None] + 1 - np.stack(run_starts, axis=1)
        return np.where(np.isnan(self.values[offsets]), 0, lengths)

    def around(self, offsets: np.ndarray, first: int, last: int) -> tuple[np.ndarray, np.ndarray]:
        """The rows from `first` to `last` steps after each origin, held within its series, and which exist."""
        rows = offsets[:, None] + np.arange(first, last + 1)
        series = self.series_of(offsets)[:, None]
        held = np.clip(rows, self.starts[series], self.starts[series + 1] - 1)
        return held, held == rows

    def after(self, offsets: np.ndarray, targets: np.ndarray, horizon: int) -> np.ndarray:
        """[n, horizon] what followed each origin. Filled values are NaN, so nothing is trained toward them."""
        rows, exists = self.around(offsets, 1, horizon)
        return np.where(exists, self.observed[rows, targets[:, None]], np.nan)

    @cached_property
    def local_time(self) -> np.ndarray:
        """[R]"""
        return (self.time.dt.tz_localize(None) if self.time.dtype.kind == "M" else self.time).to_numpy()

    @cached_property
    def _run_starts(self) -> list[np.ndarray]:
        """For each target, the first row of every unbroken run."""
        return [
            np.union1d(self.starts[:-1], np.flatnonzero(np.isnan(column)) + 1) for column in self.values.T
        ]


def series_starts(frame: pd.DataFrame) -> np.ndarray:
    codes = frame["series"].cat.codes.to_numpy()
    return np.concatenate([[0], np.flatnonzero(codes[1:] != codes[:-1]) + 1, [len(codes)]])


def fill_forward(values: np.ndarray, starts: np.ndarray, limit: int) -> np.ndarray:
    """Carry each column's last value forward within its series, for at most `limit` steps."""
    if limit == 0 or not np.isnan(values).any():
        return values
    series = np.repeat(np.arange(len(starts) - 1), np.diff(starts))
    return pd.DataFrame(values).groupby(series, sort=False).ffill(limit=limit).to_numpy(values.dtype)


def observed_ends(frame: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """The first and the last row with an observed target, of each series that has one."""
    seen = np.flatnonzero(frame[columns(frame.columns, "target")].notna().to_numpy().any(axis=1))
    edges = np.searchsorted(seen, series_starts(frame))
    has_any = edges[:-1] < edges[1:]
    return seen[edges[:-1][has_any]], seen[edges[1:][has_any] - 1]


def row_ranges(firsts: np.ndarray, lasts: np.ndarray) -> np.ndarray:
    """Every row from each first to its last, in one array."""
    lengths = lasts - firsts + 1
    return np.arange(lengths.sum()) + np.repeat(firsts - (lengths.cumsum() - lengths), lengths)


def fill_by_season(values: np.ndarray, starts: np.ndarray, season: int) -> np.ndarray:
    """Fill each gap from earlier rows alone: the last season, at the level just before the gap."""
    if not (missing := np.isnan(values)).any():
        return values
    filled = fill_forward(values, starts, len(values)).copy()
    rows, targets = np.nonzero(missing & ~np.isnan(filled))
    last_seen = np.maximum.accumulate(np.where(missing, 0, np.arange(len(values))[:, None]), axis=0)[
        rows, targets
    ]
    has_season = (
        last_seen - season - LEVEL_STEPS + 1 >= starts[np.searchsorted(starts, rows, side="right") - 1]
    )
    rows, targets, last_seen = rows[has_season], targets[has_season], last_seen[has_season]
    in_phase = rows - np.ceil((rows - last_seen) / season).astype(int) * season
    recent = last_seen[:, None] - np.arange(LEVEL_STEPS)
    for _ in range(2 if season > 1 else 0):  # the season before may have had a gap too
        rise = (filled[recent, targets[:, None]] - filled[recent - season, targets[:, None]]).mean(axis=1)
        seasonal = filled[in_phase, targets] + rise
        filled[rows, targets] = np.where(np.isnan(seasonal), filled[rows, targets], seasonal)
    return filled


def rows_of(frame: pd.DataFrame, series: pd.Series, steps: np.ndarray) -> np.ndarray:
    """The panel's row for each series and step; -1 where it has none."""
    starts = series_starts(frame)
    found = pd.Index(frame["series"].iloc[starts[:-1]].astype(str)).get_indexer(series.astype(str))
    rows = starts[found] + steps - frame["step"].to_numpy()[starts[:-1]][found]
    return np.where((found >= 0) & (starts[found] <= rows) & (rows < starts[found + 1]), rows, -1)
