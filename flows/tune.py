"""The `tune` flow: search each learned model's settings on the validation period, never the test's."""

import time
from dataclasses import dataclass

from nightcast.evaluation.members import MemberForecast
from nightcast.evaluation.origins import Origins
from nightcast.evaluation.scores import losses, mean_loss
from nightcast.flows.fitting import fit_models, forecast_each, origins_in
from nightcast.flows.run import read_panel, rows_as_of, screen_rows
from nightcast.flows.training import make_plan
from nightcast.models.search import Search, next_round, start_searches
from nightcast.runtime.runner import StepRunner
from nightcast.schemas.errors import InputError
from nightcast.schemas.models import AUTO, ModelSpec
from nightcast.schemas.study import Metric, Study
from nightcast.store.sources import Sources
from nightcast.tasks.cut import cut
from nightcast.tasks.outputs import Forecasts


@dataclass(frozen=True)
class Tuned:
    study: Study  # with the best settings found
    searches: dict[str, Search]


def tune(steps: StepRunner, study: Study, sources: Sources, seconds: float, most_trials: int) -> Tuned:
    deadline = time.monotonic() + seconds
    panel = rows_as_of(steps, read_panel(steps, sources, study.data), study)
    plan = make_plan(steps, panel, study)
    if not plan.validation:
        raise InputError("Tuning needs a validation period. Set split.validation, to 0.15 for instance.")
    screened, stage = screen_rows(steps, panel, panel.layout, study), plan.stages["train"]
    training = steps.run(cut.named("train"), panel, plan.train.first, plan.train.last, screened)
    validation = steps.run(cut.named("validation"), panel, plan.train.first, plan.validation.last, screened)
    origin_set = origins_in(steps, validation, plan, "validation")
    origins = Origins.load(origin_set.folder).as_delivered()
    searches = start_searches(stage, longest_series=training.read(columns=["series"]).value_counts().max())

    while trials := next_round(searches, most_trials):
        specs = {trial: search.ask() for trial, search in trials.items()}
        fits = fit_models(steps, training, specs, stage.problem, study.scaler)
        forecasting = forecast_each(steps, specs, fits, validation, {"validation": origin_set}, "validation")
        forecasts = steps.collect_successful(forecasting)
        for trial, search in trials.items():
            search.tell(_score(origins, forecasts[trial], study.metric) if trial in forecasts else None)
        if time.monotonic() > deadline:
            break

    listed = study.models or {AUTO: ModelSpec(kind=AUTO)}
    models = listed | {name: search.best[0] for name, search in searches.items()}
    return Tuned(study.model_copy(update={"models": models}), searches)


def _score(origins: Origins, forecasts: Forecasts, metric: Metric) -> float:
    point = MemberForecast.load(forecasts.path("validation")).forecast.point
    return mean_loss(losses(origins, point, metric), metric)
