"""Put an earlier champion back. It forecasts from the rows last accepted, so it needs no data or server."""

from nightcast.flows.delivering import deliver_published
from nightcast.flows.retrain import publish_night
from nightcast.flows.run import issue_forecast, screen_rows
from nightcast.flows.tonight import load_version, read_state
from nightcast.nightly.journal import Journal
from nightcast.runtime.inline import InlineRunner
from nightcast.schemas.reading import DataProfile
from nightcast.schemas.study import Study
from nightcast.store.registry import NightResult, Registry
from nightcast.store.runs import StudyFolder
from nightcast.tasks.nightly.record import NightOutcome
from nightcast.tasks.outputs import NightState


def roll_back(study: Study, folder: StudyFolder, to: str | None = None) -> NightResult:
    registry = Registry(folder.root)
    registry.required_state()
    with folder.writing(), InlineRunner.temporary() as steps:
        registry.recover()
        journal = Journal(read_state(registry) or registry.required_state())
        reason = journal.roll_back(to, registry.names())
        state, last_night = journal.state, registry.result(changed=False)
        rows = NightState.of(last_night.folder / "state")

        model = load_version(steps, study, registry, state, state.champion)
        screened = screen_rows(steps, rows, state.layout, study)
        live = issue_forecast(steps, model, rows, state.layout, screened, study, state.widening)
        changes = {"champion": state.champion, "promoted": False, "reason": reason, "challenger": None}
        outcome = NightOutcome(last_night.decision.model_copy(update=changes), state.origin, rows, rows, live)
        profile = DataProfile.model_validate(last_night.record["reading"] | {"notes": []})
        publish_night(steps, study, registry, journal, outcome, profile, last_night.record["data"], [])
        deliver_published(study, registry.live)
        return registry.result(changed=True)
