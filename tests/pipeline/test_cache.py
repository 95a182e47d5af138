import json
import os
import shutil
from pathlib import Path

import pandas as pd
import pytest

import nightcast
from nightcast.store.cache import Cache

RIDGE = {"train:ridge", "train:ridge:test", "train:ridge:final"}


def test_only_what_changed_runs_again_and_run_json_says_why(project, daily):
    first = project.run()
    assert project.trained(first.record) > RIDGE
    assert project.ran(project.run().record) == {}

    project.csv.write_bytes(project.csv.read_bytes().replace(b"\n", b"\r\n"))
    record = project.run().record
    assert project.ran(record)["ingest"] == "input changed: sources"
    assert not project.trained(record)

    record = project.run("models={ridge: {}, short: {kind: ridge, lookback: 14}}").record
    assert {name.split(":")[1] for name in project.trained(record)} == {"short"}
    record = project.run("models={ridge: {}, short: {kind: ridge, lookback: 21}}").record
    assert project.ran(record)["train:short"] == "setting changed: spec.lookback"

    # Changed back: noticed, and nothing to train.
    back = project.run()
    assert not project.trained(back.record) and set(back.metrics["models"]) == set(first.metrics["models"])

    # A new file under the glob adds test rows: only the fit to all rows is new.
    daily(14, start="2021-10-28").to_csv(project.folder / "sales2.csv", index=False)
    assert project.trained(project.run().record) == {"train:ridge:final"}


def test_an_edit_that_keeps_the_files_size_and_date_is_noticed(project):
    before, stat = project.run("models=[naive]"), project.csv.stat()
    text = project.csv.read_text()
    project.csv.write_text(text[:-2] + str((int(text[-2]) + 1) % 10) + "\n")
    os.utime(project.csv, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert project.csv.stat().st_size == stat.st_size
    assert not project.run("models=[naive]").forecast.equals(before.forecast)


def test_damaged_cache_files_are_rebuilt_and_predict_needs_no_cache(project):
    first = project.run()
    cache = project.folder / "artifacts" / "cache"
    for path in cache.rglob("scaled.parquet"):
        path.write_bytes(b"junk")
    for path in cache.rglob("ridge.npz"):
        path.unlink()
    (project.latest / "metrics.json").write_text("{}")
    again = project.run()
    assert project.ran(again.record)["scale:standard"] == "its cached result was missing or damaged"
    assert project.trained(again.record) == RIDGE
    pd.testing.assert_frame_equal(again.forecast, first.forecast, check_exact=True)

    shutil.rmtree(cache)
    predicted = nightcast.predict(project.file, artifacts=project.folder / "artifacts")
    pd.testing.assert_frame_equal(predicted, first.forecast[predicted.columns], check_exact=True)


@pytest.mark.slow
def test_changing_one_networks_epochs_retrains_it_alone_and_a_diverging_one_fails_alone(project):
    def models(epochs):
        plain = {"kind": "mlp", "recipe": "plain", "units": [4], "epochs": 1}
        wild = plain | {"optimizer": "sgd", "learning_rate": 1e9, "activation": "linear", "epochs": 5}
        return f"models={json.dumps({'wild': wild, 'a': plain, 'b': plain | {'epochs': epochs}})}"

    settings = ("split.validation=0", "refit=false")
    result = project.run(models(1), *settings)
    assert result.selected == "a" and "wild" not in result.metrics["models"]
    assert "loss became" in result.record["failed"]["wild"]
    statuses = {step["name"]: step["status"] for step in project.run(models(2), *settings).record["steps"]}
    assert [statuses[f"train:{name}"] for name in ("wild", "a", "b")] == ["failed", "cached", "ran"]


@pytest.mark.slow
def test_editing_a_template_retrains_nothing_and_editing_training_code_retrains(project):
    copy = project.folder / "source" / "nightcast"
    ignored = shutil.ignore_patterns(".*", "artifacts", "tests", "build", "__pycache__")
    shutil.copytree(Path(nightcast.__file__).parent, copy, ignore=ignored)

    def run_after_editing(name, comment):
        with (copy / name).open("a") as file:
            file.write(comment)
        done = project.command(
            "run", project.file, "--json", env=os.environ | {"PYTHONPATH": str(copy.parent)}
        )
        return json.loads(done.stdout)

    run_after_editing("models/filled_windows.py", "")
    assert set(project.ran(run_after_editing("reports/templates/page.css", "/* edited */"))) == {"publish"}
    assert "/* edited */" in (project.latest / "report.html").read_text()
    assert (
        project.ran(run_after_editing("models/filled_windows.py", "# edited\n"))["train:ridge"]
        == "code changed: models.filled_windows"
    )


def test_tuning_is_never_worse_than_the_start_and_its_trials_are_cached(project):
    def tune():
        tuned = nightcast.tune(project.file, trials=4, artifacts=project.folder / "artifacts")
        return tuned, {path: path.stat().st_mtime_ns for path in project.folder.rglob("cache/**/ridge.npz")}

    tuned, fits = tune()
    assert len(fits) > 2 and tune() == (tuned, fits)
    before, after = (
        nightcast.run(study, artifacts=project.folder / "artifacts") for study in (project.file, tuned)
    )
    assert (
        after.metrics["models"]["ridge"]["validation"]["mase"]
        <= before.metrics["models"]["ridge"]["validation"]["mase"]
    )


def test_refresh_runs_every_step_again_and_removes_nothing_that_another_run_is_reading(project):
    project.run()
    cache = Cache(project.folder / "artifacts" / "cache")
    with cache.in_use():
        being_read = {path: path.stat().st_ino for path in cache.root.glob("steps/*/*/*")}
        steps = project.run(refresh=True).record["steps"]
        assert {path: path.stat().st_ino for path in being_read} == being_read
    assert {step["reason"] for step in steps[:-1]} == {"--refresh was given"}
    cache.prune()
    assert all(len(list(entry.glob("*/"))) == 1 for entry in cache.root.glob("steps/*"))
