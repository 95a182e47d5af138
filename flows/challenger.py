"""Train model versions, and have the challenger forecast in the champion's shadow."""

from nightcast.flows.backtest import backtest
from nightcast.flows.fitting import fit_models, make_plan
from nightcast.flows.tonight import Tonight
from nightcast.models.bundle import Bundle
from nightcast.schemas.choice import Selection
from nightcast.schemas.errors import TrainingError, cause_of
from nightcast.schemas.models import BASELINES, LOCAL
from nightcast.schemas.plan import Plan
from nightcast.schemas.registry import Training, Version
from nightcast.store.refs import Ref
from nightcast.tasks.cut import cut
from nightcast.tasks.nightly.agenda import News, periods_of, training_settings, what_to_train
from nightcast.tasks.nightly.checks import Review
from nightcast.tasks.nightly.versions import describe_version, member_fits, sample
from nightcast.tasks.package import package


def challenge(
    night: Tonight, checked: Ref, review: Review, champion: Ref, news: News
) -> tuple[Ref | None, str]:
    """The challenger's forecast, and a sentence on tonight's training. No failure here stops the champion."""
    state, registry = night.state, night.registry
    rivals = (
        registry.version(state.champion),
        registry.version(state.challenger) if state.challenger else None,
    )
    training, why = what_to_train(news, night.study, state, *rivals) or (None, "")
    try:
        if training is None:
            model, told = night.model(state.challenger) if state.challenger else None, ""
        else:
            state.dismiss(f"It gives way to a new challenger, as {why}.")
            state.challenger, model = train_version(night, checked, review, training, champion)
            told = f"{state.challenger} was trained ({training}), as {why}, and starts in the shadow."
            state.note("trained", state.challenger, told)
        return (night.work.wait(night.issue(model, "issue:shadow")) if model else None), told
    except OSError:
        raise  # a full disk is not the model's fault
    except Exception as error:
        told = f"{'Training' if training else 'The challenger'} failed: {cause_of(error).rstrip('.')}."
        state.dismiss("It could not forecast.")
        state.note("failed", state.champion, told)
        state.owed = training
        return None, told


def train_version(
    night: Tonight, checked: Ref, review: Review, training: Training, champion: Ref | None = None
) -> tuple[str, Ref]:
    """Train a model and register it. Gives its name and its `Bundle`."""
    work, state, registry = night.work, night.state, night.registry
    basis: Version | Plan
    if champion and training != "full":
        model, basis = _refit(night, review, champion, training), registry.version(state.champion)
        scores = registry.versions / state.champion / "backtest"
    else:
        basis = make_plan(work, night.panel, night.rolled)
        tested = backtest(work, night.panel, basis, night.rolled)
        model, scores = tested.model, tested.scores.folder
    failures = "; ".join(f'model "{name}": {why}' for name, why in work.failures.items())
    if failures and isinstance(basis, Plan) and set(basis.models) <= {*work.failures, *BASELINES}:
        raise TrainingError(f"No model could be trained ({failures}).")

    parts = {f"backtest/{name}": scores / name for name in ("metrics.json", "details")}
    parts |= {"model": model.folder, "sample": work.wait(work.submit(sample, model, checked)).folder}
    name = registry.next_version(state)
    registry.add(describe_version(name, model, training, basis, review.time, night.sources), parts)
    state.owed = None
    if isinstance(basis, Plan):
        state.settings, state.periods = training_settings(night.study), periods_of(night.study, basis)
        state.nights_since_full, state.rows_at_full = 0, review.rows
    if failures:
        state.note("failed", name, f"Some training failed, and was left out ({failures}).")
    return name, model


def _refit(night: Tonight, review: Review, champion: Ref, training: Training) -> Ref:
    """The champion's own models, weights and intervals, fitted up to tonight."""
    work, manifest = night.work, Bundle.load(champion.folder).manifest
    stored = member_fits(champion.folder)
    members = {name: Ref.of(champion / "members" / name) for name in stored}
    specs = {name: fit.spec for name, fit in stored.items() if fit.spec.kind not in LOCAL}
    history = work.run(cut, night.panel, review.start, review.origin)
    parents = members if training == "warm" else None
    fits = fit_models(work, history, specs, manifest.problem, night.study.scaler, parents=parents)
    choices = manifest.choice, manifest.without_known
    selection = Selection(
        choices={choice.name: choice for choice in choices},
        selected=manifest.choice.name,
        without_known=manifest.without_known.name,
        reason="It is the champion's choice.",
    )
    members |= {name: work.wait(fit) for name, fit in fits.items()}
    return work.run(
        package, selection, members, history, manifest.layout, manifest.problem, manifest.lookback
    )
