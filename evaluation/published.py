"""From members' forecasts to published numbers. The backtest, a night and `predict` all come through here."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.special import ndtri

from nightcast.evaluation.calibration import INTERVALS, calibrate, calibrate_format_1, widen
from nightcast.evaluation.ensemble import combine
from nightcast.evaluation.intermittent import with_intermittent_means
from nightcast.evaluation.members import MemberForecast
from nightcast.evaluation.origins import Origins
from nightcast.models.forecast import LEVELS, Forecast
from nightcast.schemas.plan import Problem, Widening
from nightcast.schemas.selection import WeightedModel

PUBLISHED_INTERVALS = (80, 95)
FEWEST_TO_BE_CONSTANT = 4


def published_forecast(
    origins: Origins,
    members: Mapping[str, MemberForecast],
    model: WeightedModel,
    problem: Problem,
    widening: Widening | None = None,
) -> Forecast:
    """combine → calibrate → bound"""
    if problem.inputs_version == 1:
        forecast = calibrate_format_1(origins, combine(members, model, drops_stand_ins=False), model.factors)
        return widen(origins, forecast, widening).map(origins.bounded)
    forecast = widen(
        origins, calibrate(origins, combine(members, model), model.stretch, problem.season), widening
    )
    # A quantile of small counts is itself a count. Their mean is not.
    rounded = forecast.map(lambda values: _rounded(origins, values))
    if problem.metric == "rmse":
        forecast = Forecast(forecast.point, forecast.point, rounded.quantiles)
    else:
        mean = with_intermittent_means(
            rounded.point, forecast.expected, model.mean_factor * origins["average"]
        )
        forecast = Forecast(rounded.point, mean, rounded.quantiles)
    is_constant = (origins["lowest"] == origins["highest"]) & (origins["count"] >= FEWEST_TO_BE_CONSTANT)
    return forecast.map(lambda values: np.where(is_constant, origins["last"], origins.bounded(values)))


def interval_columns(forecast: Forecast) -> dict[str, np.ndarray]:
    """lo_80, hi_80, lo_95 and hi_95, each [windows, H]."""
    columns = {}
    for interval in PUBLISHED_INTERVALS:
        columns[f"lo_{interval}"], columns[f"hi_{interval}"] = map(forecast.quantile, INTERVALS[interval])
    return columns


def number_columns(
    origins: Origins, forecast: Forecast, levels: Sequence[float] = ()
) -> dict[str, np.ndarray]:
    """All the published numbers: the point, the intervals, the mean, and a column such as q90 for each level."""
    quantiles = {
        quantile_name(level): origins.bounded(_between_levels(origins, forecast, level))
        for level in sorted(levels)
    }
    return {"forecast": forecast.point, **interval_columns(forecast), "mean": forecast.expected, **quantiles}


def quantile_name(level: float) -> str:
    return f"q{100 * level:.6g}"


def _between_levels(origins: Origins, forecast: Forecast, level: float) -> np.ndarray:
    """Linear in normal scores, beyond the outermost levels too. So quantiles keep their order."""
    known = {each: forecast.quantile(each) for each in LEVELS if not np.isnan(forecast.quantile(each)).all()}
    known.setdefault(0.5, forecast.point)
    if level in known or len(known) == 1:
        return known.get(level, forecast.quantile(0.1))
    levels = sorted(known)
    place = int(np.clip(np.searchsorted(levels, level), 1, len(levels) - 1))
    low, high = levels[place - 1], levels[place]
    values = known[low] + (known[high] - known[low]) * (ndtri(level) - ndtri(low)) / (
        ndtri(high) - ndtri(low)
    )
    return np.where((known[low] % 1 == 0) & (known[high] % 1 == 0), _rounded(origins, values), values)


def _rounded(origins: Origins, values: np.ndarray) -> np.ndarray:
    return np.where(origins.is_small_count, np.round(values) + 0.0, values)
