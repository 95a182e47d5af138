"""Write a night's own files: its decision, its track record, and what it hands to the next night."""

import shutil
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pandas as pd

from nightcast.schemas.calendar import Calendar, as_times, localize
from nightcast.schemas.reading import DataProfile, Note
from nightcast.schemas.registry import FORMAT, Decision, State, timestamp
from nightcast.store.files import digest_file, write_json
from nightcast.store.refs import Ref
from nightcast.store.registry import ISSUED, STATE, Registry
from nightcast.tasks.issue import Issued
from nightcast.tasks.nightly.ledger import LEDGER, TRACK, enter, trim, with_actuals
from nightcast.tasks.nightly.rows import PANEL
from nightcast.tasks.publish import Publication

EVENTS_SHOWN = 100


@dataclass(frozen=True)
class Forecasts:
    origin: int
    rows: Path  # the folder of the rows that they were made from
    ledger: Path | None  # the folder of the ledger so far
    live: Ref  # from `issue`
    shadow: Ref | None = None


def is_news(forecasts: Forecasts, registry: Registry) -> bool:
    path = registry.live / "forecast.csv"
    return not path.exists() or digest_file(path) != digest_file(forecasts.live / "forecast.csv")


def note_fallback(state: State, decision: Decision, forecasts: Forecasts) -> None:
    """Nobody watches a night, so a forecast that went without its future inputs is an event."""
    if missing := Issued.read(forecasts.live / "issued.json").missing_known:
        state.note("fallback", state.champion, f"A model that needs no future inputs stood in. {missing}")
        decision.reason += " Future inputs were missing, so a model that needs none stood in."


def write_night(
    folder: Path, registry: Registry, state: State, decision: Decision, forecasts: Forecasts
) -> None:
    (folder / "state").mkdir()
    (folder / "details").mkdir(exist_ok=True)
    table, origin = pd.read_parquet(forecasts.live / "forecast.parquet"), forecasts.origin
    problem = registry.version(state.champion).problem
    is_revision = bool(state.issued) and origin == state.origin
    if not is_revision:
        state.runs_out = runs_out(state.layout.calendar, origin, problem.horizon, datetime.now(UTC))
    if is_news(forecasts, registry):
        state.revision = state.revision + 1 if is_revision else 0
        state.issued = registry.next_issue(state)
        if is_revision:
            state.note("reissued", state.champion, f"Revision {state.revision} of the forecast was issued.")
        stamps = {"version": state.champion, "revision": state.revision, "issued": timestamp()}
        table.assign(**stamps, format=FORMAT).to_parquet(folder / ISSUED, compression="zstd")
    state.origin = origin

    ledger = pd.read_parquet(forecasts.ledger / LEDGER) if forecasts.ledger else None
    ledger = enter(ledger, table, state.champion, origin)
    if state.challenger and forecasts.shadow:
        shadow = pd.read_parquet(forecasts.shadow / "forecast.parquet")
        ledger = enter(ledger, shadow, state.challenger, origin, shadow=True)
    ledger = trim(ledger, state.challenger)
    ledger.to_parquet(folder / "state" / LEDGER, index=False)
    track = with_actuals(ledger[~ledger["shadow"]], pd.read_parquet(forecasts.rows / PANEL), problem.season)
    track[TRACK].to_parquet(folder / "details" / "track.parquet")

    shutil.copyfile(forecasts.rows / PANEL, folder / "state" / PANEL)
    state.write(folder / STATE)
    decision.write(folder / "decision.json")
    history = [event.model_dump() for event in state.history[-EVENTS_SHOWN:]]
    write_json(folder / "details" / "nightly.json", {"drift": state.drift.model_dump(), "history": history})


def publication_of(
    registry: Registry, state: State, live: Ref, history: Ref, reading: DataProfile, notes: list[Note]
) -> Publication:
    """Tonight's forecast, beside the champion's last full backtest."""
    backtest, issued = registry.versions / state.champion / "backtest", Issued.read(live / "issued.json")
    plan = registry.version(state.champion).plan
    return Publication(
        files={
            "details": backtest / "details",
            "metrics.json": backtest / "metrics.json",
            "forecast.csv": live / "forecast.csv",
            "details/forecast.parquet": live / "forecast.parquet",
        },
        history=history,
        reading=reading,
        notes=notes + issued.notes,
        facts={"plan": plan, "forecast": issued.model_dump(exclude={"notes"})},
    )


def runs_out(calendar: Calendar, origin: int, horizon: int, now: datetime) -> datetime | None:
    """When the last step of a forecast issued `now` is over. Times with no zone are this machine's.

    A feed that lags by more than the horizon, as statistics and replays do, gets a horizon from now.
    """
    if calendar.unit == "row":
        return None
    ticks = calendar.ends(np.array([origin, origin + horizon]))
    zone = calendar.timezone
    times = localize(ticks, zone) if zone and not calendar.counts_in_utc else as_times(ticks, zone)
    start, end = (time.to_pydatetime().astimezone(UTC) for time in times)
    return end if end > now else now + (end - start)
