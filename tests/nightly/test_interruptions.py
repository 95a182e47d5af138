"""SIGKILL, a full disk and simultaneous runs leave everything whole, old or new."""

import os
import random
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from subprocess import TimeoutExpired

import pandas as pd
import pytest
from prefect.settings import PREFECT_API_AUTH_STRING, PREFECT_API_URL

from nightcast.nightly.versions import check_files
from nightcast.runtime.connection import connect_to_prefect
from nightcast.store.files import read_json
from nightcast.store.locks import lock
from nightcast.store.registry import Registry
from nightcast.store.runs import StudyFolder

pytestmark = pytest.mark.slow


@pytest.fixture
def server():
    """This process's server, so that each command need not start its own."""
    with connect_to_prefect():
        return {setting.name: setting.value() for setting in (PREFECT_API_URL, PREFECT_API_AUTH_STRING)}


def interrupt(feed, *arguments, **options):
    path = os.pathsep.join([str(Path(__file__).parent), *filter(None, [os.environ.get("PYTHONPATH")])])
    return feed.command(*arguments, module="interrupt", PYTHONPATH=path, **options)


def check_whole(root: Path) -> dict[str, str]:
    """The origin of each published forecast."""
    with lock(root / ".lock", wait=False) as held:
        assert held
    registry, origins = Registry(root), {}
    for name in registry.names():
        check_files(registry.versions / name)
    assert all(len(pd.read_parquet(path)) == 24 for path in registry.records())
    for link in (link for link in (root / "latest", registry.live) if link.is_symlink()):
        forecast = pd.read_csv(link / "forecast.csv")
        assert len(forecast) == 24 and "</html>" in (link / "report.html").read_text()
        origins[link.name] = forecast["origin"][0]
    if "latest" in origins:
        assert StudyFolder(root).is_up_to_date(read_json(root / "latest/receipt.json")["digest"])
    state = registry.state()
    assert {state.champion, state.challenger} <= {*registry.names(), None}
    assert read_json(registry.live / "decision.json")["champion"] == state.champion
    assert str(state.layout.calendar.times([state.origin])[0]) == origins["live"]
    return origins


def day(feed, days):
    return str(feed.rows["time"][24 * days - 1])


def trained_again(folder):
    steps = read_json(folder / "run.json")["steps"]
    return [step["name"] for step in steps if step["name"].startswith("train") and step["status"] != "cached"]


@pytest.mark.parametrize(("command", "link"), [("retrain", "live"), ("run", "latest")])
def test_the_folder_is_whole_at_every_write(live_feed, server, tmp_path, command, link):
    if command == "run":
        live_feed.command("run", "load.yaml", **server)
    interrupt(live_feed.write(41), command, "copy", str(tmp_path / "copies"), **server)
    copies = sorted((tmp_path / "copies").iterdir(), key=lambda copy: int(copy.name))
    origins = [check_whole(copy)[link] for copy in [*copies, live_feed.registry.root]]
    assert len(copies) > 20 and origins == sorted(origins)
    assert set(origins) == {day(live_feed, 40), day(live_feed, 41)}
    for copy, origin in zip(copies, origins, strict=False):
        Registry(copy).recover()
        assert len(Registry(copy).records()) == 1 + (command == "retrain" and origin == day(live_feed, 41))


def test_retrain_killed_at_each_commit_finishes_next_time_and_issues_once(live_feed, server):
    feed = live_feed.write(41)
    for pattern, days in (
        ("versions/v0002$", 40),
        (r"nights/\d[^/]*$", 40),
        ("/live$", 40),
        (r"issued/\d", 41),
    ):
        interrupt(feed, "retrain", "kill", pattern, status=-signal.SIGKILL, **server)
        assert not feed.processes()
        assert check_whole(feed.registry.root)["live"] == day(feed, days)
    assert not feed.retrain().changed and not trained_again(feed.registry.live)
    assert list(feed.issued()["origin"].astype(str)) == [day(feed, 40), day(feed, 41)]
    assert not list(feed.registry.root.rglob(".draft-*"))


def test_run_killed_at_each_commit_finishes_next_time(live_feed, server):
    for pattern in (r"runs/\d[^/]*$", "/latest$"):
        interrupt(live_feed, "run", "kill", pattern, status=-signal.SIGKILL, **server)
        assert not live_feed.processes() and "latest" not in check_whole(live_feed.registry.root)
    live_feed.command("run", "load.yaml", **server)
    assert check_whole(live_feed.registry.root)["latest"] == day(live_feed, 40)
    assert not trained_again(live_feed.registry.root / "latest")


@pytest.mark.parametrize("command", ["retrain", "run"])
def test_a_kill_at_a_random_moment_leaves_no_process_even_of_its_own_server(live_feed, command):
    feed, steps = live_feed.write(41), live_feed.folder / "artifacts/cache/steps"
    process, before = feed.start(command, "load.yaml"), set(steps.iterdir())
    while set(steps.iterdir()) == before and process.poll() is None:
        time.sleep(0.05)
    with suppress(TimeoutExpired):
        process.wait(delay := random.uniform(0, 3))
    print(f"killed {delay:.2f} s after its first step began")
    process.kill()
    process.communicate()
    assert not feed.processes()
    check_whole(feed.registry.root)
    feed.retrain()
    assert list(feed.issued()["origin"].astype(str)) == [day(feed, 40), day(feed, 41)]


def test_a_full_disk_changes_nothing_and_says_so(live_feed, server):
    before = live_feed.write(41).live()
    for command, pattern in (("retrain", "state.json"), ("run", "forecast.csv")):
        output = interrupt(live_feed, command, "full", pattern, status=1, **server)
        assert "No space left" in output and "Traceback" not in output
        assert str(live_feed.registry.root) in output and ".draft" not in output
        assert live_feed.live() == before and not list(live_feed.registry.root.rglob(".draft-*"))
        check_whole(live_feed.registry.root)
    assert live_feed.retrain().changed and not trained_again(live_feed.registry.live)


def test_commands_started_together_issue_one_forecast(live_feed, server):
    live_feed.write(41)
    processes = [live_feed.start(name, "load.yaml", **server) for name in ("retrain", "retrain", "prune")]
    outputs = [process.communicate(timeout=300)[0] for process in processes]
    assert [process.returncode for process in processes] == [0, 0, 0], outputs
    assert sum("Nothing new" in output for output in outputs) == 1
    assert check_whole(live_feed.registry.root)["live"] == day(live_feed, 41) and len(live_feed.issued()) == 2


def test_a_real_full_disk_changes_nothing(live_feed, server):
    """The artifacts go on a memory file system with little to spare, and are copied back afterwards."""
    private = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
    (live_feed.folder / "disk").mkdir()
    mount = "mount -t tmpfs -o size=64m tmpfs disk"
    if not shutil.which("unshare") or subprocess.run([*private, mount], cwd=live_feed.folder).returncode:
        pytest.skip("a file system cannot be mounted here")
    script = f"""{mount} && mv artifacts disk/ && ! cat /dev/zero > disk/filler 2>&- && truncate -s -$1 disk/filler
        "$0" -m nightcast retrain load.yaml --artifacts disk/artifacts; status=$?; mv disk/artifacts .; exit $status"""
    before, options = (
        live_feed.write(41).live(),
        {"cwd": live_feed.folder, "capture_output": True, "text": True},
    )
    for spare in ("100K", "900K"):
        done = subprocess.run(
            [*private, script, sys.executable, spare], env=live_feed.environment(**server), **options
        )
        assert done.returncode == 1 and "No space left" in done.stderr and "Traceback" not in done.stderr, (
            done.stderr
        )
        assert live_feed.live() == before
        check_whole(live_feed.registry.root)
    assert live_feed.retrain().changed and len(live_feed.issued()) == 2
