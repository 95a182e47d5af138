"""Forecast every lead that is needed, though some lack their inputs or lie beyond the models' horizon."""

from dataclasses import replace

import numpy as np
import pandas as pd

from nightcast.evaluation.bundle import Bundle, BundleForecast
from nightcast.models.forecast import Forecast
from nightcast.models.suspects import Suspects
from nightcast.schemas.panel import columns
from nightcast.schemas.plan import IssueSettings
from nightcast.schemas.selection import WeightedModel


def forecast_in_stretches(
    bundle: Bundle,
    frame: pd.DataFrame,
    offsets: np.ndarray,
    has_inputs: np.ndarray,
    model: WeightedModel,
    suspects: Suspects | None,
    settings: IssueSettings,
) -> BundleForecast:
    """`has_inputs` is [series, leads], a whole number of horizons. Each horizon takes the last one as observed."""
    horizon, targets = bundle.manifest.problem.horizon, columns(frame.columns, "target")
    stretches = [_one_horizon(bundle, frame, offsets, has_inputs[:, :horizon], model, suspects, settings)]
    if has_inputs.shape[1] == horizon:
        return stretches[0]
    origins, frame = bundle.origins(frame, offsets, settings, has_inputs.shape[1]), frame.copy()
    for done in range(horizon, has_inputs.shape[1], horizon):
        before = stretches[-1].published
        for target, label in enumerate(targets):
            rows = (offsets[:, None] + np.arange(done - horizon + 1, done + 1)).ravel()
            frame.loc[rows, label] = before.expected[target :: len(targets)].ravel()
        own = _one_horizon(
            bundle, frame, offsets + done, has_inputs[:, done : done + horizon], model, suspects, settings
        )
        stretches.append(replace(own, published=_with_doubt_of(before, own.published).map(origins.bounded)))
    arrays = (
        np.concatenate([getattr(each.published, name) for each in stretches], axis=1)
        for name in ("point", "expected", "quantiles")
    )
    made_by, used = (
        np.concatenate([getattr(each, name) for each in stretches], axis=1)
        for name in ("made_by", "has_inputs")
    )
    return BundleForecast(origins, stretches[0].members, Forecast(*arrays), made_by, used)


def _one_horizon(
    bundle: Bundle,
    frame: pd.DataFrame,
    offsets: np.ndarray,
    has_inputs: np.ndarray,
    model: WeightedModel,
    suspects: Suspects | None,
    settings: IssueSettings,
) -> BundleForecast:
    """`model` forecasts each lead that has its inputs, and one that needs none forecasts the others."""
    origins, standby = bundle.origins(frame, offsets, settings), bundle.manifest.without_known
    has_inputs = has_inputs.repeat(len(origins.windows) // len(offsets), axis=0)
    if not has_inputs.any():
        return replace(bundle.forecast(frame, origins, standby, suspects, settings), has_inputs=has_inputs)
    made = bundle.forecast(frame, origins, model, suspects, settings)
    if (lacking := np.asarray(~has_inputs.all(axis=1))).any():
        other, gaps = (
            bundle.forecast(frame, origins.only(lacking), standby, suspects, settings),
            ~has_inputs[lacking],
        )
        made.made_by[~has_inputs] = other.made_by[gaps]
        for name, values in vars(made.published).items():
            values[~has_inputs] = getattr(other.published, name)[gaps]
    return replace(made, has_inputs=has_inputs)


def _with_doubt_of(before: Forecast, forecast: Forecast) -> Forecast:
    """What it took as observed was a forecast, whose error adds to its own."""
    assert before.quantiles is not None and forecast.quantiles is not None
    inherited = before.quantiles[:, -1:] - before.point[:, -1:, None]
    own = forecast.quantiles - forecast.point[:, :, None]
    return replace(
        forecast, quantiles=forecast.point[:, :, None] + np.sign(own + inherited) * np.hypot(own, inherited)
    )
