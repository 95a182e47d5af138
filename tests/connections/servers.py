"""Real servers on loopback, for tests and benchmarks."""

import os
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote

import psycopg

PASSWORD = "hunter2:p@ss/w?rd#100%&x"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def eventually(look, seconds=240):
    deadline = time.monotonic() + seconds
    while not (found := look()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.25)
    return found


def find_postgresql():
    """The folder of its programs. Debian keeps them off the PATH."""
    program = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    return program and Path(program).resolve().parent


class PostgreSQL:
    def __init__(self, folder):
        self.folder, self.port = folder, free_port()
        self.user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
        if self.user:
            shutil.chown(folder, self.user)
        (folder / "password").write_text(PASSWORD)
        self._run(
            "initdb", "-U", "me", "--pwfile", "password", "-A", "scram-sha-256", "-E", "UTF8", "--no-sync"
        )

    @classmethod
    @contextmanager
    def running(cls):
        with tempfile.TemporaryDirectory(prefix="nightcast-postgresql-") as folder:
            server = cls(Path(folder))
            server.start()
            try:
                yield server
            finally:
                server.stop()

    def start(self):
        options = f"-h 127.0.0.1 -p {self.port} -k '' -c fsync=off -c timezone=America/Denver"
        self._run("pg_ctl", "start", "--wait", "--log", "log", "--options", options)

    def stop(self):
        self._run("pg_ctl", "stop", "--wait", "--mode", "immediate")

    def url(self, password=None):
        """`password` is written as it is given."""
        return f"postgresql://me:{password or quote(PASSWORD, safe='')}@127.0.0.1:{self.port}/postgres"

    def execute(self, statement):
        with psycopg.connect(self.url(), autocommit=True) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def append(self, table, frame):
        with (
            psycopg.connect(self.url()) as connection,
            connection.cursor().copy(f"copy {table} from stdin csv") as copy,
        ):
            copy.write(frame.to_csv(index=False, header=False))

    def _run(self, program, *arguments):
        command = [find_postgresql() / program, "--pgdata", "data", *arguments]
        subprocess.run(command, cwd=self.folder, user=self.user, check=True, stdout=subprocess.DEVNULL)
