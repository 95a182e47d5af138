"""Choose the model to publish, and calibrate every model's intervals, on the validation period alone."""

from pathlib import Path

import numpy as np

from nightcast.models.ensemble import combine, weigh
from nightcast.models.intervals import calibrate
from nightcast.models.origins import Origins
from nightcast.models.scores import losses, mean_loss
from nightcast.models.significance import ENOUGH, SIGNIFICANT, p_value, stretch_of
from nightcast.schemas.choice import Choice, Selection
from nightcast.schemas.models import BASELINES, ENSEMBLE
from nightcast.schemas.study import Metric
from nightcast.store.refs import Ref
from nightcast.tasks.forecast import read_forecast
from nightcast.tasks.step import step

# With too few stretches for a test to have any power, a lead this large counts as more than noise.
CLEAR_LEAD = 0.15


@step
def select(
    out: Path,
    models: list[str],
    need_known: list[str],
    metric: Metric,
    ensemble: bool = False,
    origins: Ref | None = None,
    forecasts: dict[str, Ref] | None = None,
) -> None:
    """Write selection.json. With no validation origins, the first model is selected."""
    choices = {name: Choice(name=name, weights={name: 1.0}) for name in models}
    independent = [name for name in models if name not in need_known]
    selected, without_known = models[0], independent[0]
    reason = "It is the first model listed; nothing was validated."
    if origins and forecasts:
        at = Origins.load(origins.folder)
        made = {name: read_forecast(forecasts[name], at) for name in models}
        unseen = dict(made)
        if ensemble:
            weights, unseen[ENSEMBLE] = _weigh_twice(at, made, metric)
            choices[ENSEMBLE], made[ENSEMBLE] = Choice(name=ENSEMBLE, weights=weights), combine(made, weights)
        for name, choice in choices.items():
            choice.factors = calibrate(at, unseen[name])
        scores = {name: mean_loss(losses(at, forecast, metric), metric) for name, forecast in made.items()}
        selected, reason = _best(list(choices), scores, at, unseen, metric)
        usable = not set(choices[selected].weights) & set(need_known)
        without_known = selected if usable else _best(independent, scores, at, unseen, metric)[0]
    selection = Selection(choices=choices, selected=selected, without_known=without_known, reason=reason)
    selection.write(out / "selection.json")


def _weigh_twice(
    at: Origins, made: dict[str, np.ndarray], metric: Metric
) -> tuple[dict[str, float], np.ndarray]:
    """The weights, and forecasts with each half weighted by the other: errors used to weigh run small."""

    def weights_on(rows: np.ndarray) -> dict[str, float]:
        part = Origins(at.windows[rows], at.time, at.actual[rows], at.fallback[rows])
        if np.isnan(losses(part, part.naive, metric)).all():
            return weights
        return weigh(
            {n: f[rows] for n, f in made.items()}, lambda f: float(np.nanmean(losses(part, f, metric)))
        )

    weights = weights_on(np.ones(len(at.windows), bool))
    series = at.codes("series")
    by_series = stretch_of(at).max() < ENOUGH - 1 and len(np.unique(series)) >= ENOUGH
    half = series % 2 == 0 if by_series else at["step"][:, 0] <= np.median(at["step"])
    return weights, np.where(half[:, None], combine(made, weights_on(~half)), combine(made, weights_on(half)))


def _best(
    names: list[str], scores: dict[str, float], at: Origins, unseen: dict[str, np.ndarray], metric: Metric
) -> tuple[str, str]:
    baseline = min((name for name in names if name in BASELINES), key=scores.__getitem__)
    best = min([baseline, *names], key=scores.__getitem__)
    if best == baseline:
        return baseline, f"No model had a lower validation {metric.upper()} than {baseline}."
    own, rival = losses(at, unseen[best], metric), losses(at, unseen[baseline], metric)
    chance = p_value(at, own, rival)
    few = max(stretch_of(at).max() + 1, len(np.unique(at.codes("series")))) < ENOUGH
    clear = few and mean_loss(own, metric) < (1 - CLEAR_LEAD) * scores[baseline]
    gain = 1 - scores[best] / scores[baseline]
    lead = f"{best}'s validation {metric.upper()} was {gain:.1%} below {baseline}'s"
    if clear or (chance is not None and chance < SIGNIFICANT):
        return best, f"{lead}, and the lowest."
    return baseline, f"{lead}, which is within noise, so the baseline stands."
