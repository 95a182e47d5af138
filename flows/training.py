"""From a panel to a backtested, packaged model: split → cut → fit → forecast → select → evaluate → package."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from nightcast.evaluation.deadlines import deadline_of
from nightcast.evaluation.selection import Field
from nightcast.evaluation.sums import check_periods
from nightcast.flows.fitting import Fits, fit_models, forecast_each, origins_in
from nightcast.models.defaults import unavailable_models
from nightcast.models.kinds import authorise, build_model
from nightcast.runtime.runner import StepRunner
from nightcast.schemas.panel import columns
from nightcast.schemas.plan import (
    PeriodName,
    Plan,
    PlanSettings,
    Stage,
    TotalsSettings,
)
from nightcast.schemas.study import Study
from nightcast.tasks.cut import cut
from nightcast.tasks.drivers import drivers
from nightcast.tasks.evaluate import evaluate
from nightcast.tasks.outputs import (
    Evaluation,
    Findings,
    FittedModel,
    Forecasts,
    History,
    OriginSet,
    PackagedModel,
    Panel,
    Screened,
    Selected,
)
from nightcast.tasks.package import package
from nightcast.tasks.select import select
from nightcast.tasks.split import split
from nightcast.tasks.totals import backtest_totals

ForecastsByPeriod = dict[PeriodName, dict[str, Forecasts]]


@dataclass(frozen=True)
class Trained:
    evaluation: Evaluation
    model: PackagedModel
    history: History  # every observed row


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
    training = _Training(steps, panel, screened, plan, study)
    training.backtest()
    # Select before the test period, for the verdict; and on all the evidence, for the forecast.
    claim = steps.submit(select.named("validation"), *training.evidence(plan.tested, before_test=True))
    choice = steps.run(select, *training.evidence(plan.final, before_test=False))
    # Fit the selected models to all rows, while every model is scored.
    members = training.fit_to_all_rows(choice.selection.members)
    totals = training.backtest_totals(claim)
    evaluation = training.evaluate(claim, choice, totals, training.measure_drivers(claim))
    return Trained(evaluation, training.package(choice, members, totals), training.history["test"])


class _Training:
    """The steps of one full training, and what they hand each other."""

    def __init__(self, steps: StepRunner, panel: Panel, screened: Screened, plan: Plan, study: Study) -> None:
        self.steps, self.layout, self.plan, self.study = steps, panel.layout, plan, study
        self.history = {
            name: steps.run(cut.named(name), panel, plan.train.first, period.last, screened)
            for name, period in plan.periods.items()
        }
        self.origins = {name: origins_in(steps, self.history[name], plan, name) for name in plan.periods}
        self.first_fits: Fits = {}
        self.tested_fits: Fits = {}
        self.final_fits: dict[str, FittedModel] = {}
        self.forecasts: ForecastsByPeriod = {}

    def backtest(self) -> None:
        """Fit to the training rows and forecast the validation period; fit to both and forecast the test period."""
        steps, plan, history, start = self.steps, self.plan, self.history, self.plan.stages["train"]
        fits: Fits
        fits = self.first_fits = fit_models(
            steps, history["train"], start.models, start.problem, self.study.scaler
        )
        pending: ForecastsByPeriod = {}
        if plan.validation:
            pending["validation"] = forecast_each(
                steps, start.models, fits, history["validation"], self.origins, "validation"
            )
            fits = self.refit(fits, "validation", "test", plan.tested.models)
        pending["test"] = forecast_each(
            steps, plan.tested.models, fits, history["test"], self.origins, "test", "train"
        )
        self.tested_fits = fits
        if plan.ensemble and self.study.models is None:
            self.fit_to_all_rows(plan.final.models)  # nearly all will be needed, and a worker may be idle
        steps.preload("nightcast.reports.page")
        made = {period: steps.collect_successful(own) for period, own in pending.items()}
        self.forecasts = {
            period: {name: each for name, each in own.items() if name not in steps.failures}
            for period, own in made.items()
        }

    def refit(self, fits: Fits, upto: PeriodName, label: str, names: Iterable[str]) -> Fits:
        stage = self.plan.stages[upto]
        if not self.study.refit:
            return {name: fits[name] for name in names}
        specs = {name: stage.models[name] for name in names}
        return fit_models(
            self.steps, self.history[upto], specs, stage.problem, self.study.scaler, label, fits
        )

    def fit_to_all_rows(self, names: Collection[str]) -> Fits:
        if waiting := [name for name in names if name not in self.final_fits]:
            self.final_fits |= self.refit(self.tested_fits, "test", "final", waiting)
        return {name: self.final_fits[name] for name in names}

    def evidence(
        self, stage: Stage, before_test: bool
    ) -> tuple[Field, dict[PeriodName, OriginSet], ForecastsByPeriod]:
        forecasts = {
            period: own for period, own in self.forecasts.items() if period != "test" or not before_test
        }
        return self._field(stage), {period: self.origins[period] for period in forecasts}, forecasts

    def backtest_totals(self, claim: Selected) -> Findings | None:
        if not (self.study.totals or self.study.sums):
            return None
        return self.steps.submit(
            backtest_totals.named(is_resident=True),
            claim,
            {name: self.tested_fits[name] for name in claim.selection.choices[0].weights},
            self.history,
            self.origins,
            self.forecasts,
            self.layout,
            self.plan.tested.problem,
            TotalsSettings.of(self.study),
            self.study.quantiles,
        )

    def measure_drivers(self, claim: Selected) -> Findings | None:
        """With the tested model or, if that hardly uses the known inputs, with the best one that does."""
        selection, specs, history = claim.selection, self.plan.tested.models, self.history["test"]
        weights = (selection.alternative or selection.choices[0]).weights
        weights = {name: weight for name, weight in weights.items() if build_model(specs[name]).learns}
        if not weights or not columns(history.labels, "past", "known", "static"):
            return None
        own_specs, fits = (
            {name: specs[name] for name in weights},
            {name: self.tested_fits[name] for name in weights},
        )
        return self.steps.submit(
            drivers, own_specs, fits, weights, history, self.origins["test"], self.study.metric
        )

    def evaluate(
        self, claim: Selected, choice: Selected, totals: Findings | None, importance: Findings | None
    ) -> Evaluation:
        tested = self.forecasts["test"]
        fits = {
            name: list(dict.fromkeys(filter(None, [self.first_fits.get(name), self.tested_fits[name]])))
            for name in tested
        }
        return self.steps.submit(
            evaluate,
            self._field(self.plan.tested),
            claim,
            choice,
            fits,
            self.origins,
            self.forecasts | {"train": tested},
            self.study.quantiles,
            totals,
            importance,
        )

    def package(self, choice: Selected, final_fits: Fits, totals: Findings | None) -> PackagedModel:
        """A model whose last fit failed keeps the one that was tested."""
        members = {name: self.tested_fits[name] for name in final_fits if name in self.tested_fits}
        members |= self.steps.collect_successful(final_fits)
        selection, stage = choice.selection, self.plan.final
        return self.steps.run(
            package,
            *selection.choices,
            members,
            self.history["test"],
            self.layout,
            stage.problem,
            stage.lookback,
            selection.alternative,
            totals.totals_fit if totals else None,
        )

    def _field(self, stage: Stage) -> Field:
        priors = {name: weight for name, weight in stage.priors.items() if name not in self.steps.failures}
        needs = [
            name
            for name in priors
            if self.study.data.known and build_model(stage.models[name]).needs_future_inputs
        ]
        return Field(
            priors=priors,
            needs_future_inputs=needs,
            ensemble=self.plan.ensemble,
            problem=stage.problem,
            keeps_first=not self.plan.validation,
        )
