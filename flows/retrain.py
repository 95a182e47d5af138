"""The `retrain` flow: read → merge → screen → score → promote → refit or challenge → issue → publish."""

from dataclasses import dataclass
from datetime import UTC, datetime

from nightcast.flows.challenger import RetrainContext, train_in_full, train_successor
from nightcast.flows.run import issue_forecast, publish, screen_rows
from nightcast.flows.tonight import last_night, load_version, read_rows, read_state, stored_version
from nightcast.nightly.agenda import RetrainTriggers, check_fit, training_settings
from nightcast.nightly.checks import refuse_problems
from nightcast.nightly.continuity import identity_of
from nightcast.nightly.expiry import runs_out
from nightcast.nightly.journal import Journal
from nightcast.nightly.status import feed_troubles, forecast_troubles, series_statuses
from nightcast.runtime.runner import StepRunner
from nightcast.schemas.errors import InputError
from nightcast.schemas.plan import ScreenSettings
from nightcast.schemas.reading import DataProfile, Note
from nightcast.schemas.registry import Decision, Event, State
from nightcast.schemas.study import Study
from nightcast.store.registry import NightResult, Registry
from nightcast.store.sources import Sources
from nightcast.tasks.cut import cut
from nightcast.tasks.nightly.record import NightOutcome, write_night
from nightcast.tasks.nightly.score import score
from nightcast.tasks.outputs import PackagedModel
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
    rolled_study, rows = read_rows(steps, study, sources, registry, before, options.accept)
    screened = trusted = screen_rows(steps, rows, rows.layout, study)
    if held_out := rows.review.held_out:
        settings = ScreenSettings.of(study).model_copy(update={"held_out": held_out})
        trusted = steps.run(screen.named("training"), rows, rows.layout.calendar, settings)
    journal = Journal(before or State(identity=identity_of(study), layout=rows.layout))
    night = RetrainContext(
        steps, study, rolled_study, registry, journal, sources.hashes, rows, screened, trusted
    )
    champion = _accept_rows(night, options.accept)
    outcome = _continue(night, champion, options.refresh) if champion else _start_anew(night)

    has_new_rows = before is None or outcome.origin != before.origin
    notes = _warn(night, outcome, before, options.accept)
    changed = bool(journal.new_events) or has_new_rows or outcome.differs_from_live(registry)
    if changed:
        journal.close(options.receipt, layout_was_inferred=before is None)
        publish_night(steps, study, registry, journal, outcome, rows.profile, sources.hashes, notes)
    return registry.result(changed), journal.new_events


def _continue(night: RetrainContext, champion: PackagedModel, refresh: bool) -> NightOutcome:
    """score → promote → refit or challenge → issue"""
    steps, study, registry, journal = night.steps, night.study, night.registry, night.journal
    before, review = journal.state, night.rows.review
    rivals = stored_version(registry, before.champion), before.challenger
    scored = steps.run(
        score,
        night.rows,
        night.trusted,
        last_night(registry),
        *rivals,
        study.metric,
        study.nightly,
        before.drift.detected,
    )
    triggers = RetrainTriggers(
        rows=review.rows,
        new_origin=review.origin != before.origin,
        new_settings=refresh or before.settings != training_settings(study),
        new_drift=scored.drift.detected and not before.drift.detected,
        rescaled=bool(review.factors),
        only_suspects=night.share_set_aside(before.origin) > 0.5,
    )
    journal.observe(scored.drift, scored.widening, triggers.new_origin)

    trial = journal.end_trial(scored.trial, study.nightly)
    if journal.state.champion != before.champion:
        champion = night.load(journal.state.champion)
    live, shadow, training = train_successor(night, champion, triggers)

    state = journal.state
    reason = (
        " ".join(filter(None, [trial.reason, training])) or f"{state.champion} stays, with no challenger."
    )
    decision = Decision(
        champion=state.champion,
        promoted=state.champion != before.champion,
        reason=reason,
        challenger=state.challenger,
    )
    return NightOutcome(decision, review.origin, night.rows, scored, live, shadow)


def _start_anew(night: RetrainContext) -> NightOutcome:
    """With no champion that applies to tonight's data, a new model goes live directly."""
    name, _ = train_in_full(night)
    decision = Decision(champion=name, promoted=True, reason=night.journal.go_live_directly(name))
    # From the registry, which proves at once that the stored version works.
    return NightOutcome(decision, night.rows.review.origin, night.rows, None, night.issue(night.load(name)))


def _accept_rows(night: RetrainContext, accept: bool) -> PackagedModel | None:
    """Refuse bad data, and a champion that cannot forecast what is asked for. Gives the champion, if it applies."""
    review, journal, champion = night.rows.review, night.journal, None
    if not accept:
        refuse_problems(review)
    journal.accept_rows(review, night.rows.layout, night.rows.profile)
    if journal.state.champion and not review.new_meaning:
        try:
            check_fit(night.study, journal.state, night.registry.version(journal.state.champion))
            champion = night.load(journal.state.champion)
        except InputError as error:
            if not accept:
                raise
            review.problems.append(str(error))
    for problem in review.problems:
        journal.record("accepted", problem)
    return champion


def _warn(night: RetrainContext, outcome: NightOutcome, before: State | None, accept: bool) -> list[Note]:
    """Nobody watches a night, so its troubles go into the decision and one event. Gives the report's notes."""
    review, live, decision = night.rows.review, outcome.live, outcome.decision
    last_origin = min(before.origin, review.origin - 1) if before else review.origin - 1
    suspects = live.suspects[live.suspects["step"] > last_origin]
    troubles = review.troubles + forecast_troubles(live.summary, suspects)
    troubles += feed_troubles(live.summary, int(live.table["lead"].min()), review, before)
    decision.warnings = night.journal.warn(troubles, before is None or review.origin != before.origin, accept)
    series = list(night.rows.read(columns=["series"])["series"].cat.categories)
    decision.series = series_statuses(series, list(night.study.data.target), live.table, suspects, troubles)
    stand_ins = [trouble.text for trouble in troubles if trouble.kind in ("baseline", "no future inputs")]
    decision.reason = " ".join([decision.reason, *stand_ins])
    # The forecast's own notes tell of the others.
    untold = [
        each for each in troubles if each.kind in ("bad rows", "changed unit", "late feed", "missing input")
    ]
    return review.notes + [Note(kind="warning", text=str(each)) for each in untold]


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
        table = outcome.live.table
        expiry = runs_out(
            journal.state.layout.calendar, outcome.origin, int(table["lead"].max()), datetime.now(UTC)
        )
        journal.issue(registry.next_issue(journal.state), outcome.origin, int(table["lead"].min()), expiry)
    history = steps.run(cut.named("report"), outcome.rows, journal.state.start, outcome.origin)
    files = {".": registry.versions / champion.name / "backtest"}
    publication = Publication(files, profile, data, notes, champion.plan, outcome.live, history)

    def commit() -> None:
        with registry.committing() as draft:
            write_night(draft, journal.state, outcome, champion.problem.season, is_issued, study.as_of)
            publish(steps, draft, publication, study)

    steps.commit("publish", commit)


def repeat(steps: StepRunner, study: Study, sources: Sources, registry: Registry, state: State) -> None:
    """Go through an unchanged night's steps, for Prefect's UI to show them as Cached."""
    _, rows = read_rows(steps, study, sources, registry, None if state.inferred else state)
    model = load_version(steps, study, registry, state, state.champion)
    screened = screen_rows(steps, rows, rows.layout, study)
    issue_forecast(steps, model, rows, rows.layout, screened, study, state.widening).wait()
