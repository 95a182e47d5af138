"""The forecasts to beat. Windows are [n, steps] with NaN where nothing was observed."""

import numpy as np

from nightcast.models.contract import LocalModel, Workload
from nightcast.models.forecast import Forecast
from nightcast.models.windows import Windows
from nightcast.schemas.plan import Problem


class _Baseline(LocalModel):
    @property
    def is_screened(self) -> bool:
        return False


class Naive(_Baseline):
    def choose_lookback(self, problem: Problem, default: int) -> int:
        return 1

    def prior_weight(self, problem: Problem, workload: Workload) -> float:
        return 0.0

    def forecast(self, windows: Windows) -> Forecast:
        return Forecast(naive(windows.history, windows.horizon))


class SeasonalNaive(_Baseline):
    def choose_lookback(self, problem: Problem, default: int) -> int:
        return 4 * problem.season

    def prior_weight(self, problem: Problem, workload: Workload) -> float:
        return 0.1

    def forecast(self, windows: Windows) -> Forecast:
        return Forecast(seasonal_naive(windows.history, windows.horizon, windows.problem.season))


def naive(windows: np.ndarray, horizon: int) -> np.ndarray:
    """Repeat the last observed value."""
    return np.repeat(_last_observed(windows)[:, None], horizon, axis=1)


def seasonal_naive(windows: np.ndarray, horizon: int, season: int) -> np.ndarray:
    """Repeat the last value observed at the same point of the season, else the last value."""
    latest = _last_observed(by_season(windows, season))[:, np.arange(horizon) % season]
    return np.where(np.isnan(latest), naive(windows, horizon), latest)


def by_season(windows: np.ndarray, season: int) -> np.ndarray:
    """[n, cycles, season], padded on the left, so that column 0 is in phase with the first lead."""
    padded = np.pad(windows, ((0, 0), (-windows.shape[1] % season, 0)), constant_values=np.nan)
    return padded.reshape(len(windows), -1, season)


def _last_observed(values: np.ndarray) -> np.ndarray:
    back = np.argmax(~np.isnan(values[:, ::-1]), axis=1, keepdims=True)
    return np.take_along_axis(values, values.shape[1] - 1 - back, axis=1)[:, 0]
