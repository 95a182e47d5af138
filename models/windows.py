"""What a model is shown: for each origin and target, the rows up to the origin and the inputs known ahead."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from nightcast.models.grid import Grid
from nightcast.schemas.plan import Problem


@dataclass(frozen=True)
class Windows:
    """n windows of L steps that end at their origins, each followed by H leads.

    Values are NaN before a series begins and where nothing was observed. No property reaches past an origin,
    except for what is known ahead. `grid` does, so a model that reads it must keep to `offsets` itself.
    """

    grid: Grid
    problem: Problem
    lookback: int
    offsets: np.ndarray  # [n] each origin's row in the grid
    targets: np.ndarray  # [n] which target
    is_backtest: bool = False  # if so, a model may save work by reusing what it found at an earlier origin

    @classmethod
    def at(
        cls, grid: Grid, origins: np.ndarray, problem: Problem, lookback: int, is_backtest: bool = False
    ) -> Self:
        """A window for each origin and target, target by target within an origin."""
        targets = np.tile(np.arange(grid.targets), len(origins))
        return cls(grid, problem, lookback, np.repeat(origins, grid.targets), targets, is_backtest)

    def __len__(self) -> int:
        return len(self.offsets)

    def only(self, kept: np.ndarray) -> Self:
        return replace(self, offsets=self.offsets[kept], targets=self.targets[kept])

    def thinned(self, most: int, rng: np.random.Generator) -> Self:
        return self if len(self) <= most else self.only(np.sort(rng.choice(len(self), most, replace=False)))

    @property
    def horizon(self) -> int:
        return self.problem.horizon

    @cached_property
    def length(self) -> np.ndarray:
        """[n] the steps from each series' start to the origin."""
        return self.offsets + 1 - self.grid.starts[self.grid.series_of(self.offsets)]

    @cached_property
    def history(self) -> np.ndarray:
        """[n, L] the target."""
        rows, exists = self.grid.around(self.offsets, 1 - self.lookback, 0)
        return np.where(exists, self.grid.observed[rows, self.targets[:, None]], np.nan)

    @cached_property
    def past_inputs(self) -> np.ndarray:
        """[n, L, columns]"""
        rows, exists = self.grid.around(self.offsets, 1 - self.lookback, 0)
        return np.where(exists[:, :, None], self.grid.past[rows], np.nan)

    @cached_property
    def known_inputs(self) -> np.ndarray:
        """[n, L + H, columns]"""
        rows, exists = self.grid.around(self.offsets, 1 - self.lookback, self.horizon)
        return np.where(exists[:, :, None], self.grid.known[rows], np.nan)

    @cached_property
    def static_inputs(self) -> np.ndarray:
        """[n, columns]"""
        return self.grid.static[self.grid.series_of(self.offsets)]

    @cached_property
    def times(self) -> np.ndarray:
        """[n, L + H] on the local clock, or row numbers. Before a series begins, its first time repeats."""
        rows, _ = self.grid.around(self.offsets, 1 - self.lookback, self.horizon)
        return self.grid.local_time[rows]
