"""Windows in the form that the learned forecasters share: one target each, with its own level and scale."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from nightcast.models.calendar_inputs import calendar_inputs
from nightcast.models.grid import Grid
from nightcast.models.interface import least_depth, lookback_of
from nightcast.schemas.models import ModelSpec
from nightcast.schemas.plan import Problem


@dataclass(frozen=True)
class Windows:
    """n windows of L steps, each followed by H leads. Values are z-scores of their series."""

    grid: Grid
    spec: ModelSpec
    problem: Problem
    offsets: np.ndarray  # [n]
    targets: np.ndarray  # [n]
    depth: np.ndarray  # [n]

    @classmethod
    def at(cls, grid: Grid, offsets: np.ndarray, spec: ModelSpec, problem: Problem) -> Self:
        """A window for each origin and target that has enough steps behind it."""
        depth = grid.depth(offsets)
        which, targets = np.nonzero(depth >= least_depth(spec, problem))
        return cls(grid, spec, problem, offsets[which], targets, depth[which, targets])

    def __len__(self) -> int:
        return len(self.offsets)

    def only(self, kept: np.ndarray) -> Self:
        return replace(self, offsets=self.offsets[kept], targets=self.targets[kept], depth=self.depth[kept])

    def thinned(self, most: int, rng: np.random.Generator) -> Self:
        return self if len(self) <= most else self.only(np.sort(rng.choice(len(self), most, replace=False)))

    def spread_out(self, offsets: np.ndarray, forecasts: np.ndarray) -> np.ndarray:
        """Put [n, H] forecasts in their places among [offsets, targets, H]."""
        placed = np.full((len(offsets), self.grid.targets, self.problem.horizon), np.nan)
        placed[np.searchsorted(offsets, self.offsets), self.targets] = forecasts
        return placed

    @property
    def season(self) -> int:
        """The season, if a window is long enough to hold two."""
        return self.problem.season if 2 * self.problem.season <= lookback_of(self.spec) else 1

    def rows_back(self, back: np.ndarray) -> np.ndarray:
        """[n, len(back)] the rows that many steps before each origin.

        A window stops at its series' start or at a long gap; beyond that, its earliest season repeats.
        """
        rows = self.offsets[:, None] - back
        short = np.flatnonzero(self.depth <= back.max())
        beyond = np.maximum(back - self.depth[short, None] + 1, 0)
        rows[short] += -(-beyond // self.season) * self.season
        return rows

    @cached_property
    def history(self) -> np.ndarray:
        """[n, L]"""
        lookback, values = lookback_of(self.spec), self.grid.values
        history, whole = np.empty((len(self), lookback), np.float32), self.depth >= lookback
        if whole.any():  # copying runs of rows is far quicker than indexing each
            runs = np.lib.stride_tricks.sliding_window_view(values, lookback, axis=0)
            history[whole] = runs[self.offsets[whole] + 1 - lookback, self.targets[whole]]
        if not whole.all():
            short = self.only(~whole)
            history[~whole] = values[short.rows_back(np.arange(lookback)[::-1]), short.targets[:, None]]
        return history

    @cached_property
    def last(self) -> np.ndarray:
        """[n, 1]"""
        return self.history[:, -1:]

    @cached_property
    def spread(self) -> np.ndarray:
        """[n, 1] the window's own standard deviation, with a little of its series'."""
        return self.history.std(axis=1, keepdims=True) + 0.05

    @cached_property
    def scale(self) -> np.ndarray:
        """[n, 1] the size of error to expect: the mean change over a season, which is MASE's unit."""
        changes = self.history[:, self.season :] - self.history[:, : -self.season]
        np.abs(changes, out=changes)
        real = np.clip(np.minimum(self.depth, self.history.shape[1]) - self.season, 0, None)[:, None]
        # One imagined change of half the spread steadies a window that holds few real ones.
        total = changes.sum(axis=1, keepdims=True) + 0.5 * self.spread
        return (total / (real + 1) + 0.005 * self.spread).astype(np.float32)

    @cached_property
    def leads(self) -> np.ndarray:
        """[n, H] the rows to forecast."""
        return self.grid.ahead(self.offsets, self.problem.horizon)[0]

    @cached_property
    def actual(self) -> np.ndarray:
        """[n, H] NaN where nothing was observed: filled values are never trained toward."""
        rows, exists = self.grid.ahead(self.offsets, self.problem.horizon)
        return np.where(exists, self.grid.observed[rows, self.targets[:, None]], np.nan)

    @cached_property
    def known(self) -> np.ndarray:
        """[R, K] where a value is missing, the training mean."""
        return np.nan_to_num(self.grid.known if self.spec.use_known else self.grid.known[:, :0])

    def calendar(self, rows: np.ndarray) -> np.ndarray:
        return calendar_inputs(self.grid.time, rows, self.problem)

    @cached_property
    def context(self) -> np.ndarray:
        """[n, C] the inputs as they stood at the origin and how they had moved, and what the series is."""
        rows = self.rows_back(
            np.array([0, max(self.season // 8, 1), max(self.season // 2, 2), max(self.season, 4)])
        )
        rows = np.maximum(rows, (self.offsets - self.depth + 1)[:, None])
        inputs = np.nan_to_num(np.concatenate([self.grid.past[rows], self.grid.known[rows]], axis=2))
        static = np.nan_to_num(self.grid.static[self.grid.series_of(self.offsets)])
        changes = (inputs[:, :1] - inputs[:, 1:]).reshape(len(self), -1)
        return np.concatenate([inputs[:, 0], changes, static], axis=1, dtype=np.float32)
