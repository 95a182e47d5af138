"""One fitted model with all that it needs to forecast from a panel, in the data's units."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from nightcast.models import records
from nightcast.models.contract import Forecaster, Model
from nightcast.models.forecast import LEVELS, Forecast
from nightcast.models.grid import Grid
from nightcast.models.kinds import authorise, build_model
from nightcast.models.records import FitRecord
from nightcast.models.scaler import Scaler
from nightcast.models.windows import Windows
from nightcast.schemas.errors import TrainingError
from nightcast.schemas.models import ModelSpec
from nightcast.schemas.panel import columns

# How many numbers the windows that are forecast together may hold.
CHUNK_CELLS = 20_000_000


@dataclass(frozen=True)
class Predictor:
    record: FitRecord
    model: Model
    forecaster: Forecaster
    scaler: Scaler | None

    @classmethod
    def load(cls, folder: Path, user_models: Mapping[str, ModelSpec]) -> Self:
        record = FitRecord.read(folder / records.FILE)
        model = build_model(authorise(record.spec, folder.name, user_models))
        scaler = Scaler.load(folder) if model.learns else None
        return cls(record, model, model.load(folder, record.problem), scaler)

    def save(self, folder: Path) -> None:
        self.record.write(folder / records.FILE)
        self.forecaster.save(folder)
        if self.scaler:
            self.scaler.save(folder)

    def first_step_read(self, origin: int) -> int:
        """The earliest step that a forecast from `origin` can depend on."""
        return origin - self.model.steps_read - self.record.problem.max_gap

    def forecast(self, frame: pd.DataFrame, offsets: np.ndarray) -> Forecast:
        """From these rows of a panel, for each target. A window that the model cannot forecast is NaN."""
        steps, problem = frame["step"].to_numpy(), self.record.problem
        if not (needed := steps >= self.first_step_read(steps[offsets].min())).all():
            frame, offsets = frame[needed].reset_index(drop=True), np.cumsum(needed)[offsets] - 1
        if self.scaler:
            grid = Grid.of(self.scaler.transform(frame), problem.max_gap)
        else:
            grid = Grid.of(frame[["series", "time", *columns(frame.columns, "target")]], 0)
        chunks = np.array_split(offsets, self._count_chunks(grid, len(offsets)))
        windows = (Windows.at(grid, chunk, problem, self.model.steps_read) for chunk in chunks)
        forecast = Forecast.concatenate([_checked(self.forecaster.forecast(each), each) for each in windows])
        if not self.scaler:
            return forecast
        offset, scale = self.scaler.of_targets(frame["series"].iloc[offsets], grid.targets)
        return forecast.map(lambda values: values * scale + offset)

    def _count_chunks(self, grid: Grid, origins: int) -> int:
        lookback, horizon = self.model.steps_read, self.record.problem.horizon
        cells = grid.targets * (4 * lookback + horizon * (30 + 6 * grid.known.shape[1]))
        cells += lookback * (grid.past.shape[1] + grid.known.shape[1] + grid.static.shape[1])
        return min(origins, math.ceil(origins * cells / CHUNK_CELLS))


def _checked(forecast: Forecast, windows: Windows) -> Forecast:
    if not isinstance(forecast, Forecast):
        raise TrainingError(f"its forecast method returned a {type(forecast).__name__}, not a Forecast")
    shape = (len(windows), windows.horizon)
    parts = {"point": shape, "mean": shape, "quantiles": (*shape, len(LEVELS))}
    for name, expected in parts.items():
        if (values := getattr(forecast, name)) is None:
            continue
        if np.shape(values) != expected:
            raise TrainingError(f"its forecast's {name} has the shape {np.shape(values)}, not {expected}")
        if np.isinf(values).any():
            raise TrainingError(
                "its forecasts are not finite. Lower learning_rate, or use another activation"
            )
    return forecast.map(lambda values: np.asarray(values, float))
