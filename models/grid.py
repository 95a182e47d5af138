"""A scaled panel as arrays, from which windows are gathered by row offset."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from nightcast.schemas.panel import Role, columns


@dataclass(frozen=True)
class Grid:
    """R rows, sorted by series and step. A window is named by the row of its origin, its offset."""

    starts: np.ndarray  # [S + 1] each series' first row, then R
    observed: np.ndarray  # [R, targets] NaN where nothing was observed
    values: np.ndarray  # [R, targets] the same with short gaps filled, to be used as inputs only
    past: np.ndarray  # [R, P] short gaps filled, NaN in long ones
    known: np.ndarray  # [R, K] likewise
    static: np.ndarray  # [S, C]
    time: pd.Series  # [R]

    @classmethod
    def of(cls, frame: pd.DataFrame, max_gap: int) -> Self:
        starts = series_starts(frame)

        def block(role: Role) -> np.ndarray:
            return frame[columns(frame.columns, role)].to_numpy()

        observed = block("target")
        return cls(
            starts=starts,
            observed=observed,
            values=fill_forward(observed, starts, max_gap),
            past=fill_forward(block("past").astype(np.float32, copy=False), starts, max_gap),
            known=fill_forward(block("known").astype(np.float32, copy=False), starts, max_gap),
            static=frame[columns(frame.columns, "static")].iloc[starts[:-1]].to_numpy(np.float32),
            time=frame["time"],
        )

    @property
    def targets(self) -> int:
        return self.observed.shape[1]

    def series_of(self, offsets: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.starts, offsets, side="right") - 1

    def depth(self, offsets: np.ndarray) -> np.ndarray:
        """[n, targets] how many steps end at each origin with no long gap among them."""
        floors = [floors[np.searchsorted(floors, offsets, side="right") - 1] for floors in self._floors]
        return np.where(np.isnan(self.values[offsets]), 0, offsets[:, None] + 1 - np.stack(floors, axis=1))

    def ahead(self, offsets: np.ndarray, horizon: int) -> tuple[np.ndarray, np.ndarray]:
        """[n, horizon] the rows after each origin, held at its series' end, and whether they exist."""
        rows = offsets[:, None] + np.arange(1, horizon + 1)
        last = self.starts[self.series_of(offsets) + 1, None] - 1
        return np.minimum(rows, last), rows <= last

    def behind(self, offsets: np.ndarray, targets: np.ndarray, lookback: int) -> np.ndarray:
        """[n, lookback] observed values up to each origin; NaN in gaps and before the series began."""
        rows = offsets[:, None] + np.arange(1 - lookback, 1)
        first = self.starts[self.series_of(offsets), None]
        return np.where(rows >= first, self.observed[np.maximum(rows, first), targets[:, None]], np.nan)

    @cached_property
    def _floors(self) -> list[np.ndarray]:
        """For each target, the rows where a window may begin at the earliest."""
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
