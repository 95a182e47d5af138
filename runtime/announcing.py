"""What a flow tells Prefect besides its task runs: artifacts, and events named `nightcast.*`."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from prefect.artifacts import create_markdown_artifact, create_table_artifact
from prefect.events import emit_event
from prefect.settings import get_current_settings

from nightcast.runtime.connection import connect_to_prefect, prepare_client
from nightcast.runtime.session import inside_flow
from nightcast.schemas.errors import StaleData
from nightcast.schemas.registry import Decision, Drift, Event
from nightcast.store.results import leaderboard


def announce_leaderboard(study: str, metrics: dict[str, Any]) -> None:
    rows = [
        {key: round(v, 4) if isinstance(v, float) else v for key, v in row.items()}
        for row in leaderboard(metrics)
    ]
    create_table_artifact(
        rows, key=artifact_key(study, "leaderboard"), description=as_markdown(metrics["verdict"])
    )


def announce_night(study: str, decision: Decision, drift: Drift, events: list[Event]) -> None:
    title = f"**{decision.champion} {'was promoted' if decision.promoted else 'is live'}.**"
    text = "\n\n".join([title, as_markdown(decision.reason), as_markdown(drift.text)])
    create_markdown_artifact(text, key=artifact_key(study, "decision"))
    for event in events:
        if event.event in ("promoted", "drift", "fallback", "warning"):
            _emit(study, event.event, event.reason, version=event.version)


def announce_undelivered(study: str, reason: str) -> None:
    """Delivery follows the flow run, if there was one. Only a server of the user's own can act on the event."""
    if inside_flow():
        _emit(study, "undelivered", reason)
    elif get_current_settings().api.url:
        prepare_client()
        with connect_to_prefect():
            _emit(study, "undelivered", reason)


@contextmanager
def announcing_failure(study: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        _emit(study, "stale" if isinstance(error, StaleData) else "failed", str(error))
        raise


def artifact_key(study: str, what: str) -> str:
    return "-".join([*re.findall("[a-z0-9]+", study.lower()), what])


def as_markdown(text: str) -> str:
    """Text that Markdown shows as it is."""
    return re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", " ".join(text.split()))


def _emit(study: str, what: str, reason: str, **more: str) -> None:
    resource = {"prefect.resource.id": f"nightcast.study.{study}", "prefect.resource.name": study}
    emit_event(f"nightcast.{what}", resource, payload={"reason": reason, **more})
