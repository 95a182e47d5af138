"""One model's forecasts from a set of origins, with a baseline wherever it had none."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import ndtri

from nightcast.evaluation.origins import Origins
from nightcast.models.forecast import LEVELS, Forecast
from nightcast.models.predictor import Predictor


@dataclass(frozen=True)
class MemberForecast:
    forecast: Forecast
    stood_in: np.ndarray  # [windows] where a baseline took a learned model's place

    @classmethod
    def make(cls, predictor: Predictor, frame: pd.DataFrame, origins: Origins) -> Self:
        forecast, learns = predictor.forecast(frame, origins.offsets_in(frame)), predictor.model.learns
        missing = np.isnan(forecast.point).any(axis=1)
        baseline = origins.fallback if learns else origins.naive
        forecast = forecast.map(lambda values: np.where(missing[:, None], baseline, values))
        if forecast.quantiles is not None:
            forecast.quantiles[missing] += origins["spread"][missing, :, None] * ndtri(LEVELS)
        return cls(forecast.map(origins.floored), missing & learns)

    @classmethod
    def load(cls, path: Path) -> Self:
        with np.load(path) as stored:
            return cls(
                Forecast(stored["point"], stored.get("mean"), stored.get("quantiles")), stored["stood_in"]
            )

    def save(self, path: Path) -> None:
        arrays = {name: values for name, values in vars(self.forecast).items() if values is not None}
        np.savez(path, stood_in=self.stood_in, **arrays)
