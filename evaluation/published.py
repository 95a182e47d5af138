"""From members' forecasts to published numbers. The backtest, a night and `predict` all come through here."""

from collections.abc import Mapping

import numpy as np

from nightcast.evaluation.calibration import INTERVALS, calibrate, calibrate_format_1, widen
from nightcast.evaluation.ensemble import combine
from nightcast.evaluation.members import MemberForecast
from nightcast.evaluation.origins import Origins
from nightcast.models.forecast import Forecast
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
    rounded = forecast.map(lambda values: np.where(origins.is_small_count, np.round(values) + 0.0, values))
    forecast = Forecast(
        forecast.point if problem.metric == "rmse" else rounded.point, forecast.mean, rounded.quantiles
    )
    is_constant = (origins["lowest"] == origins["highest"]) & (origins["count"] >= FEWEST_TO_BE_CONSTANT)
    return forecast.map(lambda values: np.where(is_constant, origins["last"], origins.bounded(values)))


def interval_columns(forecast: Forecast) -> dict[str, np.ndarray]:
    """lo_80, hi_80, lo_95 and hi_95, each [windows, H]."""
    columns = {}
    for interval in PUBLISHED_INTERVALS:
        columns[f"lo_{interval}"], columns[f"hi_{interval}"] = map(forecast.quantile, INTERVALS[interval])
    return columns
