"""Train a model version and register it: in full, or by refitting the champion's own models."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from nightcast.evaluation.bundle import Bundle
from nightcast.flows.fitting import fit_models
from nightcast.flows.run import issue_forecast
from nightcast.flows.tonight import load_version
from nightcast.flows.training import make_plan, train_and_evaluate
from nightcast.models.kinds import authorise, build_model
from nightcast.nightly.agenda import RetrainTriggers, periods_of, training_settings, what_to_train
from nightcast.nightly.journal import Journal
from nightcast.nightly.promotion import agrees
from nightcast.nightly.versions import describe_version
from nightcast.runtime.runner import StepRunner
from nightcast.schemas.errors import TrainingError, cause_of, is_disk_fault
from nightcast.schemas.models import BASELINES
from nightcast.schemas.panel import columns
from nightcast.schemas.plan import Plan
from nightcast.schemas.registry import RefitKind, Version
from nightcast.schemas.study import Study
from nightcast.store.registry import Registry
from nightcast.tasks.cut import cut
from nightcast.tasks.nightly.sample import sample
from nightcast.tasks.outputs import (
    CheckedRows,
    Evaluation,
    FittedModel,
    IssuedForecast,
    PackagedModel,
    Screened,
)
from nightcast.tasks.package import package


@dataclass(frozen=True)
class RetrainContext:
    """What the parts of a night share."""

    steps: StepRunner
    study: Study
    rolled_study: Study  # with the split's fixed dates moved forward
    registry: Registry
    journal: Journal
    data: dict[str, str]  # each file's SHA-256
    rows: CheckedRows
    screened: Screened
    trusted: Screened  # the same, with the values whose unit is in doubt hidden too

    def load(self, version: str) -> PackagedModel:
        return load_version(self.steps, self.study, self.registry, self.journal.state, version)

    def issue(self, model: PackagedModel, role: str = "") -> IssuedForecast:
        widening = self.journal.state.widening
        return issue_forecast(
            self.steps, model, self.rows, self.rows.layout, self.screened, self.study, widening, role
        )

    def share_set_aside(self, last_origin: int) -> float:
        """Of the targets' values that are new since then."""
        suspects, origin = self.trusted.suspects, self.rows.review.origin
        new = (
            self.rows.read(last_origin + 1, origin, columns(self.rows.labels, "target"))
            .notna()
            .to_numpy()
            .sum()
        )
        hidden = (suspects.hidden_at(origin).table["step"] > last_origin).sum() if suspects else 0
        return hidden / max(new, 1)


def train_successor(
    night: RetrainContext, champion: PackagedModel, triggers: RetrainTriggers
) -> tuple[IssuedForecast, IssuedForecast | None, str]:
    """The live forecast, the challenger's, and a sentence on tonight's training. No failure stops the champion."""
    journal, registry, state = night.journal, night.registry, night.journal.state
    live, shadow, told = night.issue(champion), None, ""
    incumbent = registry.version(state.champion)
    on_trial = registry.version(state.challenger) if state.challenger else None
    if training := what_to_train(triggers, night.study, state, incumbent, on_trial):
        refit, why = training
        with _going_on(lambda cause: journal.fail_training(refit, f"Training failed: {cause}.")):
            name, model = train_in_full(night) if refit == "full" else refit_champion(night, champion, refit)
            forecast, version = night.issue(model, "new").wait(), registry.version(name)
            told = f"{name} was trained ({refit}), as {why}"
            is_same_choice = (version.model, version.inputs) == (incumbent.model, incumbent.inputs)
            if is_same_choice and not triggers.new_settings and agrees(live.table, forecast.table):
                told += f", and goes live: it agrees with {incumbent.name}."
                journal.replace_champion(name, told)
                live = forecast
            elif on_trial and refit != "full":
                told += f", but differs too much from {incumbent.name}."
                journal.record("rejected", told, name)
            else:
                told += ", and starts in the shadow."
                journal.start_trial(name, told)
                shadow = forecast
    if journal.state.challenger and not shadow:
        with _going_on(lambda cause: journal.fail_trial(f"The challenger failed: {cause}.")):
            shadow = night.issue(night.load(journal.state.challenger), "shadow").wait()
    failures = [event.reason for event in journal.new_events if event.event == "failed"]
    return live, shadow, " ".join(filter(None, [told, *failures]))


@contextmanager
def _going_on(record_failure: Callable[[str], None]) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if is_disk_fault(error):
            raise
        record_failure(cause_of(error).rstrip("."))


def train_in_full(night: RetrainContext) -> tuple[str, PackagedModel]:
    """Backtest every model and select one. Gives the new version's name and its model."""
    steps = night.steps
    plan = make_plan(steps, night.rows, night.rolled_study)
    trained = train_and_evaluate(steps, night.rows, night.trusted, plan, night.rolled_study)
    failures = "; ".join(f'model "{name}": {cause}' for name, cause in steps.failures.items())
    if failures and set(plan.final.models) <= {*steps.failures, *BASELINES}:
        raise TrainingError(f"No model could be trained ({failures}).")
    name = _register(night, trained.model, trained.evaluation, "full", plan)
    rows = night.rows.review.rows
    night.journal.finish_full_refit(training_settings(night.study), periods_of(night.study, plan), rows)
    if failures:
        night.journal.record("failed", f"Some training failed, and was left out ({failures}).", name)
    return name, trained.model


def refit_champion(
    night: RetrainContext, champion: PackagedModel, refit: RefitKind
) -> tuple[str, PackagedModel]:
    """The champion's own models, weights and intervals, fitted up to tonight."""
    steps, review, bundle = night.steps, night.rows.review, Bundle.load(champion.folder)
    manifest = bundle.manifest
    specs = {name: authorise(spec, name, night.study.user_models) for name, spec in bundle.specs.items()}
    models = {name: build_model(spec) for name, spec in specs.items()}
    # A large model stays as it is between cold starts, so that tonight's forecast need not be made twice.
    learners = {
        name: specs[name]
        for name, model in models.items()
        if model.learns and not (model.is_resident and refit == "warm")
    }
    members = {name: FittedModel.of(folder) for name, folder in bundle.members.items()}

    history = steps.run(cut, night.rows, review.start, review.origin, night.trusted)
    parents = members if refit == "warm" else None
    members |= fit_models(
        steps,
        history,
        learners,
        manifest.problem,
        night.study.scaler,
        parents=parents,
        changed_at=night.journal.state.changed_at,
    )
    choices = manifest.choice, manifest.without_known
    model = steps.run(
        package,
        *choices,
        members,
        history,
        night.rows.layout,
        manifest.problem,
        manifest.lookback,
        manifest.with_known,
        manifest.totals,
    )

    parent = night.registry.version(night.journal.state.champion)
    evaluation = Evaluation.of(night.registry.versions / parent.name / "backtest")
    return _register(night, model, evaluation, refit, parent), model


def _register(
    night: RetrainContext,
    model: PackagedModel,
    evaluation: Evaluation,
    refit: RefitKind,
    basis: Version | Plan,
) -> str:
    for member, spec in Bundle.load(model.folder).specs.items():
        build_model(authorise(spec, member, night.study.user_models)).keep_shared_files(night.registry.shared)
    sampled = night.steps.submit(sample.named(is_resident=True), model, night.rows, night.study.user_models)
    parts = {
        f"backtest/{name}": evaluation / name
        for name in (Evaluation.METRICS, "details", "drivers.csv")
        if (evaluation / name).exists()
    }
    parts |= {"model": model.folder, "sample": sampled.folder}
    name = night.registry.next_version(night.journal.state)
    version = describe_version(
        name, Bundle.load(model.folder), refit, basis, night.rows.review.time, night.data
    )
    night.registry.add(version, parts)
    night.journal.add_version(name)
    return name
