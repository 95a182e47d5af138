"""Put an earlier champion back. It forecasts from the rows last accepted, so it needs no data or server."""

import tempfile
from pathlib import Path

from nightcast.schemas.errors import InputError
from nightcast.schemas.reading import DataProfile
from nightcast.schemas.registry import Decision, State
from nightcast.schemas.study import Study
from nightcast.store.files import read_json, write_json
from nightcast.store.refs import Ref
from nightcast.store.registry import NightResult, Registry
from nightcast.store.runs import StudyFolder
from nightcast.store.sources import Sources
from nightcast.tasks.cut import cut
from nightcast.tasks.issue import issue
from nightcast.tasks.nightly.record import Forecasts, publication_of, write_night
from nightcast.tasks.nightly.versions import load
from nightcast.tasks.publish import publish
from nightcast.tasks.report import report


def roll_back(study: Study, folder: StudyFolder, to: str | None = None) -> NightResult:
    registry = Registry(folder.root)
    registry.required_state()
    with folder.writing(), tempfile.TemporaryDirectory(prefix="nightcast-") as name:
        registry.recover()
        state, scratch, night = registry.required_state(), Path(name), registry.live.resolve()
        decision = _restore(state, registry.names(), to)
        rows, record = Ref.of(night / "state"), read_json(night / "run.json")
        model = load(
            scratch / "model", Ref.of(registry.versions / state.champion), state.factors_for(state.champion)
        )
        live = issue(scratch / "issue", model, rows)
        history = cut(scratch / "history", rows, state.start, state.origin)
        reading = DataProfile.model_validate(record["reading"] | {"notes": []})
        forecasts = Forecasts(state.origin, rows.folder, rows.folder, live)
        with registry.committing() as draft:
            write_night(draft, registry, state, decision, forecasts)
            publication = publication_of(registry, state, live, history, reading, [])
            publish(draft, publication, study, Sources(()), [], {})
            write_json(draft / "run.json", read_json(draft / "run.json") | {"data": record["data"]})
            report(draft, history)
        return registry.result(changed=True)


def _restore(state: State, stored: list[str], to: str | None) -> Decision:
    choices = [name for name in state.earlier if name in stored]
    if not choices:
        raise InputError(f"There is no champion before {state.champion} to go back to.")
    if (to := to or choices[-1]) not in choices:
        raise InputError(
            f'"{to}" is not an earlier champion that is still kept. Choose from {", ".join(choices)}.'
        )
    reason = f"Rolled back from {state.champion} to {to}."
    state.dismiss(f"It was on trial against {state.champion}, which was rolled back.")
    state.champion, state.earlier = to, state.earlier[: state.earlier.index(to)]
    state.note("rolled back", to, reason)
    return Decision(champion=to, reason=reason)
