"""The `retrain` flow: check → score → promote → issue → train a challenger → publish."""

from datetime import UTC, datetime

from nightcast.flows.announcing import announce_night
from nightcast.flows.challenger import challenge, train_version
from nightcast.flows.publishing import write_run
from nightcast.flows.tonight import Tonight
from nightcast.schemas.errors import InputError, TrainingError
from nightcast.schemas.reading import DataProfile
from nightcast.schemas.registry import Decision, Drift, Rescaling
from nightcast.store.refs import Ref
from nightcast.store.registry import NightResult
from nightcast.tasks.cut import cut
from nightcast.tasks.nightly.agenda import News, check_fit, take_in, training_settings
from nightcast.tasks.nightly.checks import Review, check
from nightcast.tasks.nightly.continuity import check_fresh
from nightcast.tasks.nightly.promotion import Verdict, apply_verdict
from nightcast.tasks.nightly.record import Forecasts, is_news, note_fallback, publication_of, write_night
from nightcast.tasks.nightly.score import score


def work_night(night: Tonight, receipt: str, accept: bool, refresh: bool) -> NightResult:
    state = night.state
    known_events, origin = len(state.history), state.origin if night.earlier else None
    checked, review = _check(night, accept)
    if night.earlier is None or review.new_meaning:
        decision, forecasts = _start(night, checked, review)
    else:
        decision, forecasts = _go_on(night, checked, review, refresh)

    changed = (
        len(state.history) > known_events or review.origin != origin or is_news(forecasts, night.registry)
    )
    if changed:
        state.receipt, state.inferred = None if state.owed else receipt, night.earlier is None
        note_fallback(state, decision, forecasts)
        _publish(night, decision, forecasts, review)
        announce_night(night.study.name, decision, state.drift, state.history[known_events:])
    if failures := [event.reason for event in state.history[known_events:] if event.event == "failed"]:
        raise TrainingError(f"{' '.join(failures)} {state.champion} has issued the forecast even so.")
    if review.origin == origin:
        check_fresh(state, datetime.now(UTC))
    return night.registry.result(changed)


def repeat_night(night: Tonight) -> NightResult:
    night.work.wait(night.issue(night.model(night.state.champion)))
    check_fresh(night.state, datetime.now(UTC))
    return night.registry.result(changed=False)


def _check(night: Tonight, accept: bool) -> tuple[Ref, Review]:
    """Refuse bad data, and a champion that cannot forecast what the study now asks for."""
    work, state = night.work, night.state
    champion = night.registry.version(state.champion) if night.earlier else None
    before = (night.earlier, champion.problem, state.unterminated) if champion else ()
    checked = work.run(check, night.panel, *night.limits, *before)
    review = Review.read(checked / "review.json")
    if not accept:
        review.refuse()
    if review.factors:
        state.rescalings.append(Rescaling(versions=state.versions, factors=review.factors))
    try:
        if champion and not review.new_meaning:
            check_fit(night.study, state, champion)
            night.model(champion.name)
    except InputError as error:
        if not accept:
            raise
        review.problems.append(str(error))
        review.new_meaning = True
    for problem in review.problems:
        state.note("accepted", state.champion, problem)
    return checked, review


def _start(night: Tonight, checked: Ref, review: Review) -> tuple[Decision, Forecasts]:
    """With no champion that applies to tonight's data, a new model goes live directly."""
    state = night.state
    name, _ = train_version(night, checked, review, "full")
    live = night.work.wait(night.issue(night.model(name)))
    why = "a change was accepted that no earlier model fits" if state.champion else "it is the first model"
    decision = Decision(champion=name, promoted=True, reason=f"{name} goes live directly, as {why}.")
    state.dismiss("It was trained before the accepted change.")
    state.crown(name, decision.reason)
    state.drift = Drift()
    return decision, Forecasts(review.origin, checked.folder, None, live)


def _go_on(night: Tonight, checked: Ref, review: Review, refresh: bool) -> tuple[Decision, Forecasts]:
    work, state, study = night.work, night.state, night.study
    cutoff = night.registry.version(state.challenger).cutoff if state.challenger else 0
    rivals = night.version(state.champion), state.challenger, cutoff
    scored = work.run(score, checked, night.earlier, *rivals, study.metric, study.nightly)
    drift = Drift.read(scored / "drift.json")
    news = News(
        rows=review.rows,
        new_origin=review.origin != state.origin,
        new_settings=refresh or state.settings != training_settings(study),
        new_drift=drift.detected and not state.drift.detected,
        rescaled=bool(review.factors),
    )
    take_in(news, drift, state)
    verdict = apply_verdict(state, Verdict.read(scored / "verdict.json"), study.nightly)

    champion = night.model(state.champion)
    live = night.issue(champion)
    shadow, trained = challenge(night, checked, review, champion, news)
    reason = (
        " ".join(filter(None, [verdict.reason, trained])) or f"{state.champion} stays, with no challenger."
    )
    promoted = verdict.outcome == "promote"
    decision = Decision(
        champion=state.champion, promoted=promoted, reason=reason, challenger=state.challenger
    )
    return decision, Forecasts(review.origin, checked.folder, scored.folder, work.wait(live), shadow)


def _publish(night: Tonight, decision: Decision, forecasts: Forecasts, review: Review) -> None:
    work, state, registry = night.work, night.state, night.registry
    reading = DataProfile.read(night.panel / "reading.json")
    state.start, state.unterminated = review.start, reading.unterminated
    history = work.run(cut, night.panel, review.start, review.origin, label="cut:report")
    publication = publication_of(registry, state, forecasts.live, history, reading, review.notes)

    def commit() -> None:
        with registry.committing() as draft:
            write_night(draft, registry, state, decision, forecasts)
            write_run(work, draft, publication, night.study, night.sources)

    work.always("publish", commit)
