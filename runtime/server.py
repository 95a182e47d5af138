"""A Prefect server for local runs, where the user has none.

Prefect's own temporary server outlives a killed run, and starts only after everything is imported. This one
ends when its standard input closes, and starts while the run is still importing.
"""

import atexit
import functools
import os
import socket
import subprocess
import sys
import threading
import urllib.request
from pathlib import Path

from nightcast.runtime.garbage import collect_seldom
from nightcast.schemas.errors import NightcastError
from nightcast.store.locks import lock

START_SECONDS = 180


@functools.cache
def start_server() -> str | None:
    """Begin starting a server on loopback and return its address, or None if Prefect is set to use one."""
    from prefect.settings import get_current_settings

    settings = get_current_settings()
    if settings.api.url:
        return None
    with socket.create_server(("127.0.0.1", 0)) as listener:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, str(listener.fileno()), str(settings.home)],
            pass_fds=[listener.fileno()],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=None if os.environ.get("NIGHTCAST_DEBUG") else subprocess.DEVNULL,
            start_new_session=True,
            env={
                "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_BATCH_SIZE": "1000",
                "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false",
                **os.environ,
                "PREFECT_SERVER_UI_ENABLED": "false",
            },
        )
        atexit.register(_stop, process)
        return f"http://127.0.0.1:{listener.getsockname()[1]}/api"


def wait_for_server(url: str) -> None:
    # The socket is already listening, so one request waits for as long as the start takes.
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        direct.open(f"{url}/health", timeout=START_SECONDS).close()
    except OSError as error:
        raise NightcastError(
            f"Prefect's local server did not start ({error}). Set NIGHTCAST_DEBUG=1 to see why."
        ) from None


def _stop(process: subprocess.Popen[bytes]) -> None:
    assert process.stdin
    process.stdin.close()
    process.wait()


def _serve(descriptor: int, home: Path) -> None:
    import asyncio
    import signal
    import time

    collect_seldom()
    started = threading.Event()

    def end_with_parent() -> None:
        os.read(0, 1)
        if started.is_set():
            signal.raise_signal(signal.SIGTERM)  # lets the server write the last task runs
            time.sleep(5)
        os._exit(0)

    threading.Thread(target=end_with_parent, daemon=True).start()

    import uvicorn
    from prefect.server.api.server import create_app

    async def serve() -> None:
        server = uvicorn.Server(uvicorn.Config(create_app(ephemeral=True, final=True), log_level="error"))
        # Two servers must not migrate one database at once.
        with lock(home / "nightcast-start.lock"):
            serving = asyncio.create_task(server.serve([socket.socket(fileno=descriptor)]))
            while not server.started and not serving.done():
                await asyncio.sleep(0.02)
        started.set()
        await serving

    asyncio.run(serve())


if __name__ == "__main__":
    _serve(int(sys.argv[1]), Path(sys.argv[2]))
