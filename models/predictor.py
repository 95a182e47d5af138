"""One fitted model with all that it needs to forecast from a panel, in the data's units."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from nightcast.models.grid import Grid
from nightcast.models.interface import Facts, Forecaster, lookback_of
from nightcast.models.kinds import forecaster_for
from nightcast.models.origins import Origins
from nightcast.models.scaler import Scaler
from nightcast.schemas.base import Document
from nightcast.schemas.errors import TrainingError
from nightcast.schemas.models import LOCAL, ModelSpec
from nightcast.schemas.panel import columns
from nightcast.schemas.plan import Problem

# How many numbers the windows forecast together may hold.
CHUNK_CELLS = 20_000_000


class Fit(Document):
    """fit.json, beside a model's own files."""

    spec: ModelSpec
    problem: Problem
    facts: Facts
    seconds: float
    inputs: list[str] = []  # the scaled columns that it was fitted to
    windows: int = 0
    cutoff: int | None = None  # the last step that it saw
    warm: bool = False


@dataclass(frozen=True)
class Predictor:
    fit: Fit
    forecaster: Forecaster
    scaler: Scaler | None

    @classmethod
    def load(cls, folder: Path) -> Self:
        fit = Fit.read(folder / "fit.json")
        forecaster = forecaster_for(fit.spec).load(folder, fit.spec, fit.problem)
        return cls(fit, forecaster, None if fit.spec.kind in LOCAL else Scaler.load(folder))

    def save(self, folder: Path) -> None:
        self.fit.write(folder / "fit.json")
        self.forecaster.save(folder)
        if self.scaler:
            self.scaler.save(folder)

    @property
    def reach(self) -> int:
        """How many steps up to an origin its forecast can depend on."""
        return lookback_of(self.fit.spec) + self.fit.problem.max_gap

    def forecast(self, frame: pd.DataFrame, origins: Origins) -> tuple[np.ndarray, np.ndarray]:
        """[windows, H] forecasts, and [windows] where a baseline had to stand in."""
        if not (needed := frame["step"] >= origins["step"].min() - self.reach).all():
            frame = frame[needed].reset_index(drop=True)
        spec, problem, offsets = self.fit.spec, self.fit.problem, origins.offsets_in(frame)
        if self.scaler:
            grid = Grid.of(self.scaler.transform(frame), problem.max_gap)
        else:
            grid = Grid.of(frame[["series", "time", *columns(frame.columns, "target")]], 0)
        cells = grid.targets * (4 * lookback_of(spec) + problem.horizon * (30 + 6 * grid.known.shape[1]))
        cells += lookback_of(spec) * (grid.past.shape[1] + grid.known.shape[1] + grid.static.shape[1])
        chunks = np.array_split(offsets, min(len(offsets), -(-len(offsets) * cells // CHUNK_CELLS)))
        forecasts = np.concatenate([self.forecaster.forecast(grid, chunk) for chunk in chunks])
        if self.scaler:
            forecasts = self.scaler.restore(forecasts, frame["series"].iloc[offsets])
        forecasts = forecasts.reshape(-1, problem.horizon)
        if np.isinf(forecasts).any():
            raise TrainingError(
                "its forecasts are not finite. Lower learning_rate, or use another activation"
            )
        short = np.isnan(forecasts).any(axis=1)
        forecasts[short] = (origins.fallback if self.scaler else origins.naive)[short]
        return origins.floored(forecasts), short & bool(self.scaler)
