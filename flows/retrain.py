"""The `retrain` flow: read → check → screen → score → promote → issue → train a challenger → publish."""

from dataclasses import dataclass
from datetime import UTC, datetime

from nightcast.flows.challenger import RetrainContext, refit_champion, train_in_full
from nightcast.flows.run import publish, read_panel
from nightcast.nightly.agenda import (
    RetrainTriggers,
    check_fit,
    roll_split_forward,
    training_settings,
    what_to_train,
)
from nightcast.nightly.checks import refuse_problems
from nightcast.nightly.continuity import identity_of
from nightcast.nightly.expiry import runs_out
from nightcast.nightly.journal import Journal
from nightcast.reading.times.pinning import pin_layout
from nightcast.runtime.runner import StepRunner
from nightcast.schemas.errors import InputError, cause_of, is_disk_fault
from nightcast.schemas.plan import IssueSettings, ScreenSettings
from nightcast.schemas.reading import DataProfile, Note
from nightcast.schemas.registry import Decision, Event, State
from nightcast.schemas.study import Study
from nightcast.store.registry import NightResult, Registry
from nightcast.store.sources import Sources
from nightcast.tasks.cut import cut
from nightcast.tasks.issue import issue
from nightcast.tasks.nightly.check import check
from nightcast.tasks.nightly.load import load
from nightcast.tasks.nightly.record import NightOutcome, write_night
from nightcast.tasks.nightly.score import score
from nightcast.tasks.outputs import (
    CheckedRows,
    IssuedForecast,
    NightState,
    PackagedModel,
    Panel,
    StoredVersion,
)
from nightcast.tasks.publish import Publication
from nightcast.tasks.screen import screen


@dataclass(frozen=True)
class NightOptions:
    receipt: str  # a digest of the study and its files
    accept: bool
    refresh: bool


def retrain(
    steps: StepRunner, study: Study, sources: Sources, registry: Registry, options: NightOptions
) -> tuple[NightResult, list[Event]]:
    """Gives the live night, and what happened tonight."""
    before = read_state(registry)
    rolled_study, panel = _read(steps, study, sources, before)
    checked = _check(steps, panel, study, registry, before)
    screened = steps.run(screen, panel, panel.layout.calendar, ScreenSettings.of(study))
    journal = Journal(before or State(identity=identity_of(study), layout=panel.layout))
    night = RetrainContext(
        steps, study, rolled_study, registry, journal, sources.hashes, panel, checked, screened
    )
    champion = _accept_rows(night, options.accept)
    outcome = _continue(night, champion, options.refresh) if champion else _start_anew(night)

    has_new_rows = before is None or outcome.origin != before.origin
    changed = bool(journal.new_events) or has_new_rows or outcome.differs_from_live(registry)
    if changed:
        journal.close(options.receipt, layout_was_inferred=before is None)
        _note_fallback(journal, outcome)
        publish_night(
            steps, study, registry, journal, outcome, panel.profile, sources.hashes, checked.review.notes
        )
    return registry.result(changed), journal.new_events


def _continue(night: RetrainContext, champion: PackagedModel, refresh: bool) -> NightOutcome:
    """score → promote → issue → train a challenger"""
    steps, study, registry, journal = night.steps, night.study, night.registry, night.journal
    before, review = journal.state, night.checked.review
    on_trial = _stored(registry, before.challenger) if before.challenger else None
    rivals = _stored(registry, before.champion), on_trial
    scored = steps.run(score, night.checked, _last_night(registry), *rivals, study.metric, study.nightly)
    triggers = RetrainTriggers(
        rows=review.rows,
        new_origin=review.origin != before.origin,
        new_settings=refresh or before.settings != training_settings(study),
        new_drift=scored.drift.detected and not before.drift.detected,
        rescaled=bool(review.factors),
    )
    journal.observe(scored.drift, triggers.new_origin)

    trial = journal.end_trial(scored.trial, study.nightly)
    if promoted := journal.state.champion != before.champion:
        champion = load_version(steps, study, registry, journal.state, journal.state.champion)
    live = _issue(night, champion)
    shadow, training = _challenge(night, champion, triggers)

    state = journal.state
    reason = (
        " ".join(filter(None, [trial.reason, training])) or f"{state.champion} stays, with no challenger."
    )
    decision = Decision(
        champion=state.champion, promoted=promoted, reason=reason, challenger=state.challenger
    )
    return NightOutcome(decision, review.origin, night.checked, scored, live, shadow)


def _start_anew(night: RetrainContext) -> NightOutcome:
    """With no champion that applies to tonight's data, a new model goes live directly."""
    name, _ = train_in_full(night)
    decision = Decision(champion=name, promoted=True, reason=night.journal.go_live_directly(name))
    model = load_version(night.steps, night.study, night.registry, night.journal.state, name)
    return NightOutcome(decision, night.checked.review.origin, night.checked, None, _issue(night, model))


def _read(steps: StepRunner, study: Study, sources: Sources, before: State | None) -> tuple[Study, Panel]:
    """The first night infers the files' layout, and later ones apply it."""
    if before is None:
        return study, read_panel(steps, sources, study.data)
    rolled_study, files = roll_split_forward(study, sources, before.periods)
    layout = before.layout.model_copy(update={"roles": dict(study.data.roles)})
    return rolled_study, read_panel(steps, files, rolled_study.data, layout)


def _check(
    steps: StepRunner, panel: Panel, study: Study, registry: Registry, before: State | None
) -> CheckedRows:
    if before is None:
        return steps.run(check, panel, study.split)
    problem = registry.version(before.champion).problem
    return steps.run(check, panel, study.split, _last_night(registry), problem, before.unterminated)


def _accept_rows(night: RetrainContext, accept: bool) -> PackagedModel | None:
    """Refuse bad data, and a champion that cannot forecast what is asked for. Gives the champion, if it applies."""
    review, journal, champion = night.checked.review, night.journal, None
    if not accept:
        refuse_problems(review)
    journal.accept_rows(review, night.panel.layout, night.panel.profile.unterminated)
    if journal.state.champion and not review.new_meaning:
        try:
            check_fit(night.study, journal.state, night.registry.version(journal.state.champion))
            champion = load_version(
                night.steps, night.study, night.registry, journal.state, journal.state.champion
            )
        except InputError as error:
            if not accept:
                raise
            review.problems.append(str(error))
    for problem in review.problems:
        journal.record("accepted", problem)
    return champion


def _challenge(
    night: RetrainContext, champion: PackagedModel, triggers: RetrainTriggers
) -> tuple[IssuedForecast | None, str]:
    """The challenger's forecast, and a sentence on tonight's training. No failure here stops the champion."""
    journal, registry, state = night.journal, night.registry, night.journal.state
    on_trial = registry.version(state.challenger) if state.challenger else None
    refit, why = what_to_train(triggers, night.study, state, registry.version(state.champion), on_trial) or (
        None,
        "",
    )
    try:
        if refit:
            journal.dismiss_challenger(f"It gives way to a new challenger, as {why}.")
            name, model = train_in_full(night) if refit == "full" else refit_champion(night, champion, refit)
            told = f"{name} was trained ({refit}), as {why}, and starts in the shadow."
            journal.start_trial(name, told)
        elif on_trial:
            model, told = load_version(night.steps, night.study, registry, state, on_trial.name), ""
        else:
            return None, ""
        return _issue(night, model, "shadow").wait(), told
    except Exception as error:
        if is_disk_fault(error):
            raise
        told = f"{'Training' if refit else 'The challenger'} failed: {cause_of(error).rstrip('.')}."
        journal.fail_training(refit, told)
        return None, told


def _issue(night: RetrainContext, model: PackagedModel, role: str = "") -> IssuedForecast:
    study, panel = night.study, night.panel
    return night.steps.submit(
        issue.named(role, is_resident=True),
        model,
        panel,
        panel.layout.calendar,
        night.screened,
        IssueSettings.of(study),
    )


def _note_fallback(journal: Journal, outcome: NightOutcome) -> None:
    """Nobody watches a night, so a forecast that went without its future inputs is an event."""
    if missing := outcome.live.summary.missing_known:
        journal.record("fallback", f"A model that needs no future inputs stood in. {missing}")
        outcome.decision.reason += " Future inputs were missing, so a model that needs none stood in."


def publish_night(
    steps: StepRunner,
    study: Study,
    registry: Registry,
    journal: Journal,
    outcome: NightOutcome,
    profile: DataProfile,
    data: dict[str, str],
    notes: list[Note],
) -> None:
    """Make the forecast live, beside the champion's last full backtest."""
    champion = registry.version(journal.state.champion)
    if is_issued := outcome.differs_from_live(registry):
        expiry = runs_out(
            journal.state.layout.calendar, outcome.origin, champion.problem.horizon, datetime.now(UTC)
        )
        journal.issue(registry.next_issue(journal.state), outcome.origin, expiry)
    history = steps.run(cut.named("report"), outcome.rows, journal.state.start, outcome.origin)
    files = {".": registry.versions / champion.name / "backtest"}
    publication = Publication(files, profile, data, notes, champion.plan, outcome.live, history)

    def commit() -> None:
        with registry.committing() as draft:
            write_night(draft, journal.state, outcome, champion.problem.season, is_issued)
            publish(steps, draft, publication, study)

    steps.commit("publish", commit)


def repeat(steps: StepRunner, study: Study, sources: Sources, registry: Registry, state: State) -> None:
    """Go through an unchanged night's steps, for Prefect's UI to show them as Cached."""
    _, panel = _read(steps, study, sources, None if state.inferred else state)
    model = load_version(steps, study, registry, state, state.champion)
    screened = steps.run(screen, panel, panel.layout.calendar, ScreenSettings.of(study))
    steps.submit(
        issue.named(is_resident=True), model, panel, panel.layout.calendar, screened, IssueSettings.of(study)
    ).wait()


def load_version(
    steps: StepRunner, study: Study, registry: Registry, state: State, name: str
) -> PackagedModel:
    return steps.submit(
        load.named(name, is_resident=True),
        _stored(registry, name),
        state.factors_for(name),
        study.user_models,
    ).wait()


def read_state(registry: Registry) -> State | None:
    """The last night's. Format 1 left a calendar's past to a library, so it is pinned to the stored rows."""
    state = registry.state()
    if state is None or state.layout.calendar.observed_until is not None:
        return state
    rows = _last_night(registry).read(columns=["step", "time"])
    return state.model_copy(update={"layout": pin_layout(state.layout, rows, state.origin)})


def _stored(registry: Registry, name: str) -> StoredVersion:
    return StoredVersion.of(registry.versions / name)


def _last_night(registry: Registry) -> NightState:
    return NightState.of((registry.night() or registry.live) / "state")
