"""Split a forecast's mean into trend, season, holidays and inputs, which add up to it."""

import numpy as np
import pandas as pd

from nightcast.evaluation.bundle import Bundle, BundleForecast
from nightcast.evaluation.drivers import at_usual_value, cheapest
from nightcast.evaluation.ensemble import combine
from nightcast.evaluation.members import MemberForecast
from nightcast.evaluation.totals.backtest import SERIES
from nightcast.evaluation.totals.groups import Groups
from nightcast.models.grid import Grid
from nightcast.models.predictor import Predictor
from nightcast.models.suspects import Suspects
from nightcast.schemas.panel import columns
from nightcast.schemas.plan import IssueSettings
from nightcast.schemas.selection import WeightedModel

PARTS = ["trend", "season", "holidays", "inputs"]
MANY_WINDOWS = 200


def split_into_parts(
    bundle: Bundle,
    frame: pd.DataFrame,
    forecast: BundleForecast,
    suspects: Suspects | None,
    settings: IssueSettings,
) -> pd.DataFrame:
    """`frame` is what the forecast was made from, with its leads' rows."""
    origins, mean, season = forecast.origins, forecast.published.expected, bundle.manifest.problem.season
    predictors = {name: bundle.predictor(name, settings) for name in forecast.members}
    offsets = origins.offsets_in(frame)
    hidden = suspects.hidden_at(int(origins["step"].max())).hide(frame) if suspects else frame
    grid = Grid.of(hidden[["series", "step", "time", *columns(frame.columns, "target")]], 0, season)
    rows, _ = grid.around(np.repeat(offsets, grid.targets), 2 - season, origins.horizon)
    history = grid.values[rows[:, : season - 1], origins.codes("target")[:, None]]
    path = np.concatenate([np.where(np.isnan(history), origins["last"], history), mean], axis=1)

    if days := next(
        (
            each.scaler.special_days
            for each in predictors.values()
            if each.scaler and each.scaler.special_days
        ),
        None,
    ):
        lines = days.lines_of(frame["series"].iloc[offsets], grid.targets)
        path = days.shift(path, lines, -days.effect(lines, grid.local_time[rows]))
    holidays = mean - path[:, season - 1 :]
    inputs = _effect_of_inputs(bundle, predictors, frame, forecast, suspects)
    path[:, season - 1 :] -= inputs
    trend = _trend(path, season)
    parts = trend, mean - holidays - inputs - trend, holidays, inputs
    return origins.table(**dict(zip(PARTS, parts, strict=True))).drop(columns=["origin", "lead"])


def with_totals_parts(parts: pd.DataFrame, groups: Groups | None, forecast: pd.DataFrame) -> pd.DataFrame:
    own = parts.astype({"series": str, "target": str}).assign(level=SERIES)
    if groups is None:
        return own
    totals = (
        own.merge(groups.members, on="series")
        .groupby(["total", "target", "time"], as_index=False)[PARTS]
        .sum()
    )
    totals = groups.named(totals.rename(columns={"total": "series"}))
    totals = totals.merge(forecast[["level", "series", "target", "time", "mean"]])
    # A series that is ahead of the rest adds its observed value, which has no parts.
    totals["trend"] += totals.pop("mean") - totals[PARTS].sum(axis=1)
    return pd.concat([own, totals], ignore_index=True)


def _effect_of_inputs(
    bundle: Bundle,
    predictors: dict[str, Predictor],
    frame: pd.DataFrame,
    forecast: BundleForecast,
    suspects: Suspects | None,
) -> np.ndarray:
    """[windows, H] the forecast, less what it would be if the known inputs ahead had their usual values."""
    origins, known = forecast.origins, columns(frame.columns, "known")
    weights = bundle.manifest.choice.weights
    readers = {
        name: each for name, each in predictors.items() if each.model.needs_future_inputs and name in weights
    }
    if not known or not readers or origins.horizon != bundle.manifest.problem.horizon:
        return np.zeros_like(origins.actual)
    is_ahead = np.isin(
        np.arange(len(frame)), origins.offsets_in(frame)[:, None] + np.arange(1, origins.horizon + 1)
    )
    usual = frame.assign(
        **{label: frame[label].mask(is_ahead, at_usual_value(frame, label)) for label in known}
    )
    asked = cheapest(readers, len(origins.windows) > MANY_WINDOWS)
    model = WeightedModel(name="", weights={name: weights[name] for name in asked})
    members = {
        name: MemberForecast.make(each, usual, origins, suspects, False) for name, each in asked.items()
    }
    effect = combine(forecast.members, model).point - combine(members, model).point
    return effect * sum(weights[name] for name in readers) * forecast.has_inputs


def _trend(path: np.ndarray, season: int) -> np.ndarray:
    """[windows, H] the mean of the season that ends at each lead, moved on by the half season that it lags."""
    sums = np.pad(path.cumsum(axis=1), ((0, 0), (1, 0)))
    means = (sums[:, season:] - sums[:, :-season]) / season
    return means + (season - 1) / 2 * (means[:, -1:] - means[:, :1]) / max(means.shape[1] - 1, season)
