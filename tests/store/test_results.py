import pickle
import shutil

import pandas as pd
import pytest

from nightcast.store.files import read_json, write_json
from nightcast.store.results import RunResult
from nightcast.store.runs import StudyFolder

STEPS = [{"name": "train:ridge", "status": "ran", "reason": "new data", "seconds": 3.0}]


@pytest.fixture
def folder(tmp_path):
    return StudyFolder(tmp_path / "shop")


def publish(folder, value):
    with folder.publishing(f"receipt {value}") as draft:
        write_json(draft / "run.json", {"created": "today", "steps": STEPS})
        write_json(draft / "metrics.json", {"selected": "ridge"})
        (draft / "report.html").write_text(f"report {value}")
        (draft / "details").mkdir()
        pd.DataFrame({"forecast": [value]}).to_parquet(draft / "details/forecast.parquet")
        pd.DataFrame({"actual": [value]}).to_parquet(draft / "backtest.parquet")
    return RunResult(folder.latest.resolve())


def test_unchanged_reruns_remove_no_run_and_say_that_nothing_ran(folder):
    runs = [publish(folder, value).folder for value in range(5)]
    for _ in range(6):
        folder.record_unchanged_rerun()
        assert folder.is_up_to_date("receipt 4")
    assert sorted((folder.root / "runs").iterdir()) == runs
    record = read_json(folder.latest / "run.json")
    assert [step["status"] for step in record["steps"]] == ["cached"]
    assert record["original_steps"] == STEPS


def test_a_run_with_an_edited_file_is_not_up_to_date(folder):
    publish(folder, 1)
    assert folder.is_up_to_date("receipt 1") and not folder.is_up_to_date("receipt 2")
    write_json(folder.latest / "run.json", {"created": "yesterday", "steps": STEPS})
    assert not folder.is_up_to_date("receipt 1")


def test_an_unchanged_rerun_of_a_copied_folder_restores_the_link(folder, tmp_path):
    publish(folder, 1)
    copy = StudyFolder(shutil.copytree(folder.root, tmp_path / "copy"))
    copy.record_unchanged_rerun()
    assert copy.latest.is_symlink() and copy.is_up_to_date("receipt 1")


def test_a_result_outlives_its_folder(folder):
    first = publish(folder, 10)
    for value in range(5):
        publish(folder, value)
    assert not first.folder.exists() and len(list(first.folder.parent.iterdir())) == 5
    for result in (pickle.loads(pickle.dumps(first)), first):
        assert (result.forecast["forecast"][0], result.backtest["actual"][0]) == (10, 10)
        assert (result.selected, result.report.read_text()) == ("ridge", "report 10")
