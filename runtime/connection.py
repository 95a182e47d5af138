"""Which Prefect server a run talks to: the user's if it answers, or else a private one."""

import atexit
import os
import re
import shutil
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from nightcast.runtime.databases import find_damage, nightcast_home, set_aside, usual_home
from nightcast.runtime.proxies import exempt_loopback
from nightcast.runtime.server import LocalServer
from nightcast.schemas.errors import NightcastError

ANSWER_SECONDS = 10

# The private server is shared by all the runs of a process.
_lock = threading.RLock()
_server: LocalServer | None = None
_checked: LocalServer | None = None


def prepare_client() -> None:
    """Keep Prefect's log off the terminal, and its requests to this machine away from a proxy."""
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")
    exempt_loopback()


def prepare_prefect() -> None:
    """Begin starting what `connect_to_prefect` needs, without waiting. Call it before importing Prefect."""
    prepare_client()
    if "prefect" not in sys.modules and not os.environ.get("PREFECT_API_URL"):
        # Prefect's settings take a second to import, in which a server for the usual ones can start.
        _start_private_server(usual_home())
    from prefect.settings import get_current_settings

    is_needed = not get_current_settings().api.url
    with _lock:
        if (
            _server
            and _server is not _checked
            and (not is_needed or _server.database.parent != nightcast_home())
        ):
            _stop_private_server()
        if is_needed:
            _start_private_server(nightcast_home())


@contextmanager
def connect_to_prefect() -> Iterator[list[str]]:
    """Flows can be called inside this block. It yields warnings for the user."""
    from prefect.settings import PREFECT_API_AUTH_STRING, PREFECT_API_URL, temporary_settings

    warnings = []
    if url := PREFECT_API_URL.value():
        problem = _problem_with_configured_server()
        if problem is None:
            yield []
            return
        shown = re.sub(r"//.*@", "//", url)  # without a password
        warnings.append(
            f"The Prefect server at {shown} {problem}, so this run used a private local one, and no "
            f"notification was sent. The address comes from {_source_of_address(url)}."
        )
    server = _ready_private_server(warnings)
    with temporary_settings({PREFECT_API_URL: server.url, PREFECT_API_AUTH_STRING: server.auth_string}):
        yield warnings


def _problem_with_configured_server() -> str | None:
    import httpx
    from prefect.client.orchestration import get_client
    from prefect.settings import PREFECT_API_REQUEST_TIMEOUT, PREFECT_CLIENT_MAX_RETRIES, temporary_settings

    # Unlike a health check, reading a flow needs the right password and a working database.
    try:
        with (
            temporary_settings({PREFECT_CLIENT_MAX_RETRIES: 0, PREFECT_API_REQUEST_TIMEOUT: ANSWER_SECONDS}),
            get_client(sync_client=True) as client,
        ):
            client.read_flows(limit=1)
    except httpx.HTTPStatusError as error:
        if error.response.status_code == httpx.codes.UNAUTHORIZED:
            return "needs the right PREFECT_API_AUTH_STRING or PREFECT_API_KEY"
        return f"answered with the error {error.response.status_code} {error.response.reason_phrase}"
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        return f"cannot be reached ({str(error) or type(error).__name__})"
    except ValueError:
        return "does not answer as Prefect's API does"
    return None


def _source_of_address(url: str) -> str:
    """Where Prefect found its API's address, looking in the order that Prefect does."""
    from prefect.context import get_settings_context

    if os.environ.get("PREFECT_API_URL") == url:
        return "the environment variable PREFECT_API_URL"
    for name in (".env", "prefect.toml", "pyproject.toml"):
        with suppress(OSError):
            if url.encode() in Path(name).read_bytes():
                return str(Path(name).absolute())
    context = get_settings_context()
    if url in context.profile.settings.values():
        return (
            f'the Prefect profile "{context.profile.name}" in {context.settings.profiles_path}; '
            "`prefect config unset PREFECT_API_URL` removes it"
        )
    return "Prefect's setting PREFECT_API_URL"


def _stop_private_server() -> None:
    global _server
    if _server:
        _server.stop()
    _server = None


def _start_private_server(home: Path) -> LocalServer:
    global _server
    with _lock:
        if _server is None or (_server is _checked and not _server.is_running()):
            _server = LocalServer(home / "prefect.db")
        return _server


def _ready_private_server(warnings: list[str]) -> LocalServer:
    """Its database holds only the history of local runs, which is never worth a forecast."""
    global _server, _checked
    with _lock:
        server = _start_private_server(nightcast_home())
        if server is _checked:
            return server
        try:
            if damage := find_damage(server.database):
                server.stop()
                warnings.append(set_aside(server.database, damage))
                server = LocalServer(server.database)
            server.wait_until_ready()
        except (NightcastError, OSError) as error:
            warnings.append(f"{error} This run used a temporary database.")
            folder = tempfile.mkdtemp(prefix="nightcast-")
            atexit.register(shutil.rmtree, folder, ignore_errors=True)
            server = LocalServer(Path(folder) / "prefect.db")
            server.wait_until_ready()
        _server = _checked = server
        return server
