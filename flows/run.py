"""The `run` flow, and the parts of it that other flows use too.

ingest → index → validate → screen → split → cut → special days → scale → window → train → forecast
→ select → evaluate → package → issue → publish
"""

import functools
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from nightcast.evaluation.deadlines import deadline_of, issue_moment, last_step_over
from nightcast.evaluation.selection import Field
from nightcast.evaluation.sums import check_periods
from nightcast.models.contract import Reads
from nightcast.models.defaults import unavailable_models
from nightcast.models.kinds import authorise, build_model
from nightcast.runtime.runner import StepRunner
from nightcast.schemas.data import DataSpec
from nightcast.schemas.layout import Layout
from nightcast.schemas.models import ModelSpec
from nightcast.schemas.panel import columns
from nightcast.schemas.plan import (
    IssueSettings,
    PeriodName,
    Plan,
    PlanSettings,
    Problem,
    ScreenSettings,
    Stage,
    TotalsSettings,
    Widening,
)
from nightcast.schemas.study import ScalerKind, Scaling, Study
from nightcast.schemas.troubles import LastNight
from nightcast.store.sources import Sources
from nightcast.tasks.as_of import hide_later_values
from nightcast.tasks.cut import cut
from nightcast.tasks.drivers import drivers
from nightcast.tasks.evaluate import evaluate
from nightcast.tasks.forecast import forecast
from nightcast.tasks.index import build_index
from nightcast.tasks.ingest import ingest
from nightcast.tasks.issue import issue
from nightcast.tasks.origins import pick_origins
from nightcast.tasks.outputs import (
    Evaluation,
    Findings,
    FittedModel,
    Forecasts,
    History,
    IssuedForecast,
    LearnedDays,
    OriginSet,
    PackagedModel,
    Panel,
    Rows,
    ScaledHistory,
    Screened,
    Selected,
    WindowList,
)
from nightcast.tasks.package import package
from nightcast.tasks.publish import Publication, draw_report, record_publishing_time, write_files
from nightcast.tasks.recent_rows import keep_recent
from nightcast.tasks.scale import scale
from nightcast.tasks.screen import screen
from nightcast.tasks.select import select
from nightcast.tasks.special_days import special_days
from nightcast.tasks.split import split
from nightcast.tasks.totals import backtest_totals
from nightcast.tasks.train import train
from nightcast.tasks.validate import validate
from nightcast.tasks.window import window

Specs = Mapping[str, ModelSpec]
Fits = Mapping[str, FittedModel]
ForecastsByPeriod = dict[PeriodName, dict[str, Forecasts]]


@dataclass(frozen=True)
class Trained:
    evaluation: Evaluation
    model: PackagedModel
    history: History  # every observed row


def run(steps: StepRunner, study: Study, sources: Sources) -> Publication:
    panel = rows_as_of(steps, read_panel(steps, sources, study.data), study)
    screened = screen_rows(steps, panel, panel.layout, study)
    plan = make_plan(steps, panel, study)
    trained = train_and_evaluate(steps, panel, screened, plan, study)
    ahead = issue_forecast(steps, trained.model, panel, panel.layout, screened, study)
    recent = steps.run(keep_recent, trained.history, trained.model)
    return Publication(
        files={".": trained.evaluation.folder, "model": trained.model.folder, "history": recent.folder},
        profile=panel.profile,
        data=sources.hashes,
        notes=plan.notes,
        plan=plan.as_published(),
        forecast=ahead,
        history=trained.history,
    )


def read_panel(
    steps: StepRunner,
    sources: Sources,
    data: DataSpec,
    layout: Layout | None = None,
    last_night: LastNight | None = None,
) -> Panel:
    tables = steps.run(ingest, sources, data, layout, is_lenient=last_night is not None)
    indexed = steps.run(build_index, tables, data, layout, last_night)
    return steps.run(validate, indexed, data, layout)


def screen_rows(steps: StepRunner, rows: Rows, layout: Layout, study: Study) -> Screened:
    return steps.run(screen, rows, layout.calendar, ScreenSettings.of(study))


def rows_as_of(steps: StepRunner, panel: Panel, study: Study) -> Panel:
    if study.as_of is None:
        return panel
    calendar = panel.layout.calendar
    return steps.run(hide_later_values, panel, last_step_over(calendar, issue_moment(study, calendar)))


def issue_forecast(
    steps: StepRunner,
    model: PackagedModel,
    rows: Rows,
    layout: Layout,
    screened: Screened,
    study: Study,
    widening: Widening | None = None,
    role: str = "",
) -> IssuedForecast:
    settings = IssueSettings.of(study, widening, deadline_of(study, layout.calendar))
    return steps.submit(issue.named(role, is_resident=True), model, rows, layout, screened, settings)


def make_plan(steps: StepRunner, panel: Panel, study: Study) -> Plan:
    steps.unavailable = unavailable_models(study)
    check_periods(study.sums, panel.layout.calendar)
    settings = PlanSettings.of(study, steps.unavailable, deadline_of(study, panel.layout.calendar))
    plan = steps.run(split, panel, settings).plan
    for stage in plan.stages.values():
        stage.models.update(
            {name: authorise(spec, name, study.user_models) for name, spec in stage.models.items()}
        )
    return plan


def train_and_evaluate(
    steps: StepRunner, panel: Panel, screened: Screened, plan: Plan, study: Study
) -> Trained:
    history = {
        name: steps.run(cut.named(name), panel, plan.train.first, period.last, screened)
        for name, period in plan.periods.items()
    }
    origins = {name: origins_in(steps, history[name], plan, name) for name in plan.periods}

    def refit(fits: Fits, upto: PeriodName, label: str, names: Iterable[str]) -> dict[str, FittedModel]:
        stage = plan.stages[upto]
        if not study.refit:
            return {name: fits[name] for name in names}
        return fit_models(
            steps,
            history[upto],
            {name: stage.models[name] for name in names},
            stage.problem,
            study.scaler,
            label,
            fits,
        )

    # Fit to the training rows and forecast the validation period; fit to both and forecast the test period.
    start = plan.stages["train"]
    first = second = fit_models(steps, history["train"], start.models, start.problem, study.scaler)
    validating = {}
    if plan.validation:
        validating = forecast_each(steps, start.models, first, history["validation"], origins, "validation")
        second = refit(first, "validation", "test", plan.tested.models)
    testing = forecast_each(steps, plan.tested.models, second, history["test"], origins, "test", "train")
    steps.preload("nightcast.reports.page")
    validated, tested = steps.collect_successful(validating), steps.collect_successful(testing)
    validated, tested = (
        {name: each for name, each in own.items() if name not in steps.failures}
        for own in (validated, tested)
    )

    # Select before the test period, for the verdict; and on all the evidence, for the forecast.
    before_test: ForecastsByPeriod = {"validation": validated} if plan.validation else {}
    field = _field(plan, plan.tested, study, steps.failures)
    claim = steps.run(
        select.named("validation"), field, {name: origins[name] for name in before_test}, before_test
    )
    choice = steps.run(
        select, _field(plan, plan.final, study, steps.failures), origins, before_test | {"test": tested}
    )

    # Fit the selected models to all rows, while every model is scored.
    refitting = refit(second, "test", "final", choice.selection.members)
    fits = {name: list(dict.fromkeys(filter(None, [first.get(name), second[name]]))) for name in tested}
    forecasts: ForecastsByPeriod = before_test | {"test": tested}
    totals = None
    if study.totals or study.sums:
        arguments = history, origins, forecasts, panel.layout, plan.tested.problem, TotalsSettings.of(study)
        call = backtest_totals.named(is_resident=True)
        totals = steps.submit(
            call, claim, {name: second[name] for name in tested}, *arguments, study.quantiles
        )
    importance = _measure_drivers(steps, claim, field, plan.tested, second, history["test"], origins["test"])
    evaluation = steps.submit(
        evaluate,
        field,
        claim,
        choice,
        fits,
        origins,
        forecasts | {"train": tested},
        study.quantiles,
        totals,
        importance,
    )
    members = {name: second[name] for name in refitting if name in second} | steps.collect_successful(
        refitting
    )
    final = plan.final
    model = steps.run(
        package,
        *choice.selection.choices,
        members,
        history["test"],
        panel.layout,
        final.problem,
        final.lookback,
        choice.selection.alternative,
        totals.totals_fit if totals else None,
    )
    return Trained(evaluation, model, history["test"])


def _measure_drivers(
    steps: StepRunner,
    claim: Selected,
    field: Field,
    stage: Stage,
    fits: Fits,
    history: History,
    origins: OriginSet,
) -> Findings | None:
    """With the tested model or, if that hardly uses the known inputs, with the best one that does."""
    selection = claim.selection
    weights = (selection.alternative or selection.choices[0]).weights
    weights = {name: weight for name, weight in weights.items() if build_model(stage.models[name]).learns}
    if not weights or not columns(history.labels, "past", "known", "static"):
        return None
    specs, own_fits = {name: stage.models[name] for name in weights}, {name: fits[name] for name in weights}
    return steps.submit(drivers, specs, own_fits, weights, history, origins, field.problem.metric)


def _field(plan: Plan, stage: Stage, study: Study, failures: Mapping[str, str]) -> Field:
    priors = {name: weight for name, weight in stage.priors.items() if name not in failures}
    needs = [
        name for name in priors if study.data.known and build_model(stage.models[name]).needs_future_inputs
    ]
    return Field(
        priors=priors,
        needs_future_inputs=needs,
        ensemble=plan.ensemble,
        problem=stage.problem,
        keeps_first=not plan.validation,
    )


def origins_in(steps: StepRunner, history: History, plan: Plan, period: PeriodName) -> OriginSet:
    stage = plan.stages["train"] if period == "validation" else plan.tested
    return steps.run(
        pick_origins.named(period), history, plan.origins[period], period, stage.problem, stage.lookback
    )


def fit_models(
    steps: StepRunner,
    history: History,
    specs: Specs,
    problem: Problem,
    scaler: ScalerKind,
    label: str = "",
    parents: Fits | None = None,
    changed_at: int | None = None,
) -> dict[str, FittedModel]:
    """special days → scale → window → train, for one cutoff. Models that ask for the same data share it."""

    @functools.cache
    def days() -> LearnedDays:
        return steps.run(special_days.named(label), history, problem)

    @functools.cache
    def scaled(kind: Scaling, cleaned: bool) -> ScaledHistory:
        is_cleaned = cleaned and problem.inputs_version > 1
        return steps.run(
            scale.named(kind if cleaned else f"plain-{kind}", label),
            history,
            kind,
            days() if is_cleaned else None,
        )

    @functools.cache
    def windows(reads: Reads) -> WindowList | None:
        if reads.sampling is None:
            return None
        call = window.named(f"{reads.sampling}-{reads.unbroken_steps}", label)
        return steps.run(
            call,
            scaled(reads.scaler, reads.cleaned),
            problem,
            reads.unbroken_steps,
            reads.sampling,
            changed_at,
        )

    models = {name: build_model(spec) for name, spec in specs.items()}
    reads = {name: model.reads(problem, scaler) for name, model in models.items() if model.learns}
    # Every model's windows are checked before any model trains.
    data = {name: (scaled(each.scaler, each.cleaned), windows(each)) for name, each in reads.items()}
    fits, costs = {}, {name: models[name].cost(history.count_rows()) for name in reads}
    for name in sorted(reads, key=costs.__getitem__, reverse=True):
        parent = (parents or {}).get(name) if models[name].can_warm_start else None
        # A resident model takes its own worker, which leaves the others to the long fits.
        cost, is_resident = costs[name] / (3 if parent else 1), models[name].is_resident
        call = train.named(name, label, cost=cost, is_resident=is_resident)
        fits[name] = steps.submit(call, specs[name], problem, *data[name], parent)
    return {
        name: fits.get(name) or steps.run(train.named(name, label), specs[name], problem) for name in specs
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
        name: steps.submit(
            forecast.named(name, periods[0], is_resident=build_model(specs[name]).is_resident),
            specs[name],
            fit,
            history,
            wanted,
        )
        for name, fit in fits.items()
    }


def publish(steps: StepRunner, folder: Path, publication: Publication, study: Study) -> None:
    """Fill a folder with a run's files and its report."""
    started = time.perf_counter()
    own = {"name": "publish", "status": "ran", "reason": "the results or the report changed", "seconds": 0.0}
    write_files(folder, publication, study, [*steps.step_records(), own], steps.failures)
    steps.call_in_worker("report", draw_report, folder, publication.history)
    record_publishing_time(folder, time.perf_counter() - started)
