"""Windows with no gaps, each with its own level and scale: the form that the built-in learners share."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from nightcast.models.calendar_inputs import calendar_inputs
from nightcast.models.contract import Model
from nightcast.models.effort import BUDGETS, MOST_CELLS
from nightcast.models.forecast import Forecast
from nightcast.models.windows import Windows
from nightcast.schemas.errors import InputError
from nightcast.schemas.plan import Problem


class CentringModel(Model):
    """A model that learns from `FilledWindows`."""

    def choose_lookback(self, problem: Problem, default: int) -> int:
        if (lookback := self.lookback or default) < 2:
            raise InputError("it centres each window, which takes a lookback of at least 2. Raise it.")
        return lookback


@dataclass(frozen=True)
class FilledWindows(Windows):
    """Values are z-scores of their series."""

    use_known: bool = True

    @classmethod
    def of(cls, windows: Windows, model: Model) -> Self:
        fields = windows.grid, windows.problem, windows.lookback, windows.offsets, windows.targets
        return cls(*fields, use_known=model.use_known)

    @cached_property
    def depth(self) -> np.ndarray:
        """[n] how many unbroken steps end at each origin."""
        return self.grid.depth(self.offsets)[np.arange(len(self)), self.targets]

    @property
    def is_deep_enough(self) -> np.ndarray:
        return self.depth >= min(self.lookback, max(self.problem.season, 3))

    @property
    def season(self) -> int:
        """The season, if a window is long enough to hold two."""
        return self.problem.season if 2 * self.problem.season <= self.lookback else 1

    def rows_back(self, back: np.ndarray) -> np.ndarray:
        """[n, len(back)] the rows that many steps before each origin.

        A window stops at its series' start or at a long gap; beyond that, its earliest season repeats.
        """
        rows = self.offsets[:, None] - back
        short = np.flatnonzero(self.depth <= back.max())
        beyond = np.maximum(back - self.depth[short, None] + 1, 0)
        rows[short] += np.ceil(beyond / self.season).astype(int) * self.season
        return rows

    @cached_property
    def history(self) -> np.ndarray:
        """[n, L]"""
        lookback, values = self.lookback, self.grid.values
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
        real_changes = np.clip(np.minimum(self.depth, self.lookback) - self.season, 0, None)[:, None]
        # One imagined change of half the spread steadies a window that holds few real ones.
        total = changes.sum(axis=1, keepdims=True) + 0.5 * self.spread
        return (total / (real_changes + 1) + 0.005 * self.spread).astype(np.float32)

    @cached_property
    def leads(self) -> np.ndarray:
        """[n, H] the rows to forecast."""
        return self.grid.around(self.offsets, 1, self.horizon)[0]

    @cached_property
    def actual(self) -> np.ndarray:
        """[n, H] for training."""
        return self.grid.after(self.offsets, self.targets, self.horizon)

    @cached_property
    def known(self) -> np.ndarray:
        """[R, K] where a value is missing, the training mean."""
        return np.nan_to_num(self.grid.known if self.use_known else self.grid.known[:, :0])

    def calendar(self, rows: np.ndarray) -> np.ndarray:
        return calendar_inputs(self.grid.time, rows, self.problem)

    @cached_property
    def context(self) -> np.ndarray:
        """[n, C] the inputs as they stood at the origin and how they had moved, and what the series is."""
        back = np.array([0, max(self.season // 8, 1), max(self.season // 2, 2), max(self.season, 4)])
        rows = np.maximum(self.rows_back(back), (self.offsets - self.depth + 1)[:, None])
        inputs = np.nan_to_num(np.concatenate([self.grid.past[rows], self.grid.known[rows]], axis=2))
        changes = (inputs[:, :1] - inputs[:, 1:]).reshape(len(self), -1)
        static = np.nan_to_num(self.static_inputs)
        return np.concatenate([inputs[:, 0], changes, static], axis=1, dtype=np.float32)


def sample(windows: Windows, model: Model, extra_cells: int = 0) -> FilledWindows:
    """As many of these windows as the effort allows, where each also brings `extra_cells` numbers."""
    grid, filled = windows.grid, FilledWindows.of(windows, model)
    cells = windows.lookback + windows.horizon + 4 * (grid.past.shape[1] + grid.known.shape[1]) + extra_cells
    most = min(BUDGETS[windows.problem.effort].windows, MOST_CELLS // cells)
    return filled.only(filled.is_deep_enough).thinned(most, np.random.default_rng(model.seed))


def forecast_filled(
    windows: Windows, model: Model, predict: Callable[[FilledWindows], np.ndarray]
) -> Forecast:
    """Apply `predict` to the windows that end in enough unbroken steps. The others get NaN."""
    filled = FilledWindows.of(windows, model)
    point = np.full((len(windows), windows.horizon), np.nan)
    if (usable := filled.is_deep_enough).any():
        point[usable] = predict(filled.only(usable))
    return Forecast(point)
