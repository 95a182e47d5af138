"""A private Prefect server for local runs.

Prefect's own temporary server outlives a killed run, starts only after everything is imported, and is open to
every user of the machine. This one ends when its standard input closes, starts while the run is still
importing, and has a password that only the run knows.
"""

import atexit
import os
import re
import secrets
import socket
import subprocess
import sys
import tempfile
import threading
import urllib.request
from pathlib import Path

from nightcast.runtime.databases import database_settings
from nightcast.runtime.garbage import collect_seldom
from nightcast.schemas.errors import NightcastError
from nightcast.store.locks import lock

START_SECONDS = 180


class LocalServer:
    """Begins starting on loopback when it is made, and ends with this process at the latest."""

    def __init__(self, database: Path) -> None:
        self.database = database
        self.auth_string = f"nightcast:{secrets.token_urlsafe(24)}"
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115 (open for as long as the server runs)
        with socket.create_server(("127.0.0.1", 0)) as listener:
            self.url = f"http://127.0.0.1:{listener.getsockname()[1]}/api"
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, str(listener.fileno()), str(database.parent)],
                pass_fds=[listener.fileno()],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=None if os.environ.get("NIGHTCAST_DEBUG") else self._errors,
                start_new_session=True,
                env={
                    "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_BATCH_SIZE": "1000",
                    "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false",
                    **os.environ,
                    **database_settings(database),
                    "PREFECT_SERVER_API_AUTH_STRING": self.auth_string,
                    "PREFECT_SERVER_API_BASE_PATH": "/api",
                    "PREFECT_SERVER_UI_ENABLED": "false",
                },
            )
        atexit.register(self.stop)

    def is_running(self) -> bool:
        return self._process.poll() is None

    def wait_until_ready(self) -> None:
        # The socket is already listening, so one request waits for as long as the start takes.
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            direct.open(f"{self.url}/health", timeout=START_SECONDS).close()
        except OSError as error:
            self.stop()
            raise NightcastError(
                f"Prefect's local server did not start on {self.database} ({self._last_error() or error})."
            ) from None

    def stop(self) -> None:
        assert self._process.stdin
        self._process.stdin.close()
        self._process.wait()

    def _last_error(self) -> str | None:
        """The last line of the last traceback that the server printed."""
        self._errors.seek(0)
        found = re.findall(
            r"^[\w.]+(?:Error|Exception): .*", self._errors.read().decode(errors="replace"), re.M
        )
        return found[-1] if found else None


def _serve(descriptor: int, folder: Path) -> None:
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
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        # Two servers must not migrate one database at once.
        with lock(folder / "start.lock"):
            serving = asyncio.create_task(server.serve([socket.socket(fileno=descriptor)]))
            while not server.started and not serving.done():
                await asyncio.sleep(0.02)
        started.set()
        await serving

    asyncio.run(serve())


if __name__ == "__main__":
    _serve(int(sys.argv[1]), Path(sys.argv[2]))
