"""`nightcast serve`: a Prefect server on loopback, a pool and a worker, with prefect.yaml deployed."""

import os
import signal
import socket
import subprocess
import sys
import time
import urllib.request
from argparse import Namespace
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from nightcast.cli.output import say, show_json
from nightcast.cli.project import FILE, POOL
from nightcast.runtime.server import START_SECONDS
from nightcast.schemas.errors import InputError, NightcastError

HOST = "127.0.0.1"
STOP_SECONDS = 15
Process = subprocess.Popen[bytes]


def serve(options: Namespace) -> None:
    if not Path(FILE).is_file():
        raise InputError(f"There is no {FILE} in this folder. Write one with `nightcast init`.")
    try:
        socket.create_server((HOST, options.port)).close()
    except (OSError, OverflowError) as error:
        raise InputError(
            f"Port {options.port} cannot be used ({error}). Choose another with --port."
        ) from None
    url = f"http://{HOST}:{options.port}"
    os.environ["PREFECT_API_URL"] = api = f"{url}/api"
    _on_stop(signal.default_int_handler)
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        say("Starting Prefect's server and a worker", error=True)
        server = stack.enter_context(_prefect("server", "start", "--host", HOST, "--port", str(options.port)))
        _wait_for(f"{api}/health", server, "server")
        # The worker makes its pool.
        kind = ("--pool", POOL, "--type", "process", "--install-policy", "never")
        worker = stack.enter_context(_prefect("worker", "start", *kind))
        _wait_for(f"{api}/work_pools/{POOL}", worker, "worker")
        if stack.enter_context(_prefect("deploy", "--all")).wait():
            raise InputError(f"{FILE} could not be deployed, for the reason above. Mend it, and start again.")
        if options.json:
            show_json({"ui": url, "api": api})
            sys.stdout.flush()
        else:
            say(f"\nReady. The UI is at {url}, and Ctrl-C stops everything. In another terminal:")
            say(f"  export PREFECT_API_URL={api}\n  prefect deployment ls")
        while server.poll() is None and worker.poll() is None:
            time.sleep(0.5)
        raise NightcastError(f"Prefect's {'worker' if server.poll() is None else 'server'} has stopped.")


@contextmanager
def _prefect(*arguments: str) -> Iterator[Process]:
    """In a process group of its own, so that it is stopped in its turn, and with all that it started."""
    process = subprocess.Popen(
        [sys.executable, "-P", "-m", "prefect", "--no-prompt", *arguments],
        stdin=subprocess.DEVNULL,
        stdout=sys.stderr,
        start_new_session=True,
    )
    try:
        yield process
    finally:
        _on_stop(signal.SIG_IGN)  # a second Ctrl-C must not leave the rest running
        for number in (signal.SIGTERM, signal.SIGKILL):
            with suppress(ProcessLookupError, subprocess.TimeoutExpired):
                os.killpg(process.pid, number)
                process.wait(STOP_SECONDS)


def _on_stop(handler: "signal._HANDLER") -> None:
    signal.signal(signal.SIGINT, handler)
    signal.signal(signal.SIGTERM, handler)
    if signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:  # as it is under nohup
        signal.signal(signal.SIGHUP, handler)


def _wait_for(url: str, process: Process, what: str) -> None:
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    deadline = time.monotonic() + START_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        with suppress(OSError), direct.open(url, timeout=5):
            return
        time.sleep(0.25)
    raise NightcastError(f"Prefect's {what} did not start. Its own messages are above.")
