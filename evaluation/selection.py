"""Choose the model to publish, and calibrate every model's intervals, on the validation period alone."""

import numpy as np

from nightcast.evaluation.calibration import fit_factors
from nightcast.evaluation.ensemble import combine, weigh
from nightcast.evaluation.origins import Origins
from nightcast.evaluation.scores import losses, mean_loss
from nightcast.evaluation.significance import ENOUGH, SIGNIFICANT, p_value, stretch_of
from nightcast.models.forecast import Forecast
from nightcast.schemas.models import BASELINES, ENSEMBLE
from nightcast.schemas.selection import Selection, WeightedModel
from nightcast.schemas.study import Metric

# With too few stretches for a test to have any power, a lead this large counts as more than noise.
CLEAR_LEAD = 0.15


def select_first(models: list[str], needs_future_inputs: list[str]) -> Selection:
    return Selection(
        candidates={name: WeightedModel(name=name, weights={name: 1.0}) for name in models},
        selected=models[0],
        without_known=next(name for name in models if name not in needs_future_inputs),
        reason="It is the first model listed; nothing was validated.",
    )


def select_best(
    origins: Origins,
    members: dict[str, Forecast],
    needs_future_inputs: list[str],
    metric: Metric,
    ensemble: bool,
) -> Selection:
    weights = {name: {name: 1.0} for name in members}
    out_of_sample = dict(members)
    if ensemble:
        weights[ENSEMBLE], out_of_sample[ENSEMBLE] = _weigh_twice(origins, members, metric)
    candidates = {
        name: WeightedModel(name=name, weights=own, factors=fit_factors(origins, out_of_sample[name]))
        for name, own in weights.items()
    }
    scores = {
        name: mean_loss(losses(origins, combine(members, own).point, metric), metric)
        for name, own in weights.items()
    }
    selected, reason = _best(scores, origins, out_of_sample, metric)
    without_known = selected
    if set(weights[selected]) & set(needs_future_inputs):
        independent = {name: scores[name] for name in members if name not in needs_future_inputs}
        without_known, _ = _best(independent, origins, out_of_sample, metric)
    return Selection(candidates=candidates, selected=selected, without_known=without_known, reason=reason)


def _weigh_twice(
    origins: Origins, members: dict[str, Forecast], metric: Metric
) -> tuple[dict[str, float], Forecast]:
    """The weights, and forecasts with each half weighted by the other: errors used to weigh run small."""

    def weights_on(rows: np.ndarray) -> dict[str, float]:
        part = origins.only(rows)
        if np.isnan(losses(part, part.naive, metric)).all():
            return weights
        points = {name: member.point[rows] for name, member in members.items()}
        return weigh(points, lambda point: float(np.nanmean(losses(part, point, metric))))

    weights = weights_on(np.ones(len(origins.windows), bool))
    series, steps = origins.codes("series"), origins["step"][:, 0]
    by_series = stretch_of(origins).max() < ENOUGH - 1 and len(np.unique(series)) >= ENOUGH
    half = series % 2 == 0 if by_series else steps <= np.median(steps)
    whole = combine(members, weights)
    crossed = np.where(
        half[:, None], combine(members, weights_on(~half)).point, combine(members, weights_on(half)).point
    )
    return weights, whole.map(lambda values: values - whole.point + crossed)


def _best(
    scores: dict[str, float], origins: Origins, forecasts: dict[str, Forecast], metric: Metric
) -> tuple[str, str]:
    baseline = min((name for name in scores if name in BASELINES), key=scores.__getitem__)
    best = min([baseline, *scores], key=scores.__getitem__)
    if best == baseline:
        return baseline, f"No model had a lower validation {metric.upper()} than {baseline}."
    own, rival = (losses(origins, forecasts[name].point, metric) for name in (best, baseline))
    chance = p_value(origins, own, rival)
    is_short = max(stretch_of(origins).max() + 1, len(np.unique(origins.codes("series")))) < ENOUGH
    is_clear = is_short and mean_loss(own, metric) < (1 - CLEAR_LEAD) * scores[baseline]
    gain = 1 - scores[best] / scores[baseline]
    lead = f"{best}'s validation {metric.upper()} was {gain:.1%} below {baseline}'s"
    if is_clear or (chance is not None and chance < SIGNIFICANT):
        return best, f"{lead}, and the lowest."
    return baseline, f"{lead}, which is within noise, so the baseline stands."
