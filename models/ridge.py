"""A linear map from a window to all its leads, shared by every series and target."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from nightcast.models.effort import BUDGETS, MOST_CELLS
from nightcast.models.grid import Grid
from nightcast.models.interface import Facts, Training, lookback_of
from nightcast.models.windows import Windows
from nightcast.schemas.models import ModelSpec
from nightcast.schemas.plan import Problem

PENALTIES = (1e-4, 1e-3, 1e-2, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 1e3)
ALIKE = 0.003
MOST_LAGS = 384
KNOWN_COLUMNS = 128
ROBUST_PASSES = 4


@dataclass
class Ridge:
    """forecast = last + scale × (inputs @ weights), so that a heavy penalty gives the naive forecast."""

    spec: ModelSpec
    problem: Problem
    weights: np.ndarray  # [inputs, H]
    penalty: float
    error: float  # its mean absolute error on its training windows, in units of their scale

    @property
    def facts(self) -> Facts:
        return Facts(params=self.weights.size)

    @classmethod
    def fit(cls, training: Training, spec: ModelSpec, problem: Problem, parent: Self | None) -> Self:
        earlier = parent or cls.tuned(training, spec, problem)
        refitted = cls.solved(sample(training.grid, training.everything, spec, problem), earlier.penalty)
        return replace(refitted, error=earlier.error)  # models that correct this one go on in the same unit

    @classmethod
    def tuned(cls, training: Training, spec: ModelSpec, problem: Problem) -> Self:
        """Fitted without the holdout, with the penalty that does best on it."""
        train = sample(training.grid, training.train, spec, problem)
        holdout = sample(training.grid, training.holdout, spec, problem)
        if not len(holdout):
            return cls.solved(train, 1.0)
        system = _System(train)
        inputs, targets = _inputs(holdout), _targets(holdout)
        power = 2 if problem.metric == "rmse" else 1
        losses = [
            np.nanmean(np.abs(inputs @ system.solve(penalty) - targets) ** power) for penalty in PENALTIES
        ]
        # One short holdout cannot tell close penalties apart, so take the middle of those rated alike.
        alike = np.array(PENALTIES)[np.array(losses) <= min(losses) * (1 + ALIKE * power)]
        penalty = float(np.exp(np.log(alike).mean()))
        return cls._from(system, penalty)

    @classmethod
    def solved(cls, windows: Windows, penalty: float) -> Self:
        return cls._from(_System(windows), penalty)

    @classmethod
    def _from(cls, system: "_System", penalty: float) -> Self:
        windows, weights = system.windows, system.solve_robustly(penalty)
        error = np.nanmean(np.abs(system.inputs @ weights - system.targets) * _unit(windows) / windows.scale)
        return cls(windows.spec, windows.problem, weights, penalty, max(float(error), 1e-3))

    @classmethod
    def load(cls, folder: Path, spec: ModelSpec, problem: Problem) -> Self:
        with np.load(folder / "ridge.npz") as stored:
            return cls(spec, problem, stored["weights"], float(stored["penalty"]), float(stored["error"]))

    def save(self, folder: Path) -> None:
        np.savez(folder / "ridge.npz", weights=self.weights, penalty=self.penalty, error=self.error)

    def forecast(self, grid: Grid, offsets: np.ndarray) -> np.ndarray:
        windows = Windows.at(grid, offsets, self.spec, self.problem)
        return windows.spread_out(offsets, self.apply(windows) if len(windows) else np.empty((0, 1)))

    def apply(self, windows: Windows) -> np.ndarray:
        """[n, H]"""
        return windows.last + _unit(windows) * (_inputs(windows) @ self.weights)


def sample(grid: Grid, offsets: np.ndarray, spec: ModelSpec, problem: Problem, cells: int = 0) -> Windows:
    """As many of these windows as the effort allows, where each also brings `cells` numbers."""
    width = lookback_of(spec) + problem.horizon + 4 * (grid.past.shape[1] + grid.known.shape[1]) + cells
    most = min(BUDGETS[problem.effort].windows, MOST_CELLS // width)
    return Windows.at(grid, offsets, spec, problem).thinned(most, np.random.default_rng(spec.seed))


class _System:
    """The normal equations, factorised once for every penalty and every pass."""

    def __init__(self, windows: Windows) -> None:
        self.windows, self.inputs, self.targets = windows, _inputs(windows), _targets(windows)
        self.robust = windows.problem.metric != "rmse"
        self.seen = ~np.isnan(self.targets)
        count = len(self.inputs)
        # Neighbouring lags are nearly equal, so the products are summed in double precision.
        blocks = np.array_split(self.inputs, -(-count // 1024))
        values, self.vectors = np.linalg.eigh(
            sum((block.T @ block).astype(float) for block in blocks) / count
        )
        self.values = np.maximum(values, 1e-7 * values[-1])
        self.moments = self.inputs.T @ np.nan_to_num(self.targets) / np.maximum(self.seen.sum(axis=0), 1)

    def solve(self, penalty: float, moments: np.ndarray | None = None) -> np.ndarray:
        moments = self.moments if moments is None else moments
        weights = self.vectors @ (self.vectors.T @ moments / (self.values[:, None] + penalty))
        return weights.astype(np.float32)

    def solve_robustly(self, penalty: float) -> np.ndarray:
        """Majorise Huber's loss: refit to the fit plus its clipped errors. A missing target has no error."""
        weights = self.solve(penalty)
        for _ in range(ROBUST_PASSES if self.robust or not self.seen.all() else 0):
            errors = np.nan_to_num(self.targets - self.inputs @ weights)
            gain = 1.0
            if self.robust:
                limit = 0.7 * np.abs(errors).sum(axis=0) / np.maximum(self.seen.sum(axis=0), 1)
                errors, gain = np.clip(errors, -limit, limit).astype(np.float32), 1.8
            weights += self.solve(penalty, gain * (self.inputs.T @ errors) / len(errors) - penalty * weights)
        return weights


def _unit(windows: Windows) -> np.ndarray:
    """What errors are measured in: squared errors weigh volatile stretches most, and so must the fit."""
    return np.ones_like(windows.scale) if windows.problem.metric == "rmse" else windows.scale


def _targets(windows: Windows) -> np.ndarray:
    return (windows.actual - windows.last) / _unit(windows)


def _lags(windows: Windows) -> np.ndarray:
    """The window before its last step. Of a long one, the older part is pooled into as many means."""
    before = windows.history[:, :-1]
    width = -(-(before.shape[1] - MOST_LAGS) // MOST_LAGS)
    if width <= 1:
        return before
    older = before[:, (before.shape[1] - MOST_LAGS) % width : -MOST_LAGS]
    return np.concatenate(
        [older.reshape(len(before), -1, width).mean(axis=2), before[:, -MOST_LAGS:]], axis=1
    )


def _inputs(windows: Windows) -> np.ndarray:
    count, horizon = len(windows), windows.problem.horizon
    # Inputs are divided as the target is, or their effect would grow with the window's scale.
    parts = [_lags(windows) - windows.last, windows.context]
    if columns := windows.known.shape[1]:
        points = np.unique(
            np.linspace(0, horizon - 1, max(KNOWN_COLUMNS // (2 * columns), 1)).round().astype(int)
        )
        before = windows.rows_back(windows.season - 1 - points % windows.season)
        parts += [windows.known[rows].reshape(count, -1) for rows in (windows.leads[:, points], before)]
    measured = sum(part.shape[1] for part in parts)
    parts += [windows.calendar(windows.leads[:, 0]), np.ones((count, 1))]
    inputs = np.concatenate(parts, axis=1, dtype=np.float32)
    inputs[:, :measured] /= _unit(windows)
    return inputs
