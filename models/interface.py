"""What every kind of forecaster provides."""

from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, Self

import numpy as np
from pydantic import BaseModel

from nightcast.models.grid import Grid
from nightcast.schemas.base import Document
from nightcast.schemas.models import ModelSpec
from nightcast.schemas.plan import Problem


class Layer(BaseModel):
    name: str
    output: str
    params: int


class Facts(Document):
    """What the report shows of a fitted model."""

    params: int = 0
    layers: list[Layer] = []
    loss: list[float] = []  # by epoch, or by round of training
    holdout_loss: list[float] = []


@dataclass(frozen=True)
class Training:
    """A history and its windows. `holdout` is the latest of them, kept apart to decide when to stop."""

    grid: Grid
    everything: np.ndarray  # offsets
    train: np.ndarray  # those whose targets end before the holdout's begin
    holdout: np.ndarray
    new: float = 1.0  # the share of the rows that a parent has not seen

    @property
    def renewal(self) -> float:
        """How much of a usual warm start is due: a night's few rows need less than a whole period's."""
        return min(max(100 * self.new, 0.25), 1.0)


class Forecaster(Protocol):
    """A fitted model: there is no way to make one but to fit or load it."""

    facts: Facts

    @classmethod
    def fit(cls, training: Training, spec: ModelSpec, problem: Problem, parent: Self | None) -> Self:
        """Learn from the history. `parent` is the same model fitted to a shorter one, to go on from."""

    @classmethod
    def load(cls, folder: Path, spec: ModelSpec, problem: Problem) -> Self: ...

    def save(self, folder: Path) -> None: ...

    def forecast(self, grid: Grid, offsets: np.ndarray) -> np.ndarray:
        """[n, targets, horizon] in the grid's units; NaN where a window is too short for this model."""


def lookback_of(spec: ModelSpec) -> int:
    assert spec.lookback is not None, "the split step gives every model a lookback"
    return spec.lookback


def least_depth(spec: ModelSpec, problem: Problem) -> int:
    """The fewest unbroken steps that a learned model can forecast from."""
    return lookback_of(spec) if spec.recipe == "plain" else min(lookback_of(spec), max(problem.season, 3))
