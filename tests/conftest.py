import atexit
import os
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

os.environ.update(PREFECT_SERVER_ANALYTICS_ENABLED="false", DO_NOT_TRACK="1", TF_CPP_MIN_LOG_LEVEL="3")
# Before Prefect is imported, so that tests leave the user's own database and profile alone.
os.environ["PREFECT_HOME"] = tempfile.mkdtemp(prefix="nightcast-tests-")
os.environ.pop("PREFECT_API_URL", None)
atexit.register(shutil.rmtree, os.environ["PREFECT_HOME"], ignore_errors=True)


@pytest.fixture(scope="session")
def real_data():
    """Real files that may not be redistributed, kept beside the checkout."""
    folder = Path(os.environ.get("NIGHTCAST_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("the real data sets are absent; set NIGHTCAST_DATA to their folder")
    return folder


@pytest.fixture(scope="session")
def weights():
    """Those of the pretrained model, downloaded if need be."""
    from nightcast.models.chronos.weights import WeightsUnavailable, find_weights

    try:
        return find_weights()
    except WeightsUnavailable as error:
        pytest.skip(str(error))


@pytest.fixture(scope="session")
def daily():
    """Make a daily table: a weekly pattern on a slow walk, with noise."""

    def make(days=300, seed=0, start="2021-01-01", level=100.0):
        rng = np.random.default_rng(seed)
        weekly = 10 * np.sin(2 * np.pi * np.arange(days) / 7)
        values = level + weekly + rng.normal(0, 0.5, days).cumsum() + rng.normal(0, 1, days)
        return pd.DataFrame({"day": pd.date_range(start, periods=days), "sales": values.round(3)})

    return make


@pytest.fixture(scope="session")
def inline(tmp_path_factory):
    """Run a table through a study's steps in this process; gives each step's output by its label."""

    def run(table, data=None, upto=None, **settings):
        from nightcast import InlineRunner, load_study
        from nightcast.flows import classify, run
        from nightcast.store.sources import gather_sources

        steps = InlineRunner(tmp_path_factory.mktemp("steps"))
        table.to_csv(steps.folder / "rows.csv", index=False)
        data = {"path": str(steps.folder / "rows.csv"), "target": "sales"} | (data or {})
        study = load_study({"data": data, **settings})
        sources = gather_sources(study.data, steps.folder)
        if upto == "split":
            return run.make_plan(steps, run.read_panel(steps, sources, study.data), study)
        publication = (classify if study.task == "classify" else run).run(steps, study, sources)
        if publication.forecast:
            publication.forecast.wait()
        if upto == "failures":
            return steps.failures
        assert not steps.failures
        return steps.outputs

    return run


def pytest_sessionstart():
    # Prefect closes existing log handlers as it loads, and TensorFlow's would close pytest's captured stderr.
    import nightcast.runtime.prefect_runner  # noqa: F401
