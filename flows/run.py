"""The `run` flow, and the parts of it that other flows use too.

ingest → index → validate → split → cut → scale → window → train → forecast → select → evaluate → issue → publish
"""

import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from nightcast.models.kinds import authorise, build_model
from nightcast.runtime.runner import StepRunner
from nightcast.schemas.data import DataSpec
from nightcast.schemas.layout import Layout
from nightcast.schemas.models import ModelSpec
from nightcast.schemas.plan import PeriodName, Plan, PlanSettings, Problem
from nightcast.schemas.study import ScalerKind, Study
from nightcast.store.sources import Sources
from nightcast.tasks.cut import cut
from nightcast.tasks.evaluate import evaluate
from nightcast.tasks.forecast import forecast
from nightcast.tasks.index import build_index
from nightcast.tasks.ingest import ingest
from nightcast.tasks.issue import issue
from nightcast.tasks.origins import pick_origins
from nightcast.tasks.outputs import (
    Evaluation,
    FittedModel,
    Forecasts,
    History,
    OriginSet,
    PackagedModel,
    Panel,
)
from nightcast.tasks.package import package
from nightcast.tasks.publish import Publication, draw_report, record_publishing_time, write_files
from nightcast.tasks.recent_rows import keep_recent
from nightcast.tasks.scale import scale
from nightcast.tasks.select import select
from nightcast.tasks.split import split
from nightcast.tasks.train import train
from nightcast.tasks.validate import validate
from nightcast.tasks.window import window

Specs = Mapping[str, ModelSpec]
Fits = Mapping[str, FittedModel]


@dataclass(frozen=True)
class Trained:
    evaluation: Evaluation
    model: PackagedModel
    history: History  # every observed row


def run(steps: StepRunner, study: Study, sources: Sources) -> Publication:
    panel = read_panel(steps, sources, study.data)
    plan = make_plan(steps, panel, study)
    trained = train_and_evaluate(steps, panel, plan, study)
    ahead = steps.submit(issue, trained.model, panel, panel.layout.calendar, study.split, study.user_models)
    recent = steps.run(keep_recent, trained.history, trained.model)
    return Publication(
        files={".": trained.evaluation.folder, "model": trained.model.folder, "history": recent.folder},
        profile=panel.profile,
        data=sources.hashes,
        notes=plan.notes,
        plan=plan.model_dump(exclude={"notes"}),
        forecast=ahead,
        history=trained.history,
    )


def read_panel(steps: StepRunner, sources: Sources, data: DataSpec, layout: Layout | None = None) -> Panel:
    tables = steps.run(ingest, sources, data, layout)
    indexed = steps.run(build_index, tables, data, layout)
    return steps.run(validate, indexed, data, layout)


def make_plan(steps: StepRunner, panel: Panel, study: Study) -> Plan:
    plan = steps.run(split, panel, PlanSettings.of(study)).plan
    models = {name: authorise(spec, name, study.user_models) for name, spec in plan.models.items()}
    return plan.model_copy(update={"models": models})


def train_and_evaluate(steps: StepRunner, panel: Panel, plan: Plan, study: Study) -> Trained:
    history = {name: cut_after(steps, panel, plan, name) for name in plan.periods}
    origins = {name: origins_in(steps, history[name], plan, name) for name in plan.periods}

    def refit(fits: Fits, upto: PeriodName, stage: str) -> dict[str, FittedModel]:
        learners = {
            name: plan.models[name] for name in fits if study.refit and build_model(plan.models[name]).learns
        }
        return fit_models(steps, history[upto], learners, plan.problem, study.scaler, stage, parents=fits)

    # Fit to the training rows and forecast the validation period; fit to both and forecast the test period.
    first = fit_models(steps, history["train"], plan.models, plan.problem, study.scaler)
    second, validating = first, {}
    if plan.validation:
        validating = forecast_each(steps, plan.models, first, history["validation"], origins, "validation")
        second = first | refit(first, "validation", "test")
    testing = forecast_each(steps, plan.models, second, history["test"], origins, "test", "train")
    validated, tested = steps.collect_successful(validating), steps.collect_successful(testing)

    names = [name for name in plan.models if name not in steps.failures]
    needs_future_inputs = [
        name for name in names if study.data.known and build_model(plan.models[name]).needs_future_inputs
    ]
    selected = steps.run(
        select, names, needs_future_inputs, study.metric, plan.ensemble, origins.get("validation"), validated
    )

    # Fit the selected models to all rows, while every model is scored.
    selection = selected.selection
    members = {name: second[name] for name in selection.members}
    refitting = refit(members, "test", "final")
    fits = {name: list(dict.fromkeys([first[name], second[name]])) for name in names}
    forecasts: dict[PeriodName, dict[str, Forecasts]] = {
        "train": tested,
        "validation": validated,
        "test": tested,
    }
    evaluation = steps.submit(evaluate, selected, study.metric, fits, origins, forecasts)
    members |= steps.collect_successful(refitting)

    choices = selection.candidates[selection.selected], selection.candidates[selection.without_known]
    model = steps.run(package, *choices, members, history["test"], panel.layout, plan.problem, plan.lookback)
    return Trained(evaluation, model, history["test"])


def cut_after(steps: StepRunner, panel: Panel, plan: Plan, period: PeriodName) -> History:
    return steps.run(cut.named(period), panel, plan.train.first, plan.periods[period].last)


def origins_in(steps: StepRunner, history: History, plan: Plan, period: PeriodName) -> OriginSet:
    stride = {"train": plan.problem.horizon, "validation": 1, "test": plan.stride}[period]
    return steps.run(
        pick_origins.named(period), history, plan.periods[period], period, plan.problem, plan.lookback, stride
    )


def fit_models(
    steps: StepRunner,
    history: History,
    specs: Specs,
    problem: Problem,
    scaler: ScalerKind,
    stage: str = "",
    parents: Fits | None = None,
) -> dict[str, FittedModel]:
    """scale → window → train, for one cutoff. Every model's windows are checked before any model trains."""
    models = {name: build_model(spec) for name, spec in specs.items()}
    reads = {name: model.reads(problem, scaler) for name, model in models.items() if model.learns}
    scaled = {
        kind: steps.run(scale.named(kind, stage), history, kind)
        for kind in sorted({each.scaler for each in reads.values()})
    }
    windows = {
        each: steps.run(
            window.named(f"{each.sampling}-{each.unbroken_steps}", stage),
            scaled[each.scaler],
            problem,
            each.unbroken_steps,
            each.sampling,
        )
        for each in dict.fromkeys(reads.values())
    }
    fits = {}
    costs = {name: models[name].cost(history.count_rows()) for name in reads}
    for name in sorted(reads, key=costs.__getitem__, reverse=True):
        parent = parents[name] if parents and models[name].can_warm_start else None
        call = train.named(name, stage, cost=costs[name] / (3 if parent else 1))
        fits[name] = steps.submit(
            call, specs[name], problem, scaled[reads[name].scaler], windows[reads[name]], parent
        )
    return {
        name: fits.get(name) or steps.run(train.named(name, stage), specs[name], problem) for name in specs
    }


def forecast_each(
    steps: StepRunner,
    specs: Specs,
    fits: Fits,
    history: History,
    origins: Mapping[PeriodName, OriginSet],
    *periods: PeriodName,
) -> dict[str, Forecasts]:
    wanted = {period: origins[period] for period in periods}
    return {
        name: steps.submit(forecast.named(name, periods[0]), specs[name], fit, history, wanted)
        for name, fit in fits.items()
    }


def publish(steps: StepRunner, folder: Path, publication: Publication, study: Study) -> None:
    """Fill a folder with a run's files and its report."""
    started = time.perf_counter()
    own = {"name": "publish", "status": "ran", "reason": "the results or the report changed", "seconds": 0.0}
    write_files(folder, publication, study, [*steps.step_records(), own], steps.failures)
    steps.call_in_worker("report", draw_report, folder, publication.history)
    record_publishing_time(folder, time.perf_counter() - started)
