import json
import os
import signal
import subprocess
import sys
import time

import pandas as pd
import psutil
import pytest

from nightcast.cli.main import main
from nightcast.store.files import list_digests

HEAVY = {"prefect", "pandas", "tensorflow", "numpy"}


def imported(done):
    return {line.split("|")[-1].strip() for line in done.stderr.splitlines()}


def test_help_and_an_unchanged_run_import_nothing_heavy(project):
    done = project.command("--help", python=["-X", "importtime"])
    assert "retrain" in done.stdout and not HEAVY & imported(done)
    project.run()
    done = project.command("run", project.file, "--json", python=["-X", "importtime"])
    assert "pydantic" in imported(done) and not HEAVY & imported(done)
    assert {step["status"] for step in json.loads(done.stdout)["steps"]} == {"cached"}


def test_bad_input_exits_with_the_cause_and_leaves_the_last_run_alone(project, capsys, monkeypatch):
    monkeypatch.chdir(project.folder)
    assert main(["run", "shop.yaml"]) == 0
    assert "than repeating the last season: its test error" in capsys.readouterr().out
    published = list_digests(project.latest)
    (project.folder / "empty.csv").touch()
    for setting, message in {
        "data.path=gone.csv": "no file matches",
        "data.path=empty.csv": "empty",
        "data.target=sails": '"sales"',
        "lookback=250": "Lower lookback",
        "horizn=3": 'Did you mean "horizon"?',
        "models.ridge.lokback=3": 'Did you mean "models.ridge.lookback"?',
        "name=../elsewhere": "names a folder",
    }.items():
        assert main(["run", "shop.yaml", "--set", setting]) == 2
        error = capsys.readouterr().err
        assert message in error and "train:" not in error
    assert list_digests(project.latest) == published

    project.table[-60:].to_csv("recent.txt", index=False)
    assert main(["predict", "shop.yaml", "--data", "recent.txt", "--out", "next.csv"]) == 0
    pd.testing.assert_frame_equal(pd.read_csv("next.csv"), pd.read_csv(project.latest / "forecast.csv"))
    assert main(["predict", "shop.yaml", "--out", "sales.csv"]) == 2


@pytest.mark.slow
def test_ctrl_c_stops_training_and_leaves_no_process(project):
    endless = "models={net: {kind: mlp, recipe: plain, epochs: 100000}}"
    command = [sys.executable, "-m", "nightcast", "run", "shop.yaml", "--set", endless]
    run = subprocess.Popen(
        command, cwd=project.folder, stderr=subprocess.PIPE, text=True, start_new_session=True
    )
    while not list(project.folder.glob("artifacts/cache/steps/*/*/windows.parquet")) and run.poll() is None:
        time.sleep(0.2)
    time.sleep(3)
    children = psutil.Process(run.pid).children(recursive=True)
    os.killpg(run.pid, signal.SIGINT)
    error = run.communicate(timeout=60)[1]
    assert run.returncode == 130 and "Stopped" in error and "Traceback" not in error
    alive = psutil.wait_procs(children, timeout=15)[1]
    assert children and not [child for child in alive if child.status() != psutil.STATUS_ZOMBIE]
    assert not project.latest.exists()
