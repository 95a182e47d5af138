"""What users stored opens whole in every later release. `record_registry.py` made these registries."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import nightcast
from nightcast.evaluation.bundle import Bundle
from nightcast.nightly.ledger import VALUES
from nightcast.schemas.registry import FORMAT
from nightcast.store.registry import Registry

NETWORKS = {"mlp", "rnn", "lstm", "gru", "cnn", "cnn_rnn"}
KINDS_OF_FORMAT_1 = {"naive", "seasonal_naive", "smoothing", "ridge", "trees", *NETWORKS}


@pytest.mark.slow
@pytest.mark.parametrize("number", range(1, FORMAT + 1))
def test_a_stored_registry_repeats_its_forecasts_from_raw_rows(number, tmp_path, request):
    project = tmp_path / "project"
    shutil.unpack_archive(Path(__file__).with_name(f"format{number}.tar.xz"), project, filter="data")
    registry = Registry(project / "sales")
    specs = Bundle.load(registry.versions / "v0001/model").specs.values()
    assert {spec.kind for spec in specs} >= KINDS_OF_FORMAT_1 | (
        {"calendar", "pretrained"} if number > 1 else set()
    )
    if number > 1:
        request.getfixturevalue("weights")  # which no archive holds
    assert {spec.kind for spec in specs if spec.settings.get("recipe") == "plain"} == NETWORKS

    forecast, expected = (
        nightcast.predict(project / "sales.yaml", artifacts=project),
        pd.read_csv(project / "expected.csv"),
    )
    assert list(forecast["time"].astype(str)) == list(expected["time"])
    np.testing.assert_allclose(forecast[VALUES], expected[VALUES], rtol=1e-4)
    assert (registry.state().history[0].event, len(pd.read_parquet(registry.issued))) == ("promoted", 6)
