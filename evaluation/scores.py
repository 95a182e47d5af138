"""Error measures. Missing actuals are skipped; percentages run to 100.

mase       mean |error| / the mean seasonal change of the series up to the origin
smape      mean 200 |error| / (|actual| + |forecast|)
wape       100 Σ|error| / Σ|actual|
bias       mean (forecast − actual)
direction  the share of moves away from the last observed value whose sign was forecast
"""

import numpy as np
import pandas as pd

from nightcast.evaluation.origins import Origins
from nightcast.evaluation.published import interval_columns
from nightcast.models.forecast import Forecast
from nightcast.schemas.study import Metric


class Scores:
    """One model's errors, summed once by window and by lead, from which every breakdown follows."""

    def __init__(self, origins: Origins, forecast: Forecast) -> None:
        self._origins = origins
        by_window: dict[str, np.ndarray] = {}
        by_lead: dict[str, np.ndarray] = {}
        for name, term in _terms(origins, forecast.point, interval_columns(forecast)).items():
            counted = np.isfinite(term)
            for sums, axis in ((by_window, 1), (by_lead, 0)):
                sums[name], sums[f"{name} count"] = np.sum(term, axis, where=counted), counted.sum(axis)
        self._by_window, self._by_lead = pd.DataFrame(by_window), pd.DataFrame(by_lead)

    def overall(self) -> dict[str, float]:
        return _measures(self._by_lead.sum().to_frame().T).iloc[0].dropna().to_dict()

    def by_lead(self) -> pd.DataFrame:
        return _measures(self._by_lead).assign(lead=np.arange(1, self._origins.horizon + 1))

    def by(self, *keys: str) -> pd.DataFrame:
        groups = [self._origins.windows[key] for key in keys]
        return _measures(self._by_window.groupby(groups, observed=True).sum()).reset_index()


def losses(origins: Origins, forecast: np.ndarray, metric: Metric) -> np.ndarray:
    """[windows, H] the terms whose mean selection minimises, standardised where there are several targets."""
    error = np.abs(forecast - origins.actual)
    if metric == "mase" and not np.isnan(scaled := error / origins["unit"]).all():
        return scaled
    if metric == "smape":
        return _symmetric(origins.actual, forecast)
    error /= origins["size"]
    return error**2 if metric == "rmse" else error


def mean_loss(terms: np.ndarray, metric: Metric) -> float:
    mean = float(np.nanmean(terms))
    return mean**0.5 if metric == "rmse" else mean


def _symmetric(actual: np.ndarray, forecast: np.ndarray) -> np.ndarray:
    return 200 * np.abs(forecast - actual) / np.maximum(np.abs(actual) + np.abs(forecast), 1e-300)


def _terms(origins: Origins, forecast: np.ndarray, bounds: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    actual, last = np.where(np.isnan(forecast), np.nan, origins.actual), origins["last"]
    error = forecast - actual
    size, unscored = np.abs(error), np.isnan(error)
    right_way = np.sign(actual - last) == np.sign(forecast - last)
    with np.errstate(divide="ignore", invalid="ignore"):
        terms = {
            "bias": error,
            "mae": size,
            "mse": error**2,
            "mase": size / origins["unit"],
            "mape": 100 * size / np.abs(actual),
            "smape": _symmetric(actual, forecast),
            "level": np.abs(actual),
            "direction": np.where(unscored | (actual == last), np.nan, right_way),
        }
    # Centred, so that the variance of large values keeps its digits.
    centred = actual - np.nanmedian(last)
    terms |= {"centred": centred, "centred squared": centred**2}
    for level in sorted({name[3:] for name in bounds}):
        low, high = bounds[f"lo_{level}"], bounds[f"hi_{level}"]
        terms[f"coverage_{level}"] = np.where(
            unscored | np.isnan(low), np.nan, (low <= actual) & (actual <= high)
        )
    return terms


def _measures(sums: pd.DataFrame) -> pd.DataFrame:
    means = pd.DataFrame(
        {name: sums[name] / sums[f"{name} count"] for name in sums if not name.endswith(" count")}
    )
    mse, level = means.pop("mse"), means.pop("level")
    variance = means.pop("centred squared") - means.pop("centred") ** 2
    means.insert(0, "rmse", mse**0.5)
    means["wape"], means["rmse_relative"] = 100 * means["mae"] / level, 100 * means["rmse"] / level
    means["r2"], means["count"] = 1 - mse / variance.where(variance > 0), sums["mae count"]
    return means.replace([np.inf, -np.inf], np.nan)
