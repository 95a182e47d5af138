"""Fit models at one cutoff, and forecast from a period's origins with them."""

import functools
from collections.abc import Mapping

from nightcast.models.contract import Reads
from nightcast.models.kinds import build_model
from nightcast.runtime.runner import StepRunner
from nightcast.schemas.models import ModelSpec
from nightcast.schemas.plan import (
    PeriodName,
    Plan,
    Problem,
)
from nightcast.schemas.study import ScalerKind, Scaling
from nightcast.tasks.forecast import forecast
from nightcast.tasks.origins import pick_origins
from nightcast.tasks.outputs import (
    FittedModel,
    Forecasts,
    History,
    LearnedDays,
    OriginSet,
    ScaledHistory,
    WindowList,
)
from nightcast.tasks.scale import scale
from nightcast.tasks.special_days import special_days
from nightcast.tasks.train import train
from nightcast.tasks.window import window

Specs = Mapping[str, ModelSpec]
Fits = Mapping[str, FittedModel]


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


def origins_in(steps: StepRunner, history: History, plan: Plan, period: PeriodName) -> OriginSet:
    stage = plan.stages["train"] if period == "validation" else plan.tested
    return steps.run(
        pick_origins.named(period), history, plan.origins[period], period, stage.problem, stage.lookback
    )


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
