"""Runs and nights that read from a database and deliver."""

import json
import os
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

import httpx
import numpy as np
import pandas as pd
import pytest

from nightcast.cli.main import main
from nightcast.cli.project import write_project
from nightcast.tests.connections.servers import PASSWORD, eventually, free_port

pytestmark = pytest.mark.slow
ZONE = "Australia/Melbourne"


def test_runs_nights_and_a_rollback_each_deliver_once(tmp_path, daily, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    rows = pd.concat([daily(103, seed).assign(store=name) for seed, name in enumerate("ab")])
    data = {
        "path": "sqlite:///sales.db",
        "query": "select * from sales",
        "target": "sales",
        "series": "store",
    }
    settings = {"data": data, "horizon": 7, "models": ["ridge"], "totals": ["all"], "sums": ["horizon"]}
    (tmp_path / "sales.yaml").write_text(json.dumps(settings))
    deliver = "--set", "deliver=[plan.xlsx, {url: 'sqlite:///out/plans.db', table: forecast}]"

    def command(name, days, *more):
        with closing(sqlite3.connect("sales.db")) as connection:
            shuffled = rows[rows.index < days].sample(frac=1, random_state=next(seeds))
            shuffled.to_sql("sales", connection, index=False, if_exists="replace")
        return main([name, "sales.yaml", *more])

    def versions_in_table():
        with closing(sqlite3.connect("out/plans.db")) as connection:
            issues = pd.read_sql("select * from forecast", connection).groupby("issue_id", sort=False)
        assert set(issues.size()) == {14}
        return list(issues["version"].first())

    def check_workbook(folder):
        sheets = pd.read_excel("plan.xlsx", None, engine="openpyxl")
        assert list(sheets) == ["forecast", "totals", "sums"]
        for name, sheet in sheets.items():
            published = pd.read_csv(f"artifacts/sales/{folder}/{name}.csv")
            assert list(sheet) == list(published)
            assert list(sheet["forecast"]) == pytest.approx(list(published["forecast"]))

    seeds = iter(range(100))
    assert command("run", 100) == 0
    (tmp_path / "out").write_text("in the way")
    assert command("run", 100, *deliver) == 1
    assert (
        "Not delivered" in capsys.readouterr().err and len(list(tmp_path.glob("artifacts/sales/runs/*"))) == 1
    )
    check_workbook("latest")
    assert command("run", 101, *deliver) == 1
    assert command("retrain", 101) == 0

    (tmp_path / "out").unlink()
    assert command("retrain", 101, *deliver) == 0
    assert "nothing to do" in capsys.readouterr().out and versions_in_table() == ["v0001", "run", "run"]
    assert command("run", 101, *deliver, "--refresh") == 0
    assert command("retrain", 102, *deliver) == 0
    assert versions_in_table()[3:] == ["v0002"]
    check_workbook("live")
    assert command("rollback", 102, *deliver) == 0
    assert versions_in_table()[3:] == ["v0002", "v0001"]
    check_workbook("live")


@pytest.fixture
def demand(request):
    """Half-hours from February to mid-April 2014: Victoria's if they are at hand, and else made ones."""
    try:
        file = request.getfixturevalue("real_data") / "bench/vic_electricity.csv"
    except pytest.skip.Exception:
        times = pd.date_range("2014-01-31", "2014-04-15", freq="30min", tz=ZONE)
        noise = np.random.default_rng(0).normal(0, 50, len(times))
        return pd.DataFrame({"Time": times, "Demand": 4500 - 900 * np.cos(times.hour * np.pi / 12) + noise})
    rows = pd.read_csv(file, usecols=["Time", "Demand"], parse_dates=["Time"])
    return rows[rows["Time"].between("2014-01-31", "2014-04-15")]


@pytest.fixture
def serving(tmp_path, postgresql):
    """`nightcast serve` with a study "demand" deployed. Gives a client of its API, and the clients' variables."""
    port, log = free_port(), tmp_path / "serve.log"
    url = f"http://127.0.0.1:{port}/api"
    env = os.environ | {"PREFECT_HOME": str(tmp_path / "home"), "PREFECT_WORKER_QUERY_SECONDS": "1"}
    write_project(tmp_path / "demand.yaml", None)
    with log.open("w") as file:
        command = [sys.executable, "-m", "nightcast", "serve", "--port", str(port)]
        process = subprocess.Popen(command, cwd=tmp_path, env=env, stdout=file, stderr=file)
    try:
        eventually(lambda: "Ready." in log.read_text() or process.poll() is not None)
        assert process.poll() is None, log.read_text()
        password = (tmp_path / "home/nightcast/auth").read_text().strip()
        with httpx.Client(base_url=url, auth=tuple(password.split(":")), trust_env=False, timeout=60) as api:
            yield api, env | {"PREFECT_API_URL": url, "PREFECT_API_AUTH_STRING": password}
    finally:
        process.send_signal(signal.SIGINT)
        process.wait(90)


def test_a_deployment_puts_tomorrow_in_a_table_each_night_across_a_clock_change(
    tmp_path, postgresql, demand, serving
):
    api, env = serving
    postgresql.execute("create table demand (time timestamptz, demand numeric)")
    data = {"path": postgresql.url("${DB_PASSWORD}"), "query": "select * from demand", "target": "demand"}
    settings = {
        "data": data | {"timezone": ZONE},
        "horizon": "tomorrow",
        "issue_time": "18:00",
        "models": ["ridge"],
        "lookback": 96,
        "deliver": [{"url": postgresql.url("{{ prefect.blocks.secret.db-password }}"), "table": "plan"}],
    }
    (tmp_path / "demand.yaml").write_text(json.dumps(settings))
    save_block = f"from prefect.blocks.system import Secret; Secret(value={PASSWORD!r}).save('db-password')"
    block_as_data = [sys.executable, "-m", "nightcast", "inspect", settings["deliver"][0]["url"]]
    refusal = subprocess.run(block_as_data, cwd=tmp_path, env=env, capture_output=True, text=True)
    assert refusal.returncode == 2 and 'no Secret block "db-password"' in refusal.stderr
    subprocess.run([sys.executable, "-c", save_block], env=env, check=True)
    deployment = api.get("/deployments/name/nightcast-retrain/demand-nightly").json()["id"]

    def night(day, last_row):
        postgresql.execute("truncate demand")
        postgresql.append(
            "demand", demand[demand["Time"] <= pd.Timestamp(f"2014-04-{day} {last_row}", tz=ZONE)]
        )
        parameters = {"overrides": [f"as_of=2014-04-{day} 18:00"]}
        request = {"parameters": parameters, "idempotency_key": day}
        run = eventually(lambda: ask("POST", f"/deployments/{deployment}/create_flow_run", request))
        return eventually(lambda: ended(run["id"]))

    def ask(method, path, body=None):
        """While its SQLite database is locked the server answers 503, and Prefect's own client asks again."""
        answer = api.request(method, path, json=body)
        return None if answer.status_code == 503 else answer.raise_for_status().json()

    def ended(run):
        state = eventually(lambda: ask("GET", f"/flow_runs/{run}"))["state"]
        return state["type"] not in ("SCHEDULED", "PENDING", "RUNNING") and (state["type"], state["message"])

    def undelivered():
        wanted = {"filter": {"event": {"name": ["nightcast.undelivered"]}}}
        return eventually(lambda: ask("POST", "/events/filter", wanted))["events"]

    last_rows = {
        "02": "15:00",
        "03": "17:30",
        "04": "11:00",
        "05": "16:30",
        "06": "13:30",
        "07": "07:00",
        "08": "17:00",
    }
    for day, last_row in last_rows.items():
        if day == "04":
            postgresql.execute("alter table plan add constraint closed check (false) not valid")
            assert night(day, last_row)[0] == "FAILED"
            assert 'violates check constraint "closed"' in eventually(undelivered)[0]["payload"]["reason"]
            # By hand, it has nothing to do but deliver, and the server hears of that failure too.
            by_hand = [
                sys.executable,
                "-m",
                "nightcast",
                "retrain",
                "demand.yaml",
                "--as-of",
                "2014-04-04 18:00",
            ]
            assert subprocess.run(by_hand, cwd=tmp_path, env=env).returncode == 1
            eventually(lambda: len(undelivered()) == 2, seconds=30)
            postgresql.execute("alter table plan drop constraint closed")
        else:
            assert night(day, last_row) == ("COMPLETED", None)
    assert night("08", "17:00") == ("COMPLETED", None)

    rows = postgresql.execute("select as_of, time, forecast from plan order by time")
    plan = pd.DataFrame(rows, columns=["as_of", "time", "forecast"])
    week = pd.date_range("2014-04-03", "2014-04-10", freq="30min", tz=ZONE, inclusive="left")
    assert [time.timestamp() for time in plan["time"]] == [time.timestamp() for time in week]
    assert list(plan["as_of"]) == [f"2014-04-{time.day - 1:02d} 18:00" for time in week]
    assert list(plan.groupby("as_of").size()) == [48, 48, 48, 50, 48, 48, 48]
    actual = demand.set_index("Time")["Demand"][week].to_numpy()
    assert np.abs(plan["forecast"] / actual - 1).mean() < 0.1

    # The server's database holds the parameters, logs, events and artifacts.
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert [path for path in files if path.suffix == ".db" and b"nightcast.undelivered" in path.read_bytes()]
    assert not [path for path in files if b"hunter2" in path.read_bytes()]
