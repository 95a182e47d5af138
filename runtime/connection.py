"""Which Prefect server a run talks to: the user's, or else a private one."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from nightcast.runtime.server import start_server, wait_for_server


def prepare_prefect() -> None:
    """Begin starting what `connect_to_prefect` needs, without waiting. Call it before importing Prefect."""
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")
    start_server()


@contextmanager
def connect_to_prefect() -> Iterator[list[str]]:
    """Flows can be called inside this block. It yields warnings for the user."""
    from prefect.settings import PREFECT_API_URL, temporary_settings

    url = start_server()
    if url:
        wait_for_server(url)
    with temporary_settings({PREFECT_API_URL: url} if url else {}):
        yield []
