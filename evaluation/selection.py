"""Choose the model to publish, weigh the ensemble and calibrate the intervals, on out-of-sample forecasts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from nightcast.evaluation.calibration import fit_mean_factor, fit_stretch
from nightcast.evaluation.ensemble import combine, weigh
from nightcast.evaluation.members import TOO_SHORT, MemberForecast
from nightcast.evaluation.origins import Origins
from nightcast.evaluation.published import published_forecast
from nightcast.evaluation.scores import losses, mean_loss
from nightcast.evaluation.sums import fit_sum_widths
from nightcast.models.forecast import Forecast
from nightcast.schemas.base import Settings
from nightcast.schemas.models import BASELINES, ENSEMBLE, ENSEMBLE_PAST_ONLY, STANDBY
from nightcast.schemas.plan import Problem
from nightcast.schemas.selection import Selection, WeightedModel

# With less weight than this on models that read the known inputs, a what-if would hardly move the forecast.
HEEDS_INPUTS = 0.5


class Field(Settings):
    """The models that there are to choose from."""

    priors: dict[str, float]
    needs_future_inputs: list[str]
    ensemble: bool
    problem: Problem
    keeps_first: bool = False  # with no validation period, the study has chosen its model itself


@dataclass(frozen=True)
class Evidence:
    origins: Origins
    members: dict[str, MemberForecast]

    @classmethod
    def of_periods(cls, periods: Sequence[Self]) -> Self:
        """A model that joined late, for want of rows, counts as having had no forecast before."""
        names = dict.fromkeys(name for period in periods for name in period.members)

        def forecast_of(name: str, period: Self) -> MemberForecast:
            absent = MemberForecast(
                Forecast(period.origins.fallback), np.full(len(period.origins.windows), TOO_SHORT)
            )
            return period.members.get(name, absent)

        members = {
            name: MemberForecast.concatenate([forecast_of(name, period) for period in periods])
            for name in names
        }
        return cls(Origins.concatenate([period.origins for period in periods]), members)


def select_model(field: Field, evidence: Evidence | None) -> Selection:
    """With no evidence, an ensemble has its prior weights, and otherwise the first model listed is selected."""
    origins, members = (evidence.origins, evidence.members) if evidence else (None, {})
    metric = field.problem.metric
    past_only = {name: w for name, w in field.priors.items() if name not in field.needs_future_inputs}
    candidates = {name: WeightedModel(name=name, weights={name: 1.0}) for name in field.priors}
    if field.ensemble:
        priors = {name: weight for name, weight in field.priors.items() if name not in STANDBY}
        candidates[ENSEMBLE] = weigh(ENSEMBLE, origins, members, priors, metric)
        selected = without_known = ENSEMBLE
        if set(candidates[ENSEMBLE].weights) - set(past_only):
            without_known = ENSEMBLE_PAST_ONLY
            candidates[without_known] = weigh(without_known, origins, members, past_only, metric)
        reason = "It weighs the models by their errors in the backtest."
    elif evidence is None or field.keeps_first:
        selected, without_known = next(iter(field.priors)), next(iter(past_only))
        reason = "It is the first model listed; nothing was validated."
    else:
        ranked = _ranked(field, evidence)
        selected, without_known = ranked[0], next(name for name in ranked if name in past_only)
        reason = f"It had the lowest {metric.upper()} in the backtest."
    for candidate in candidates.values() if evidence else ():
        _calibrate(candidate, evidence, field.problem)
    for candidate in (candidates[name] for name in {selected, without_known}):
        if evidence and (tried := restricted(candidate, set(members))):
            published = published_forecast(evidence.origins, members, tried, field.problem)
            candidate.sum_widths = fit_sum_widths(evidence.origins, published)
    with_known = None
    if sum(candidates[selected].weights.get(name, 0) for name in field.needs_future_inputs) < HEEDS_INPUTS:
        ranked = _ranked(field, evidence) if evidence else list(field.priors)
        with_known = next((name for name in ranked if name in field.needs_future_inputs), None)
    return Selection(
        candidates=candidates,
        selected=selected,
        without_known=without_known,
        with_known=with_known,
        reason=reason,
    )


def _ranked(field: Field, evidence: Evidence) -> list[str]:
    """The models that were tried, best first. In a tie the baseline is simpler."""
    origins, metric = evidence.origins.as_delivered(), field.problem.metric
    scores = {
        name: mean_loss(losses(origins, evidence.members[name].forecast.point, metric), metric)
        for name in field.priors
        if name in evidence.members
    }
    return sorted(scores, key=lambda name: (scores[name], name not in BASELINES))


def _calibrate(candidate: WeightedModel, evidence: Evidence | None, problem: Problem) -> None:
    if evidence and (tried := restricted(candidate, set(evidence.members))):
        origins, combined = evidence.origins, combine(evidence.members, tried)
        candidate.stretch = fit_stretch(origins, combined, problem.season)
        candidate.mean_factor = fit_mean_factor(origins, combined)


def restricted(model: WeightedModel, available: set[str]) -> WeightedModel | None:
    """With only the members that have forecasts; None if none has."""
    weights = {name: weight for name, weight in model.weights.items() if name in available}
    return model.model_copy(update={"weights": weights}) if weights else None
