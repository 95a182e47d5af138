"""`predict` gives the run's numbers, and leaves its caller's process alone."""

import json
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import nightcast
from nightcast.flows.predict import predict
from nightcast.runtime.session import study_folder


def test_a_few_recent_rows_give_the_runs_numbers_and_unrelated_ones_get_a_note(project):
    result = project.run("models=[smoothing]", "lookback=14")
    study, recent = nightcast.load_study(project.file), project.folder / "recent.txt"

    def predict_from(rows):
        rows.to_csv(recent, index=False)
        return predict(study, study_folder(study, project.folder / "artifacts"), recent)

    for count in (14, 1):
        prediction = predict_from(project.table[-count:])
        pd.testing.assert_frame_equal(prediction.table, result.forecast[prediction.table.columns])
        assert not prediction.notes
    other_shop = predict_from(project.table[-14:].assign(sales=5.0))
    np.testing.assert_allclose(other_shop.table["forecast"], 5)
    assert "do not continue the stored history" in other_shop.notes[0].text


def test_a_classifier_reads_new_rows_as_it_read_its_training_rows(tmp_path):
    rng = np.random.default_rng(0)
    plans = rng.choice(["1", "2", "3+"], 200)
    rows = pd.DataFrame({"plan": plans, "spend": rng.normal(size=200).round(2), "stays": plans == "2"})
    rows.to_csv(tmp_path / "customers.csv", index=False)
    study = {"task": "classify", "models": "logistic"}
    study["data"] = {"path": str(tmp_path / "customers.csv"), "target": "stays"}
    nightcast.run(study, artifacts=tmp_path)
    (tmp_path / "new.csv").write_text("plan,spend\n1,0.5\n2,0.5\n")
    labels = nightcast.predict(study, tmp_path / "new.csv", artifacts=tmp_path)["predicted"]
    assert labels.str.lower().tolist() == ["false", "true"]


CALLER = """
import os, random, numpy as np, nightcast
random.seed(5), np.random.seed(5)
nightcast.predict("shop.yaml")
drawn = random.random(), np.random.random()
random.seed(5), np.random.seed(5)
assert drawn == (random.random(), np.random.random())
import tensorflow as tf
assert tf.config.threading.get_intra_op_parallelism_threads() == 0
assert len(tf.config.list_logical_devices("CPU")) == 1
assert not {"XLA_FLAGS", "KERAS_BACKEND"} & set(os.environ)
"""


@pytest.mark.slow
def test_networks_ignore_keras_json_and_predict_leaves_the_callers_generators_and_threads(project):
    (project.folder / "keras.json").write_text(json.dumps({"backend": "torch"}))
    env = {key: value for key, value in os.environ.items() if key not in ("XLA_FLAGS", "KERAS_BACKEND")}
    env["KERAS_HOME"] = str(project.folder)
    network = "models={mlp: {recipe: plain, epochs: 1, dropout: 0.1}}"
    done = project.command(
        "run", "shop.yaml", "--json", "--set", network, "--set", "split.validation=0", env=env
    )
    assert json.loads(done.stdout)["selected"] == "mlp"
    caller = subprocess.run(
        [sys.executable, "-c", CALLER], cwd=project.folder, env=env, capture_output=True, text=True
    )
    assert (caller.returncode, caller.stderr) == (0, "")
