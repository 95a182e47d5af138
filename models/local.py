"""Forecasters that work from each window alone, and so have nothing to learn."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np

from nightcast.models.baselines import naive, seasonal_naive
from nightcast.models.grid import Grid
from nightcast.models.interface import Facts, Training, lookback_of
from nightcast.models.smoothing import smoothing
from nightcast.schemas.models import ModelSpec
from nightcast.schemas.plan import Problem

METHODS = {"naive": naive, "seasonal_naive": seasonal_naive, "smoothing": smoothing}


@dataclass
class Local:
    spec: ModelSpec
    problem: Problem
    facts: Facts = field(default_factory=Facts)

    @classmethod
    def fit(cls, training: Training | None, spec: ModelSpec, problem: Problem, parent: Self | None) -> Self:
        return cls(spec, problem)

    @classmethod
    def load(cls, folder: Path, spec: ModelSpec, problem: Problem) -> Self:
        return cls(spec, problem)

    def save(self, folder: Path) -> None:
        """The settings, which the train step stores, are the whole model."""

    def forecast(self, grid: Grid, offsets: np.ndarray) -> np.ndarray:
        targets = np.tile(np.arange(grid.targets), len(offsets))
        windows = grid.behind(np.repeat(offsets, grid.targets), targets, lookback_of(self.spec))
        forecasts = METHODS[self.spec.kind](windows, self.problem.horizon, self.problem.season)
        return forecasts.reshape(len(offsets), grid.targets, -1)
