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
from nightcast.models.suspects import Suspects
from nightcast.models.windows import Windows
from nightcast.schemas.errors import TrainingError
from nightcast.schemas.models import ModelSpec
from nightcast.schemas.panel import columns
from nightcast.schemas.plan import Problem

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
        problem = self.record.problem
        return origin - self.model.steps_read - max(problem.max_gap, 3 * problem.season * self.is_screened)

    @property
    def is_screened(self) -> bool:
        if self.scaler:
            return self.scaler.encoding.is_cleaned
        return self.model.is_screened and self.record.problem.inputs_version > 1

    def forecast(
        self,
        frame: pd.DataFrame,
        offsets: np.ndarray,
        suspects: Suspects | None = None,
        is_backtest: bool = False,
        must_screen: bool = False,
    ) -> Forecast:
        """From these rows of a panel, for each target. A window that the model cannot forecast is NaN."""
        if suspects is None or not (self.is_screened or must_screen):
            return self._forecast(frame, offsets, is_backtest)
        steps, targets = frame["step"].to_numpy()[offsets], len(columns(frame.columns, "target"))
        eras = suspects.eras(steps)
        parts = [
            self._forecast(
                suspects.hidden_at(steps[eras == era].max()).hide(frame), offsets[eras == era], is_backtest
            )
            for era in np.unique(eras)
        ]
        in_order = np.argsort(np.argsort(np.repeat(eras, targets), kind="stable"))
        return Forecast.concatenate(parts)[in_order] if len(parts) > 1 else parts[0]

    def _forecast(self, frame: pd.DataFrame, offsets: np.ndarray, is_backtest: bool) -> Forecast:
        steps, problem = frame["step"].to_numpy(), self.record.problem
        series = frame["series"].cat.codes.to_numpy()
        needed = (steps >= self.first_step_read(steps[offsets].min())) & (
            steps <= steps[offsets].max() + problem.horizon
        )
        if not (needed := needed & np.isin(series, series[offsets])).all():
            frame, offsets = frame[needed].reset_index(drop=True), np.cumsum(needed)[offsets] - 1
        special_days = self.scaler.special_days if self.scaler else None
        if self.scaler:
            grid = scaled_grid(
                self.scaler.transform(special_days.remove(frame) if special_days else frame),
                self.scaler,
                problem,
            )
        else:
            grid = Grid.of(frame[["series", "step", "time", *columns(frame.columns, "target")]], 0)
        chunks = np.array_split(offsets, self._count_chunks(grid, len(offsets)))
        windows = (Windows.at(grid, chunk, problem, self.model.steps_read, is_backtest) for chunk in chunks)
        forecast = Forecast.concatenate([_checked(self.forecaster.forecast(each), each) for each in windows])
        if self.scaler:
            offset, scale = self.scaler.of_targets(frame["series"].iloc[offsets], grid.targets)
            forecast = forecast.map(lambda values: values * scale + offset)
        if special_days:
            lines = special_days.lines_of(frame["series"].iloc[offsets], grid.targets)
            leads, _ = grid.around(np.repeat(offsets, grid.targets), 1, problem.horizon)
            effect = special_days.effect(lines, grid.local_time[leads])
            forecast = forecast.map(lambda values: special_days.shift(values, lines, effect))
        return forecast

    def _count_chunks(self, grid: Grid, origins: int) -> int:
        lookback, horizon = (
            min(self.model.steps_read, int(np.diff(grid.starts).max())),
            self.record.problem.horizon,
        )
        cells = grid.targets * (4 * lookback + horizon * (30 + 6 * grid.known.shape[1]))
        cells += lookback * (grid.past.shape[1] + grid.known.shape[1] + grid.static.shape[1])
        return min(origins, math.ceil(origins * cells / CHUNK_CELLS))


def scaled_grid(scaled: pd.DataFrame, scaler: Scaler, problem: Problem) -> Grid:
    return Grid.of(scaled, problem.max_gap, problem.season if scaler.encoding.is_cleaned else None)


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
