"""What a flow tells Prefect besides its task runs."""

import re
from typing import Any

from prefect.artifacts import create_table_artifact

from nightcast.store.results import leaderboard


def announce_leaderboard(study: str, metrics: dict[str, Any]) -> None:
    rows = [
        {key: round(v, 4) if isinstance(v, float) else v for key, v in row.items()}
        for row in leaderboard(metrics)
    ]
    create_table_artifact(
        rows, key=artifact_key(study, "leaderboard"), description=as_markdown(metrics["verdict"])
    )


def artifact_key(study: str, what: str) -> str:
    return "-".join([*re.findall("[a-z0-9]+", study.lower()), what])


def as_markdown(text: str) -> str:
    """Text that Markdown shows as it is."""
    return re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", " ".join(text.split()))
