"""Write a night's own files: its decision, its track record, and what it hands to the next night."""

import shutil
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from nightcast.nightly.ledger import TRACK, enter, trim, with_actuals
from nightcast.schemas.registry import FORMAT, Decision, State, timestamp
from nightcast.store.files import write_json
from nightcast.store.registry import ISSUED, STATE, Registry
from nightcast.tasks.outputs import IssuedForecast, Ledger, NightState, Rows

EVENTS_SHOWN = 100


@dataclass(frozen=True)
class NightOutcome:
    decision: Decision
    origin: int
    rows: Rows  # that the forecasts were made from
    ledger: Ledger | None  # so far; None where nothing that was forecast before applies
    live: IssuedForecast
    shadow: IssuedForecast | None = None

    def differs_from_live(self, registry: Registry) -> bool:
        """In its numbers: an upgrade that adds a column is no reason to issue a forecast again."""
        path = registry.live / "forecast.csv"
        if not path.exists():
            return True
        live, own = (pd.read_csv(each, dtype=str) for each in (path, self.live / IssuedForecast.CSV))
        return not live.equals(own.reindex(columns=live.columns))


def write_night(
    folder: Path, state: State, outcome: NightOutcome, season: int, is_issued: bool, as_of: str | None
) -> None:
    (folder / "state").mkdir()
    (folder / "details").mkdir()
    table = outcome.live.table
    if is_issued:
        stamps = {"version": state.champion, "revision": state.revision, "issued": timestamp()}
        stamps |= {"as_of": as_of} if as_of else {}
        table.assign(**stamps, format=FORMAT).to_parquet(folder / ISSUED, compression="zstd")

    ledger = enter(
        outcome.ledger.ledger if outcome.ledger else None,
        table,
        state.champion,
        outcome.origin,
        widening=state.widening,
    )
    if state.challenger and outcome.shadow:
        ledger = enter(ledger, outcome.shadow.table, state.challenger, outcome.origin, shadow=True)
    ledger = trim(ledger, state.challenger)
    ledger.to_parquet(folder / "state" / NightState.LEDGER, index=False)
    track = with_actuals(ledger[~ledger["shadow"]], outcome.rows.read(), season)
    track[TRACK].to_parquet(folder / "details" / "track.parquet")

    shutil.copyfile(outcome.rows.path, folder / "state" / NightState.FILE)
    state.write(folder / STATE)
    outcome.decision.write(folder / "decision.json")
    history = [event.model_dump() for event in state.history[-EVENTS_SHOWN:]]
    write_json(folder / "details" / "nightly.json", {"drift": state.drift.model_dump(), "history": history})
