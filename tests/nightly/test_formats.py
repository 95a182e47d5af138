"""What users stored opens whole in every later release. `record_registry.py` made these registries."""

import shutil
from pathlib import Path
from typing import get_args

import numpy as np
import pandas as pd
import pytest

import nightcast
from nightcast.schemas.models import NETWORKS, Kind
from nightcast.schemas.registry import FORMAT
from nightcast.store.registry import Registry
from nightcast.tasks.nightly.ledger import VALUES
from nightcast.tasks.nightly.versions import member_fits


@pytest.mark.slow
@pytest.mark.parametrize("number", range(1, FORMAT + 1))
def test_a_stored_registry_repeats_its_forecasts_from_raw_rows(number, tmp_path):
    project = tmp_path / "project"
    shutil.unpack_archive(Path(__file__).with_name(f"format{number}.tar.xz"), project, filter="data")
    registry = Registry(project / "sales")
    specs = [fit.spec for fit in member_fits(registry.versions / "v0001/model").values()]
    assert {spec.kind for spec in specs} == set(get_args(Kind)) - {"majority", "logistic"}
    assert {spec.kind for spec in specs if spec.recipe == "plain"} == set(NETWORKS)

    forecast, expected = (
        nightcast.predict(project / "sales.yaml", artifacts=project),
        pd.read_csv(project / "expected.csv"),
    )
    assert list(forecast["time"].astype(str)) == list(expected["time"])
    np.testing.assert_allclose(forecast[VALUES], expected[VALUES], rtol=1e-4)
    assert (registry.state().history[0].event, len(pd.read_parquet(registry.issued))) == ("promoted", 6)
