"""A run finds a Prefect server that works, whatever the machine's settings."""

import json
import os
import socket
import sqlite3
import subprocess
import sys
import urllib.request
from contextlib import closing

import pytest
from prefect.settings import PREFECT_HOME, PREFECT_SERVER_DATABASE_CONNECTION_URL, temporary_settings

from nightcast.runtime.databases import connection_url, find_damage
from nightcast.runtime.proxies import exempt_loopback
from nightcast.runtime.serving import choose_database

FLOW = """
import json
from nightcast.runtime.connection import connect_to_prefect, prepare_prefect
prepare_prefect()
import httpx
from prefect import flow
from prefect.settings import PREFECT_API_URL

with connect_to_prefect() as warnings:
    assert flow(lambda: 42, name="answer")() == 42
    assert httpx.post(f"{PREFECT_API_URL.value()}/flows/filter").status_code == 401
print(json.dumps(warnings))
"""


@pytest.fixture
def closed_port():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{reserved.getsockname()[1]}"


@pytest.fixture
def home(tmp_path):
    (tmp_path / "home/nightcast").mkdir(parents=True)
    return tmp_path / "home"


def warnings_of_a_flow(home, **env):
    env = os.environ | {"PREFECT_HOME": str(home)} | env
    return json.loads(subprocess.check_output([sys.executable, "-c", FLOW], env=env, cwd=home, timeout=300))


def make_database(path, script):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)


@pytest.mark.slow
def test_a_run_behind_a_proxy_is_quiet_and_leaves_the_users_database_alone(project, home, closed_port):
    (home / "prefect.db").write_bytes(b"not for Nightcast to open")
    proxies = {"http_proxy": closed_port, "https_proxy": closed_port, "no_proxy": "", "NO_PROXY": ""}
    proxies["all_proxy"] = closed_port.replace("http", "socks5")
    done = project.command("run", "shop.yaml", env=os.environ | proxies | {"PREFECT_HOME": str(home)})
    assert done.returncode == 0 and "Prefect" not in done.stdout + done.stderr, done.stderr
    assert (project.latest / "forecast.csv").exists()
    assert (home / "prefect.db").read_bytes() == b"not for Nightcast to open"
    with closing(sqlite3.connect(home / "nightcast/prefect.db")) as history:
        assert history.execute("SELECT state_type FROM flow_run").fetchall() == [("COMPLETED",)]
        assert history.execute("SELECT count(*) FROM task_run").fetchone()[0] > 5


@pytest.mark.slow
def test_a_stopped_server_and_a_damaged_database_are_named_and_the_flow_runs(home, closed_port):
    profile = f'active = "local"\n[profiles.local]\nPREFECT_API_URL = "{closed_port}/api"\n'
    (home / "profiles.toml").write_text(profile)
    (home / "nightcast/prefect.db").write_bytes(b"damaged" * 1000)
    stopped, damaged = warnings_of_a_flow(home)
    assert f"{closed_port}/api cannot be reached" in stopped and "Connection refused" in stopped
    assert f'profile "local" in {home / "profiles.toml"}' in stopped
    assert f"{home / 'nightcast/prefect.db'} was damaged (file is not a database)" in damaged
    assert (home / "nightcast/prefect.db.damaged").read_bytes() == b"damaged" * 1000


@pytest.mark.slow
def test_the_database_of_a_newer_prefect_is_named_and_the_flow_runs(home, closed_port):
    newer = "CREATE TABLE alembic_version (version_num TEXT); INSERT INTO alembic_version VALUES ('future');"
    make_database(home / "nightcast/prefect.db", newer)
    address = closed_port.replace("//", "//me:hunter2@")
    stopped, unusable = warnings_of_a_flow(home, PREFECT_API_URL=f"{address}/api")
    assert "the environment variable PREFECT_API_URL" in stopped and "hunter2" not in stopped
    assert str(home / "nightcast/prefect.db") in unusable and "'future'" in unusable


def test_damage_past_the_first_page_is_found(tmp_path):
    database = tmp_path / "prefect.db"
    assert find_damage(database) is None and not database.exists()
    make_database(database, "CREATE TABLE log (text); INSERT INTO log VALUES (zeroblob(50000));")
    assert find_damage(database) is None
    with database.open("r+b") as file:
        file.seek(20_000)
        file.write(b"\xff" * 5000)
    assert find_damage(database)


def test_loopback_joins_the_hosts_that_already_bypass_a_proxy(monkeypatch):
    monkeypatch.setattr(os, "environ", {"HTTP_PROXY": "http://proxy.example:3128", "NO_PROXY": "a.example"})
    exempt_loopback()
    bypassed = [host for host in ("127.0.0.1", "a.example", "b.example") if urllib.request.proxy_bypass(host)]
    assert bypassed == ["127.0.0.1", "a.example"]


def test_serve_uses_the_users_database_only_if_its_pool_is_there_or_they_name_it(home):
    def database_of_serve(configured):
        url = connection_url(configured)
        with temporary_settings({PREFECT_HOME: home, PREFECT_SERVER_DATABASE_CONNECTION_URL: url}):
            return choose_database("nightcast")[0].get("PREFECT_SERVER_DATABASE_CONNECTION_URL", url)

    usual = home / "prefect.db"
    make_database(usual, "CREATE TABLE work_pool (name); INSERT INTO work_pool VALUES ('theirs');")
    assert database_of_serve(usual).endswith("/nightcast/serve.db")
    assert database_of_serve(home / "named.db").endswith("/named.db")
    make_database(usual, "INSERT INTO work_pool VALUES ('nightcast');")
    assert database_of_serve(usual) == connection_url(usual)
