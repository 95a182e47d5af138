"""From members' forecasts to published numbers. The backtest, a night and `predict` all come through here."""

from collections.abc import Mapping

import numpy as np

from nightcast.evaluation.calibration import INTERVALS, calibrate
from nightcast.evaluation.ensemble import combine
from nightcast.evaluation.origins import Origins
from nightcast.models.forecast import Forecast
from nightcast.schemas.selection import WeightedModel

PUBLISHED_INTERVALS = (80, 95)


def published_forecast(origins: Origins, members: Mapping[str, Forecast], model: WeightedModel) -> Forecast:
    """combine → calibrate → bound"""
    combined = combine(members, model.weights)
    return calibrate(origins, combined, model.factors).map(origins.floored)


def interval_columns(forecast: Forecast) -> dict[str, np.ndarray]:
    """lo_80, hi_80, lo_95 and hi_95, each [windows, H]; NaN where there are no quantiles."""
    columns = {}
    for interval in PUBLISHED_INTERVALS:
        columns[f"lo_{interval}"], columns[f"hi_{interval}"] = map(forecast.quantile, INTERVALS[interval])
    return columns
