"""Weigh the members, and average their forecasts."""

from collections.abc import Mapping

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, ndtri, softmax

from nightcast.evaluation.members import OWN, MemberForecast
from nightcast.evaluation.origins import Origins, lead_blocks
from nightcast.evaluation.significance import independent_errors
from nightcast.models.forecast import LEVELS, Forecast
from nightcast.schemas.selection import WeightedModel
from nightcast.schemas.study import Metric

# The prior weights count as this many independent errors.
PRIOR_STRENGTH = 1.0
# The weights of all leads count as this many, for those of a few.
SHARED_STRENGTH = 4.0
LEAST_WEIGHT = 0.02
# The share of the members' variance about their average that is added to the forecast's own.
DISAGREEMENT = 0.5
# A member this many 80% intervals away from the members' median keeps half of its weight.
FAR = 1.5
MOST_VALUES = 150_000


def combine(
    members: Mapping[str, MemberForecast], model: WeightedModel, drops_stand_ins: bool = True
) -> Forecast:
    """The weighted average, without the members that have no forecast of their own for a window.

    Its quantiles lie about its point as those of the members that have any lie about theirs, and further
    where the members disagree.
    """
    chosen, by_lead = [members[name] for name in model.weights], model.weights_by_lead or {}
    forecasts = [member.forecast for member in chosen]
    # [members, 1, H]
    weights = np.array([by_lead.get(name, [weight]) for name, weight in model.weights.items()])[:, None]
    if drops_stand_ins:
        is_own = np.array([member.status == OWN for member in chosen])[:, :, None]
        weights = weights * (is_own + 1e-9)
        weights = weights * _agreement(forecasts, weights / weights.sum(axis=0))
        weights /= weights.sum(axis=0)
    point = (weights * [each.point for each in forecasts]).sum(axis=0)
    mean = (weights * [each.expected for each in forecasts]).sum(axis=0)
    shapes = {
        n: each.quantiles - each.point[:, :, None]
        for n, each in enumerate(forecasts)
        if each.quantiles is not None
    }
    if not shapes:
        return Forecast(point, mean)
    shares = weights[list(shapes)][..., None] + LEAST_WEIGHT
    shape = (shares * list(shapes.values())).sum(axis=0) / shares.sum(axis=0)
    variance = DISAGREEMENT * (weights * [(each.point - point) ** 2 for each in forecasts]).sum(axis=0)
    scores = ndtri(LEVELS)
    shape = np.sign(scores) * np.sqrt(shape**2 + variance[:, :, None] * scores**2)
    return Forecast(point, mean, point[:, :, None] + shape)


def _agreement(forecasts: list[Forecast], weights: np.ndarray) -> np.ndarray:
    """[members, windows, 1] near 1, and less for a member that lies far outside the others' intervals.

    Such a member has met something that its backtest never showed, as a new level, and its weight does not hold.
    """
    widths = [each.quantile(0.9) - each.quantile(0.1) for each in forecasts if each.quantiles is not None]
    if len(forecasts) < 3 or not widths:
        return np.ones((1, 1, 1))
    points = np.array([each.point for each in forecasts])
    median = np.quantile(
        points, 0.5, 0, weights=np.broadcast_to(weights, points.shape), method="inverted_cdf"
    )
    with np.errstate(divide="ignore", invalid="ignore"):
        distance = np.abs(points - median).mean(axis=2) / np.min(np.mean(widths, axis=2), axis=0)
    return 1 / (1 + (np.nan_to_num(distance, posinf=0)[:, :, None] / FAR) ** 2)


def weigh(
    name: str,
    origins: Origins | None,
    members: Mapping[str, MemberForecast],
    priors: dict[str, float],
    metric: Metric,
) -> WeightedModel:
    """The most probable weights, given the prior ones and the members' out-of-sample errors.

    With n independent errors, they minimise n × log(loss) − strength × Σ prior × log(weight). So they stay near
    the prior where the evidence is thin, and follow the evidence where it is rich.
    """
    priors = {member: weight for member, weight in priors.items() if weight > 0}
    prior = np.array(list(priors.values())) / sum(priors.values())
    if origins is None or not np.isfinite(errors := _scaled_errors(origins, members, priors, metric)).any():
        return _pruned(name, list(priors), prior[:, None])
    power, count = 2 if metric == "rmse" else 1, independent_errors(origins)
    overall = _most_probable(errors, prior, PRIOR_STRENGTH, count, power)

    leads, blocks = np.arange(origins.horizon), lead_blocks(origins.horizon)
    own = np.array(
        [
            _most_probable(errors[:, :, block], overall, SHARED_STRENGTH, count / len(blocks), power)
            for block in blocks
        ]
    )
    centres = [block.mean() for block in blocks]
    return _pruned(name, list(priors), np.array([np.interp(leads, centres, weights) for weights in own.T]))


def _scaled_errors(
    origins: Origins, members: Mapping[str, MemberForecast], priors: dict[str, float], metric: Metric
) -> np.ndarray:
    """[members, windows, H]. Where a member had no forecast, it has the average error of those that had."""
    nothing = np.full_like(origins.actual, np.nan)
    points = np.array(
        [
            np.where(members[name].status[:, None] == OWN, members[name].forecast.point, np.nan)
            if name in members
            else nothing
            for name in priors
        ]
    )
    shares = np.array(list(priors.values()))[:, None, None] * ~np.isnan(points)
    with np.errstate(invalid="ignore"):
        points = np.where(np.isnan(points), np.nansum(shares * points, axis=0) / shares.sum(axis=0), points)
    unit = origins["size"]
    if metric == "mase" and np.isfinite(origins["unit"]).any():
        unit = origins["unit"]
    elif metric == "smape":
        unit = np.abs(origins.actual) + np.abs(points).mean(axis=0) + 1e-300
    errors = (points - origins.actual) / unit
    return errors[:, :: max(errors[0].size // MOST_VALUES, 1)]


def _most_probable(
    errors: np.ndarray, prior: np.ndarray, strength: float, count: float, power: int
) -> np.ndarray:
    scored = np.isfinite(errors).all(axis=0)
    if not scored.any() or not np.abs(errors[:, scored]).any():
        return prior
    # With rolling origins the near leads have more errors, but they matter no more.
    importance = np.broadcast_to(np.maximum(scored.sum(axis=0), 1) ** -0.5, scored.shape)[scored]
    errors = errors[:, scored] * importance ** (1 / power)
    errors /= np.abs(errors).mean()

    def objective(logits: np.ndarray) -> tuple[float, np.ndarray]:
        weights = softmax(logits)
        error = weights @ errors
        sizes = np.sqrt(error**2 + 1e-6)  # |error|, without its corner
        loss = np.mean(sizes**power)
        slope = count / loss * errors @ (error * sizes ** (power - 2)) / len(error)
        value = count / power * np.log(loss) - strength * prior @ log_softmax(logits)
        return value, weights * (slope - weights @ slope) + strength * (weights - prior)

    return softmax(minimize(objective, np.log(prior), jac=True, method="L-BFGS-B", options={"maxiter": 60}).x)


def _pruned(name: str, members: list[str], weights: np.ndarray) -> WeightedModel:
    """`weights` is [members, leads]. A member that counts for almost nothing is not worth running."""
    kept = weights.max(axis=1) >= LEAST_WEIGHT
    weights = weights[kept] / weights[kept].sum(axis=0)
    names = [member for member, is_kept in zip(members, kept, strict=True) if is_kept]
    by_lead = dict(zip(names, weights.round(4).tolist(), strict=True)) if weights.shape[1] > 1 else None
    return WeightedModel(
        name=name, weights=dict(zip(names, weights.mean(axis=1), strict=True)), weights_by_lead=by_lead
    )
