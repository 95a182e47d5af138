"""A linear map from a window to all its leads, shared by every series and target."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
from pydantic import PositiveFloat

from nightcast.models.contract import FitSummary, Forecaster, Model, TrainingSet
from nightcast.models.filled_windows import CentringModel, FilledWindows, forecast_filled, sample
from nightcast.models.forecast import Forecast
from nightcast.models.windows import Windows
from nightcast.schemas.plan import Problem

PENALTIES = (1e-4, 1e-3, 1e-2, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 1e3)
ALIKE = 0.003
MOST_LAGS = 384
KNOWN_COLUMNS = 128
ROBUST_PASSES = 4


class Ridge(CentringModel):
    alpha: PositiveFloat | None = None  # the penalty for each window; by default, chosen on the holdout

    @property
    def can_warm_start(self) -> bool:
        return True

    def cost(self, rows: int) -> float:
        return 1e10

    def fit(self, training: TrainingSet) -> Forecaster:
        return FittedRidge.fit_before_holdout(self, training, self.alpha).warm_start(training)

    def load(self, folder: Path, problem: Problem) -> Forecaster:
        return FittedRidge.load(self, folder)


@dataclass
class FittedRidge(Forecaster):
    """forecast = last + scale × (inputs @ weights), so that a heavy penalty gives the naive forecast."""

    model: Model  # a ridge, or a model that corrects one
    weights: np.ndarray  # [inputs, H]
    penalty: float
    error: float  # its mean absolute error on its training windows, in units of their scale

    @classmethod
    def fit_before_holdout(cls, model: Model, training: TrainingSet, penalty: float | None = None) -> Self:
        equations = _NormalEquations(sample(training.before_holdout, model))
        return cls._solve(
            model, equations, penalty or _best_penalty(equations, sample(training.holdout, model))
        )

    def warm_start(self, training: TrainingSet) -> Self:
        """Solved again on all the windows, with the same penalty."""
        solved = self._solve(self.model, _NormalEquations(sample(training.windows, self.model)), self.penalty)
        return replace(solved, error=self.error)  # models that correct this one go on in the same unit

    @classmethod
    def _solve(cls, model: Model, equations: "_NormalEquations", penalty: float) -> Self:
        windows, weights = equations.windows, equations.solve_robustly(penalty)
        errors = np.abs(equations.inputs @ weights - equations.targets) * _unit(windows) / windows.scale
        return cls(model, weights, penalty, max(float(np.nanmean(errors)), 1e-3))

    @classmethod
    def load(cls, model: Model, folder: Path) -> Self:
        with np.load(folder / "ridge.npz") as stored:
            return cls(model, stored["weights"], float(stored["penalty"]), float(stored["error"]))

    def save(self, folder: Path) -> None:
        np.savez(folder / "ridge.npz", weights=self.weights, penalty=self.penalty, error=self.error)

    def summary(self) -> FitSummary:
        return FitSummary(params=self.weights.size)

    def forecast(self, windows: Windows) -> Forecast:
        return forecast_filled(windows, self.model, self.predict)

    def predict(self, windows: FilledWindows) -> np.ndarray:
        """[n, H]"""
        return windows.last + _unit(windows) * (_inputs(windows) @ self.weights)


def _best_penalty(equations: "_NormalEquations", holdout: FilledWindows) -> float:
    if not len(holdout):
        return 1.0
    inputs, targets = _inputs(holdout), _targets(holdout)
    power = 2 if holdout.problem.metric == "rmse" else 1
    errors = (np.abs(inputs @ equations.solve(penalty) - targets) for penalty in PENALTIES)
    losses = np.array([np.nanmean(error**power) for error in errors])
    # One short holdout cannot tell close penalties apart, so take the middle of those rated alike.
    alike = np.array(PENALTIES)[losses <= losses.min() * (1 + ALIKE * power)]
    return float(np.exp(np.log(alike).mean()))


class _NormalEquations:
    """Factorised once for every penalty and every pass."""

    def __init__(self, windows: FilledWindows) -> None:
        self.windows, self.inputs, self.targets = windows, _inputs(windows), _targets(windows)
        self.robust = windows.problem.metric != "rmse"
        self.seen = ~np.isnan(self.targets)
        count = len(self.inputs)
        # Neighbouring lags are nearly equal, so the products are summed in double precision.
        blocks = np.array_split(self.inputs, math.ceil(count / 1024))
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


def _unit(windows: FilledWindows) -> np.ndarray:
    """What errors are measured in: squared errors weigh volatile stretches most, and so must the fit."""
    return np.ones_like(windows.scale) if windows.problem.metric == "rmse" else windows.scale


def _targets(windows: FilledWindows) -> np.ndarray:
    return (windows.actual - windows.last) / _unit(windows)


def _lags(windows: FilledWindows) -> np.ndarray:
    """The window before its last step. Of a long one, the older part is pooled into as many means."""
    before = windows.history[:, :-1]
    width = math.ceil((before.shape[1] - MOST_LAGS) / MOST_LAGS)
    if width <= 1:
        return before
    older = before[:, (before.shape[1] - MOST_LAGS) % width : -MOST_LAGS]
    return np.concatenate(
        [older.reshape(len(before), -1, width).mean(axis=2), before[:, -MOST_LAGS:]], axis=1
    )


def _inputs(windows: FilledWindows) -> np.ndarray:
    count, horizon = len(windows), windows.problem.horizon
    # Inputs are divided as the target is, or their effect would grow with the window's scale.
    parts = [_lags(windows) - windows.last, windows.context]
    if columns := windows.known.shape[1]:
        leads_read = max(KNOWN_COLUMNS // (2 * columns), 1)
        points = np.unique(np.linspace(0, horizon - 1, leads_read).round().astype(int))
        before = windows.rows_back(windows.season - 1 - points % windows.season)
        parts += [windows.known[rows].reshape(count, -1) for rows in (windows.leads[:, points], before)]
    measured = sum(part.shape[1] for part in parts)
    parts += [windows.calendar(windows.leads[:, 0]), np.ones((count, 1))]
    inputs = np.concatenate(parts, axis=1, dtype=np.float32)
    inputs[:, :measured] /= _unit(windows)
    return inputs
