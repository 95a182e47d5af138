"""Train a model version and register it: in full, or by refitting the champion's own models."""

from dataclasses import dataclass

from nightcast.evaluation.bundle import Bundle
from nightcast.flows.run import fit_models, make_plan, train_and_evaluate
from nightcast.models.kinds import authorise, build_model
from nightcast.nightly.agenda import periods_of, training_settings
from nightcast.nightly.journal import Journal
from nightcast.nightly.versions import describe_version
from nightcast.runtime.runner import StepRunner
from nightcast.schemas.errors import TrainingError
from nightcast.schemas.models import BASELINES
from nightcast.schemas.plan import Plan
from nightcast.schemas.registry import RefitKind, Version
from nightcast.schemas.study import Study
from nightcast.store.registry import Registry
from nightcast.tasks.cut import cut
from nightcast.tasks.nightly.sample import sample
from nightcast.tasks.outputs import CheckedRows, Evaluation, FittedModel, PackagedModel, Panel, Screened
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
    panel: Panel
    checked: CheckedRows
    screened: Screened


def train_in_full(night: RetrainContext) -> tuple[str, PackagedModel]:
    """Backtest every model and select one. Gives the new version's name and its model."""
    steps = night.steps
    plan = make_plan(steps, night.panel, night.rolled_study)
    trained = train_and_evaluate(steps, night.panel, night.screened, plan, night.rolled_study)
    failures = "; ".join(f'model "{name}": {cause}' for name, cause in steps.failures.items())
    if failures and set(plan.final.models) <= {*steps.failures, *BASELINES}:
        raise TrainingError(f"No model could be trained ({failures}).")
    name = _register(night, trained.model, trained.evaluation, "full", plan)
    rows = night.checked.review.rows
    night.journal.finish_full_refit(training_settings(night.study), periods_of(night.study, plan), rows)
    if failures:
        night.journal.record("failed", f"Some training failed, and was left out ({failures}).", name)
    return name, trained.model


def refit_champion(
    night: RetrainContext, champion: PackagedModel, refit: RefitKind
) -> tuple[str, PackagedModel]:
    """The champion's own models, weights and intervals, fitted up to tonight."""
    steps, review, bundle = night.steps, night.checked.review, Bundle.load(champion.folder)
    manifest = bundle.manifest
    specs = {name: authorise(spec, name, night.study.user_models) for name, spec in bundle.specs.items()}
    learners = {name: spec for name, spec in specs.items() if build_model(spec).learns}
    members = {name: FittedModel.of(folder) for name, folder in bundle.members.items()}

    history = steps.run(cut, night.panel, review.start, review.origin, night.screened)
    parents = members if refit == "warm" else None
    members |= fit_models(steps, history, learners, manifest.problem, night.study.scaler, parents=parents)
    choices = manifest.choice, manifest.without_known
    model = steps.run(
        package, *choices, members, history, night.panel.layout, manifest.problem, manifest.lookback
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
    sampled = night.steps.submit(
        sample.named(is_resident=True), model, night.checked, night.study.user_models
    )
    parts = {f"backtest/{name}": evaluation / name for name in (Evaluation.METRICS, "details")}
    parts |= {"model": model.folder, "sample": sampled.folder}
    name = night.registry.next_version(night.journal.state)
    version = describe_version(
        name, Bundle.load(model.folder), refit, basis, night.checked.review.time, night.data
    )
    night.registry.add(version, parts)
    night.journal.add_version(name)
    return name
