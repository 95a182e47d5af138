"""The `tune` flow: search each learned model's settings on the validation period, never the test's."""

import time
from dataclasses import dataclass

import numpy as np

from nightcast.flows.backtest import for_each, origins_of
from nightcast.flows.fitting import fit_models, make_plan, read_panel
from nightcast.models.origins import Origins
from nightcast.models.scores import losses, mean_loss
from nightcast.runtime.work import Work
from nightcast.schemas.errors import InputError
from nightcast.schemas.models import BASELINES, LOCAL
from nightcast.schemas.plan import Plan
from nightcast.schemas.study import Study
from nightcast.store.sources import Sources
from nightcast.store.tables import read_steps
from nightcast.tasks.cut import HISTORY, cut
from nightcast.tasks.forecast import forecast, read_forecast
from nightcast.tasks.search import Search


@dataclass(frozen=True)
class Tuned:
    study: Study  # with the best settings found
    searches: dict[str, Search]


def tune_study(work: Work, study: Study, sources: Sources, seconds: float, most_trials: int) -> Tuned:
    deadline = time.monotonic() + seconds
    panel = read_panel(work, sources, study.data)
    plan = make_plan(work, panel, study)
    if not plan.validation:
        raise InputError("Tuning needs a validation period. Set split.validation, to 0.15 for instance.")
    history = work.run(cut, panel, plan.train.first, plan.train.last, label="cut:train")
    later = work.run(cut, panel, plan.train.first, plan.validation.last, label="cut:validation")
    origins = origins_of(work, later, plan, "validation")
    at = Origins.load(origins.folder)
    lengths = read_steps(history / HISTORY, columns=["series"])["series"].value_counts()
    searches = _searches(plan, int(lengths.max()))

    # Rounds have a fixed size, so the proposals do not depend on the number of workers.
    turns = [*searches] * (2 if len(searches) == 1 else 1)
    while (done := min(len(search.trials) for search in searches.values())) < most_trials:
        asked = {
            f"{name}#{done + turns[:n].count(name)}": name
            for n, name in enumerate(turns[: (most_trials - done) * len(searches)])
        }
        specs = {trial: searches[name].ask() for trial, name in asked.items()}
        fits = fit_models(work, history, specs, plan.problem, study.scaler)
        made = work.survivors(for_each(work, forecast, "validation", fits, later, origins))
        for trial, name in asked.items():
            values = read_forecast(made[trial], at) if trial in made else np.empty(0)
            searches[name].tell(
                mean_loss(losses(at, values, study.metric), study.metric) if values.size else None
            )
        if time.monotonic() > deadline:
            break

    kept = {
        name: spec
        for name, spec in plan.models.items()
        if name not in BASELINES or name in (study.models or {})
    }
    models = kept | {name: search.best[0] for name, search in searches.items()}
    return Tuned(study.model_copy(update={"models": models, "ensemble": plan.ensemble}), searches)


def _searches(plan: Plan, longest_series: int) -> dict[str, Search]:
    room = (longest_series - plan.problem.horizon) // 2
    searches = {
        name: Search(spec, room, plan.problem.season)
        for name, spec in plan.models.items()
        if spec.kind not in LOCAL
    }
    if not searches:
        raise InputError("None of this study's models has settings to tune. Add ridge, trees or a network.")
    return searches
