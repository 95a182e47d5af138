"""`nightcast serve`: a Prefect server on loopback, a pool and a worker, with prefect.yaml deployed."""

import base64
import os
import shlex
import signal
import socket
import subprocess
import sys
import time
from argparse import Namespace
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import httpx
from prefect.client.orchestration import SyncPrefectClient

from nightcast.cli.output import say, show_json
from nightcast.cli.project import FILE, POOL
from nightcast.runtime.databases import nightcast_home
from nightcast.runtime.proxies import exempt_loopback
from nightcast.runtime.recovery import close_interrupted_runs
from nightcast.runtime.server import START_SECONDS
from nightcast.runtime.serving import access_settings, auth_file, choose_database
from nightcast.runtime.tethered import kill_all, process_tree
from nightcast.schemas.errors import InputError, NightcastError
from nightcast.store.locks import lock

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
    api = f"{url}/api"
    no_proxy = exempt_loopback()
    _on_stop(signal.default_int_handler)
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        say("Starting Prefect's server and a worker", error=True)
        server = _start_server(stack, api, options.port)
        # The worker makes its pool.
        kind = ("--pool", POOL, "--type", "process", "--install-policy", "never")
        worker = stack.enter_context(_prefect("worker", "start", *kind))
        _wait_for(f"{api}/work_pools/{POOL}", worker, "worker")
        if stack.enter_context(_prefect("deploy", "--all")).wait():
            raise InputError(f"{FILE} could not be deployed, for the reason above. Mend it, and start again.")
        if options.json:
            show_json({"ui": url, "api": api, "auth_file": auth_file()})
            sys.stdout.flush()
        else:
            _say_ready(url, api, no_proxy)
        while server.poll() is None and worker.poll() is None:
            time.sleep(0.5)
        raise NightcastError(f"Prefect's {'worker' if server.poll() is None else 'server'} has stopped.")


def _start_server(stack: ExitStack, api: str, port: int) -> Process:
    """Also points this process's environment, and so the worker's, at the server."""
    home = nightcast_home()
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    with lock(home / "serve-start.lock"):
        # A `serve` on another port shares the database, and its runs are not ours to close.
        with lock(home / "serve.lock", wait=False) as is_alone:
            pass
        stack.enter_context(lock(home / "serve.lock", shared=True))

        database, warnings = choose_database(POOL)
        for warning in warnings:
            say(f"Warning: {warning}", error=True)
        os.environ.update(database, **access_settings(port), PREFECT_API_URL=api)
        server = stack.enter_context(_prefect("server", "start", "--host", HOST, "--port", str(port)))
        _wait_for(f"{api}/health", server, "server")
        if is_alone:
            with SyncPrefectClient(api, auth_string=os.environ["PREFECT_API_AUTH_STRING"]) as client:
                for study in close_interrupted_runs(client, POOL):
                    say(f"Warning: a run of {study} was cut short, and is now marked as crashed.", error=True)
    return server


def _say_ready(url: str, api: str, no_proxy: str | None) -> None:
    """The password is never shown, since this output often goes to a log."""
    file = auth_file()
    where = f"in {file}" if file else "your PREFECT_SERVER_API_AUTH_STRING"
    say(f"\nReady. The UI is at {url}, and its password is {where}.")
    say("Ctrl-C stops everything. In another terminal:")
    say(f"  export PREFECT_API_URL={api}")
    if file:
        say(f'  export PREFECT_API_AUTH_STRING="$(cat {shlex.quote(str(file))})"')
    if no_proxy:
        say(f"  export no_proxy={shlex.quote(no_proxy)}")
    say("  prefect deployment ls")


@contextmanager
def _prefect(*arguments: str) -> Iterator[Process]:
    """In a process group of its own, so that it is stopped in its turn, and with all that it started."""
    process = subprocess.Popen(
        [sys.executable, "-P", "-m", "nightcast.runtime.tethered", "--no-prompt", *arguments],
        stdin=subprocess.PIPE,
        stdout=sys.stderr,
        start_new_session=True,
    )
    try:
        yield process
    finally:
        _on_stop(signal.SIG_IGN)  # a second Ctrl-C must not leave the rest running
        started = process_tree(process.pid) if process.poll() is None else []
        with suppress(ProcessLookupError, subprocess.TimeoutExpired):
            os.killpg(process.pid, signal.SIGTERM)
            process.wait(STOP_SECONDS)
        kill_all(started)
        process.wait()


def _on_stop(handler: "signal._HANDLER") -> None:
    signal.signal(signal.SIGINT, handler)
    signal.signal(signal.SIGTERM, handler)
    if signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:  # as it is under nohup
        signal.signal(signal.SIGHUP, handler)


def _wait_for(url: str, process: Process, what: str) -> None:
    token = base64.b64encode(os.environ["PREFECT_API_AUTH_STRING"].encode()).decode()
    deadline = time.monotonic() + START_SECONDS
    with httpx.Client(headers={"Authorization": f"Basic {token}"}, trust_env=False) as client:
        while process.poll() is None and time.monotonic() < deadline:
            with suppress(httpx.HTTPError):
                if client.get(url).is_success:
                    return
            time.sleep(0.25)
    raise NightcastError(f"Prefect's {what} did not start. Its own messages are above.")
