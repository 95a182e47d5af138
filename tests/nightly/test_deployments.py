"""Deployments, on a real server and process worker that `nightcast serve` starts."""

import json
import re
import shutil
import signal
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import httpx
import pandas as pd
import pytest

from nightcast.cli.main import main
from nightcast.cli.project import write_project
from nightcast.schemas.loading import read_settings
from nightcast.store.locks import lock
from nightcast.tests.connections.servers import eventually, free_port

ROOT = Path(__file__).parents[2]


def set_up_notifications(feed, env):
    automation = re.search(r"```python\n(.*?)```", (ROOT / "docs/nightly.md").read_text(), re.DOTALL)[1]
    subprocess.run([sys.executable, "-c", automation], env=feed.environment(**env), check=True)


@pytest.fixture
def webhook():
    """A server that takes posts, and serves `files` after failing once."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.posts.append(json.loads(self.rfile.read(int(self.headers["Content-Length"])))["text"])
            self.send_response(200)
            self.end_headers()

        def do_GET(self):
            server.gets += 1
            self.send_response(503 if server.gets == 1 else 200)
            self.end_headers()
            self.wfile.write(server.file.read_bytes())

        def log_message(self, *arguments):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.posts, server.gets = [], 0
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def test_init_writes_deployments_and_leaves_a_foreign_prefect_yaml_alone(feed, monkeypatch):
    monkeypatch.chdir(feed.folder)
    for target in ("load", "temperature"):
        assert main(["init", "load.csv", "--target", target]) == 0
    deployments = read_settings(Path("prefect.yaml"))["deployments"]
    assert [(d["name"], d["parameters"]["study"], "schedules" in d) for d in deployments] == [
        (f"load-{target}-{kind}", f"load-{target}.yaml", kind == "nightly")
        for target in ("load", "temperature")
        for kind in ("nightly", "run", "predict")
    ]
    Path("prefect.yaml").write_text("name: mine\n")
    assert write_project(feed.study, None).name == "load.prefect.yaml"
    assert Path("prefect.yaml").read_text() == "name: mine\n"


@pytest.mark.parametrize(
    ("zone", "cron", "scheduled_in"),
    [("Europe/Berlin", "30 9 * * *", "Europe/Berlin"), ("+10:00", "30 23 * * *", "UTC")],
)
def test_init_schedules_the_issue_time_in_the_datas_zone(tmp_path, monkeypatch, zone, cron, scheduled_in):
    monkeypatch.chdir(tmp_path)
    hours = pd.date_range("2024-01-01", periods=500, freq="h", tz=zone)
    pd.DataFrame({"time": hours, "load": hours.hour + hours.day}).to_parquet("load.parquet")
    assert main(["init", "load.parquet", "--target", "load", "--set", "issue_time='09:30'"]) == 0
    (schedule,) = read_settings(Path("prefect.yaml"))["deployments"][0]["schedules"]
    assert (schedule["cron"], schedule["timezone"]) == (cron, scheduled_in)


@pytest.mark.slow
def test_deployments_run_cache_fire_on_schedule_and_notify(feed, webhook, tmp_path):
    port = free_port()
    api = httpx.Client(base_url=f"http://127.0.0.1:{port}/api", trust_env=False, timeout=60)
    env = {
        "PREFECT_HOME": str(tmp_path / "home"),
        "PREFECT_API_URL": f"http://127.0.0.1:{port}/api",
        "PREFECT_WORKER_QUERY_SECONDS": "1",
        "PREFECT_SERVER_SERVICES_SCHEDULER_LOOP_SECONDS": "3",
        "WEBHOOK_URL": f"http://127.0.0.1:{webhook.server_port}/",
    }
    webhook.file = feed.folder / "load.csv"
    url = f"http://me:hunter2@127.0.0.1:{webhook.server_port}/load.csv?key=hunter2"
    feed.study.write_text(feed.study.read_text().replace("load.csv", url))
    for name in ("prefect.yaml", "prefect.toml"):
        shutil.copy(ROOT / name, feed.folder)
    project, log = write_project(feed.study, None), tmp_path / "serve.log"

    def run(deployment, *arguments, status=0):
        """The states of the run's steps."""
        watch = "deployment", "run", deployment, *arguments, "--watch", "--watch-interval", "1"
        run_id = re.search(r"UUID: (\S+)", feed.command(*watch, module="prefect", status=status, **env))[1]

        def states():
            tasks = api.post("/task_runs/filter", json={"flow_runs": {"id": {"any_": [run_id]}}}).json()
            ended = all(task["state_type"] in ("COMPLETED", "FAILED") for task in tasks)
            return (
                len(tasks) >= 4 and ended and {t["state_name"] for t in tasks if "publish" not in t["name"]}
            )

        return eventually(states)

    with log.open("w") as file:
        serving = feed.start("serve", "--port", str(port), stdout=file, **env)
    try:
        eventually(lambda: "Ready." in log.read_text() or serving.poll() is not None)
        assert serving.poll() is None, log.read_text()
        env["PREFECT_API_AUTH_STRING"] = password = (tmp_path / "home/nightcast/auth").read_text().strip()
        api.auth = tuple(password.split(":"))
        set_up_notifications(feed, env)

        demo = "nightcast-run/demo-run", "-p", 'overrides=["models=[ridge]"]'
        assert "Completed" in run(*demo)
        assert run(*demo) == {"Cached"}
        assert len(pd.read_csv(feed.folder / "artifacts/demo/latest/forecast.csv")) == 13

        assert "Completed" in run("nightcast-retrain/load-nightly")
        assert run("nightcast-retrain/load-nightly") == {"Cached"}
        assert (len(feed.issued()), webhook.gets) == (1, 3)
        feed.command(
            "deployment", "run", "nightcast-predict/load-predict", "--watch", module="prefect", **env
        )
        predicted = pd.read_csv(feed.registry.root / "prediction.csv")
        pd.testing.assert_frame_equal(predicted, pd.read_csv(feed.registry.live / "forecast.csv"))
        keys = {artifact["key"] for artifact in api.post("/artifacts/filter").json()}
        assert keys == {"demo-leaderboard", "load-leaderboard", "load-decision"}

        feed.write(30)
        run("nightcast-retrain/load-nightly", status=1)
        eventually(lambda: len(webhook.posts) >= 2)
        assert webhook.posts[0].startswith("nightcast.promoted for load: v0001 goes live")
        assert webhook.posts[1].startswith("nightcast.failed for load: The data looks truncated")

        feed.write(41)
        before, _, after = project.read_text().rpartition('cron: "0 2 * * *"')
        soon = pd.Timestamp.now("UTC") + pd.Timedelta(seconds=20)
        project.write_text(f'{before}cron: "* {soon.hour},{(soon.hour + 1) % 24} * * *"{after}')
        feed.command("--no-prompt", "deploy", "--all", module="prefect", **env)
        scheduled = {
            "flow_runs": {"tags": {"all_": ["auto-scheduled"]}, "state": {"type": {"any_": ["COMPLETED"]}}}
        }
        eventually(lambda: api.post("/flow_runs/filter", json=scheduled).json())
        assert len(feed.issued()) == 2

        told = [log.read_text(), api.post("/logs/filter").text, api.post("/flow_runs/filter").text]
        assert not any("hunter2" in text or password in text for text in told)
        files = (path for path in (feed.folder / "artifacts").rglob("*") if path.is_file())
        assert not [path for path in files if b"hunter2" in path.read_bytes()]
    finally:
        serving.send_signal(signal.SIGINT)
        status = serving.wait(90)
    assert status == 0 and not feed.processes()


@pytest.mark.slow
def test_serve_keeps_others_out_and_recovers_from_being_killed_during_a_night(feed, webhook, tmp_path):
    port, home, log = free_port(), tmp_path / "home", tmp_path / "serve.log"
    api = httpx.Client(base_url=f"http://127.0.0.1:{port}/api", trust_env=False, timeout=60)
    env = {
        "PREFECT_HOME": str(home),
        "PREFECT_WORKER_QUERY_SECONDS": "1",
        "WEBHOOK_URL": f"http://127.0.0.1:{webhook.server_port}/",
        "http_proxy": f"http://127.0.0.1:{free_port()}",
        "no_proxy": "",
    }
    project, pool = write_project(feed.study, None), "    work_pool: {name: nightcast}\n"
    limit = "    concurrency_limit: {limit: 1, collision_strategy: CANCEL_NEW}\n"
    project.write_text(project.read_text().replace(pool, pool + limit))

    def serve():
        with log.open("w") as file:
            process = feed.start("serve", "--port", str(port), stdout=file, **env)
        eventually(lambda: "prefect deployment ls" in log.read_text() or process.poll() is not None)
        assert process.poll() is None, log.read_text()
        return process

    def start_night():
        deployment = api.get("/deployments/name/nightcast-retrain/load-nightly").json()["id"]
        return api.post(f"/deployments/{deployment}/create_flow_run", json={}).json()["id"]

    def state(run):
        return api.get(f"/flow_runs/{run}").json()["state_type"]

    def is_allowed(origin):
        headers = {"Origin": origin, "Access-Control-Request-Method": "POST"}
        return api.options("/flows/filter", headers=headers).is_success

    serving = serve()
    try:
        assert api.post("/deployments/filter").status_code == 401
        assert is_allowed(f"http://localhost:{port}") and not is_allowed("https://example.com")
        assert (home / "nightcast/auth").stat().st_mode & 0o077 == 0
        password = (home / "nightcast/auth").read_text().strip()
        api.auth = tuple(password.split(":"))

        recipe = log.read_text().split("In another terminal:")[1].split("  prefect deployment ls")[0]
        shell = ["sh", "-c", f'{recipe}"$0" -m prefect deployment ls', sys.executable]
        assert b"load-nightly" in subprocess.check_output(shell, env=feed.environment(**env, COLUMNS="200"))
        client = {"PREFECT_API_URL": str(api.base_url), "PREFECT_API_AUTH_STRING": password, "no_proxy": "*"}
        set_up_notifications(feed, env | client)

        with lock(feed.registry.root / ".lock"):  # keeps the night from finishing
            interrupted = start_night()
            eventually(lambda: state(interrupted) == "RUNNING")
            serving.kill()
            serving.wait()
            assert not feed.processes()

        serving = serve()
        assert state(interrupted) == "CRASHED"
        eventually(lambda: webhook.posts, seconds=60)
        assert webhook.posts[0].startswith("nightcast.failed for load: The run was cut short")
        following = start_night()
        eventually(lambda: state(following) not in ("SCHEDULED", "PENDING", "RUNNING"))
        assert state(following) == "COMPLETED" and len(feed.issued()) == 1
        assert not (home / "prefect.db").exists()
    finally:
        serving.terminate()
        serving.wait(90)
