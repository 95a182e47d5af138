"""One model's forecasts from a set of origins, with a baseline wherever it had none that could be right."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import ndtri

from nightcast.evaluation.origins import Origins
from nightcast.models.forecast import LEVELS, Forecast
from nightcast.models.predictor import Predictor
from nightcast.models.suspects import Suspects

# ECHO: a baseline's own forecast, which repeats a suspect value. It is scored, but kept out of an ensemble.
OWN, TOO_SHORT, IMPLAUSIBLE, ECHO = range(4)


@dataclass(frozen=True)
class MemberForecast:
    forecast: Forecast
    status: np.ndarray  # [windows] OWN, or why a baseline took the model's place

    @classmethod
    def make(
        cls,
        predictor: Predictor,
        frame: pd.DataFrame,
        origins: Origins,
        suspects: Suspects | None,
        is_backtest: bool,
    ) -> Self:
        offsets = origins.offsets_in(frame)
        forecast = predictor.forecast(frame, offsets, suspects, is_backtest)
        missing, learns = np.isnan(forecast.point).any(axis=1), predictor.model.learns
        status = np.where(missing & learns, TOO_SHORT, OWN)
        if predictor.record.problem.inputs_version > 1:
            status[_is_implausible(forecast.point, origins)] = IMPLAUSIBLE
        if suspects and not learns and not predictor.is_screened:
            screened = predictor.forecast(frame, offsets, suspects, is_backtest, must_screen=True)
            status[(screened.point != forecast.point).any(axis=1) & ~missing] = ECHO
        replaced = missing | (status == IMPLAUSIBLE)
        baseline = origins.fallback if learns else origins.naive
        forecast = forecast.map(lambda values: np.where(replaced[:, None], baseline, values))
        if forecast.quantiles is not None:
            forecast.quantiles[replaced] += origins["spread"][replaced, :, None] * ndtri(LEVELS)
        return cls(forecast.map(origins.bounded), status)

    @property
    def stood_in(self) -> np.ndarray:
        return np.isin(self.status, (TOO_SHORT, IMPLAUSIBLE))

    @classmethod
    def load(cls, path: Path) -> Self:
        with np.load(path) as stored:
            return cls(
                Forecast(stored["point"], stored.get("mean"), stored.get("quantiles")), stored["status"]
            )

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        return cls(
            Forecast.concatenate([part.forecast for part in parts]),
            np.concatenate([part.status for part in parts]),
        )

    def save(self, path: Path) -> None:
        arrays = {name: values for name, values in vars(self.forecast).items() if values is not None}
        np.savez(path, status=self.status, **arrays)


def _is_implausible(point: np.ndarray, origins: Origins) -> np.ndarray:
    """[windows] far outside all that the series has been. The longer the horizon, the further it may go."""
    lowest, highest = origins["lowest"], origins["highest"]
    # A series that has barely moved may still be halved or doubled by an input or a holiday.
    span = np.maximum(highest - lowest, 0.5 * np.maximum(np.abs(lowest), np.abs(highest)))
    margin = span * (2 + 2 * np.arange(1, origins.horizon + 1) / np.maximum(origins["count"], 1))
    return ((point < lowest - margin) | (point > highest + margin)).any(axis=1) & (span[:, 0] > 0)
