"""The one writer of a registry's `State`. Each method is one thing that can happen in a night."""

from datetime import datetime
from typing import Any

from nightcast.schemas.errors import InputError
from nightcast.schemas.layout import Layout
from nightcast.schemas.nightly import NightlySpec
from nightcast.schemas.plan import Widening
from nightcast.schemas.reading import DataProfile
from nightcast.schemas.registry import (
    FORMAT,
    Drift,
    Event,
    OpenWarning,
    Periods,
    RefitKind,
    Rescaling,
    State,
    timestamp,
    version_number,
)
from nightcast.schemas.review import Review, TrialResult
from nightcast.schemas.troubles import ROW_KEY, Trouble

# Stored histories hold this sentence, and it is how a restart is found in them.
RESTART = "goes live directly, as a change was accepted that no earlier model fits."
# A trouble that is back within so many nights is the same one. A drift that lasts so many is a lasting change.
NIGHTS_REMEMBERED = NIGHTS_TO_LAST = 3


class Journal:
    def __init__(self, state: State) -> None:
        self._state = state.model_copy(update={"format": FORMAT})
        self._events_before = len(state.history)

    @property
    def state(self) -> State:
        return self._state

    @property
    def new_events(self) -> list[Event]:
        return self._state.history[self._events_before :]

    def record(self, event: str, reason: str, version: str | None = None) -> None:
        """An event of the champion's, unless another version is named."""
        entry = Event(time=timestamp(), event=event, version=version or self._state.champion, reason=reason)
        self._change(history=[*self._state.history, entry])

    def accept_rows(self, review: Review, layout: Layout, profile: DataProfile) -> None:
        self._change(
            start=review.start, layout=layout, unterminated=profile.unterminated, misdated=profile.misdated
        )
        if review.factors:
            rescaling = Rescaling(versions=self._state.versions, factors=review.factors)
            self._change(rescalings=[*self._state.rescalings, rescaling])
            self.record("rescaled", "The history was rescaled, and the models and scores with it.")

    def observe(self, drift: Drift, widening: Widening, has_new_rows: bool) -> None:
        state = self._state
        if drift.detected and not state.drift.detected:
            self.record("drift", drift.text)
        origins = (
            [*state.drift_origins, *[state.origin] * has_new_rows][:NIGHTS_TO_LAST] if drift.detected else []
        )
        self._change(
            drift=drift,
            drift_origins=origins,
            changed_at=origins[0] if len(origins) == NIGHTS_TO_LAST else state.changed_at,
            widening=widening,
            nights_since_full=state.nights_since_full + has_new_rows,
        )

    def warn(self, troubles: list[Trouble], has_new_rows: bool, accept: bool) -> list[OpenWarning]:
        """One event for the troubles that are new. Gives all that the user has not accepted."""
        state, keys = self._state, [key for trouble in troubles for key in trouble.keys]
        aged = {key: nights + has_new_rows for key, nights in state.warned.items()}
        warned = {key: nights for key, nights in aged.items() if nights < _memory(key)} | dict.fromkeys(
            keys, 0
        )
        accepted = warned.keys() if accept else warned.keys() & state.accepted
        self._change(warned=warned, accepted=sorted(accepted))
        warnings = [
            OpenWarning(**trouble.model_dump(), is_new=not set(trouble.keys) <= state.warned.keys())
            for trouble in troubles
            if not set(trouble.keys) <= accepted
        ]
        if new := [warning for warning in warnings if warning.is_new]:
            self.record("warning", "\n".join(f"{warning.text} {warning.cure}" for warning in new))
        if stand_ins := [warning for warning in new if warning.kind in ("baseline", "no future inputs")]:
            self.record("fallback", " ".join(f"{warning.text} {warning.cure}" for warning in stand_ins))
        if accept and not set(keys) <= set(state.accepted):
            self.record("accepted", " ".join(trouble.text for trouble in troubles))
        return warnings

    def add_version(self, name: str) -> None:
        self._change(versions=version_number(name), pending_retry=None)

    def finish_full_refit(self, settings: str, periods: Periods, rows: int) -> None:
        self._change(settings=settings, periods=periods, nights_since_full=0, rows_at_full=rows)

    def replace_champion(self, version: str, reason: str) -> None:
        """With its own models, refitted. A trial goes on."""
        self._change(champion=version, earlier=[*self._state.earlier, self._state.champion])
        self.record("refitted", reason)

    def start_trial(self, challenger: str, reason: str) -> None:
        self.dismiss_challenger(f"It gives way to {challenger}.")
        self._change(challenger=challenger)
        self.record("trained", reason, challenger)

    def end_trial(self, trial: TrialResult, nightly: NightlySpec) -> TrialResult:
        """Promote or dismiss the challenger, if its trial is over. Gives the result that took effect."""
        if nightly.hold:
            trial = TrialResult(outcome="reject", reason=f"nightly.hold keeps {self._state.champion} live.")
        if self._state.challenger and trial.outcome == "promote":
            self._promote(self._state.challenger, trial.reason)
        elif trial.outcome == "reject":
            self.dismiss_challenger(trial.reason)
        return trial

    def dismiss_challenger(self, reason: str) -> None:
        if self._state.challenger:
            self.record("rejected", reason, self._state.challenger)
        self._change(challenger=None)

    def fail_training(self, refit: RefitKind | None, reason: str) -> None:
        self.record("failed", reason)
        self._change(pending_retry=refit)

    def fail_trial(self, reason: str) -> None:
        self.dismiss_challenger("It could not forecast.")
        self.record("failed", reason)

    def go_live_directly(self, version: str) -> str:
        """Promote with no trial, since no champion applies to tonight's data. Gives the reason."""
        why = RESTART if self._state.champion else "goes live directly, as it is the first model."
        self.dismiss_challenger("It was trained before the accepted change.")
        self._promote(version, f"{version} {why}")
        self._change(drift=Drift(), drift_origins=[], widening={})
        return f"{version} {why}"

    def roll_back(self, to: str | None, stored: list[str]) -> str:
        """Put an earlier champion back, by default the last. Gives the reason."""
        champion, earlier = self._state.champion, self._state.earlier
        kept = [name for name in earlier if name in stored]
        if not kept:
            raise InputError(f"There is no champion before {champion} to go back to.")
        if (to := to or kept[-1]) not in kept:
            raise InputError(
                f'"{to}" is not an earlier champion that is still kept. Choose from {", ".join(kept)}.'
            )
        self._refuse_version_before_restart(to)
        self.dismiss_challenger(f"It was on trial against {champion}, which was rolled back.")
        self._change(champion=to, earlier=earlier[: earlier.index(to)])
        self.record("rolled back", reason := f"Rolled back from {champion} to {to}.")
        return reason

    def issue(self, number: int, origin: int, first_lead: int, runs_out: datetime | None) -> None:
        """A forecast that differs from the live one. With the same origin and steps, it is a revision of that."""
        is_revision = bool(self._state.issued) and (origin, first_lead) == (
            self._state.origin,
            self._state.first_lead,
        )
        self._change(
            issued=number,
            origin=origin,
            first_lead=first_lead,
            revision=self._state.revision + 1 if is_revision else 0,
        )
        if is_revision:
            self.record("reissued", f"Revision {self._state.revision} of the forecast was issued.")
        else:
            self._change(runs_out=runs_out)

    def close(self, receipt: str, layout_was_inferred: bool) -> None:
        """A night whose training failed keeps no receipt, so that it is tried again."""
        self._change(receipt=None if self._state.pending_retry else receipt, inferred=layout_was_inferred)

    def _refuse_version_before_restart(self, name: str) -> None:
        restarts = [event for event in self._state.history if event.reason.endswith(RESTART)]
        if restarts and version_number(name) < version_number(restarts[-1].version):
            raise InputError(
                f"{name} was trained before the change that was accepted on {restarts[-1].time[:10]}, so it does "
                "not fit today's data or horizon. To undo that change, put the data and the study back as they "
                "were, and run `nightcast retrain --accept`."
            )

    def _promote(self, version: str, reason: str) -> None:
        earlier = [*self._state.earlier, *filter(None, [self._state.champion])]
        self._change(champion=version, challenger=None, earlier=earlier)
        self.record("promoted", reason)

    def _change(self, **fields: Any) -> None:
        self._state = self._state.model_copy(update=fields)


def _memory(key: str) -> int:
    """A bad row is the same row whenever an export holds it again."""
    return 366 if key.startswith(ROW_KEY) else NIGHTS_REMEMBERED
