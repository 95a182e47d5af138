"""The entry points on frames, through Prefect and real worker processes."""

import importlib
import shutil
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress

import numpy as np
import pandas as pd
import polars as pl
import psutil
import pytest
from prefect import flow, task
from prefect.client.orchestration import get_client
from prefect.client.schemas.filters import FlowRunFilter
from prefect.runtime import flow_run

import nightcast
from nightcast.flows import deployments
from nightcast.runtime import standby
from nightcast.runtime.connection import connect_to_prefect

SETTINGS = {"target": "units", "series": "store", "horizon": 7, "models": ["ridge"]}
# A model that forecasts the value of an expression.
FLAT = """
import os, pathlib, time
import numpy as np
from nightcast.models import Forecast, LocalModel

class Flat(LocalModel):
    def forecast(self, windows):
        return Forecast(np.full((len(windows), windows.horizon), float({})))
"""


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def flat_class(expression):
    """As a notebook's cell defines it."""
    namespace = {"__name__": "__main__"}
    exec(FLAT.format(expression), namespace)
    return namespace["Flat"]


def forecast_of(model, stores):
    settings = SETTINGS | {"models": {"flat": model}, "split": {"validation": 0}, "workers": 1}
    result = nightcast.run(stores, **settings)
    assert not result.record["failed"]
    (value,) = set(result.forecast["forecast"])
    return value


def ends(process, seconds=30):
    deadline = time.monotonic() + seconds
    with suppress(psutil.NoSuchProcess):
        while process.status() != psutil.STATUS_ZOMBIE:
            if time.monotonic() > deadline:
                return False
            time.sleep(0.05)
    return True


def test_a_frame_gives_its_files_forecast_and_is_not_run_again_while_unchanged(stores):
    stores.to_csv("stores.csv", index=False)
    result = nightcast.run(stores, **SETTINGS)
    pd.testing.assert_frame_equal(result.forecast, nightcast.run("stores.csv", **SETTINGS).forecast)
    assert result.record["study"]["data"]["path"] == list(result.record["data"]) == ["<frame>"]
    shutil.rmtree("artifacts/cache")
    assert nightcast.run(stores.copy(), **SETTINGS).folder == result.folder


def test_frames_go_through_tune_nights_and_predict(stores, make_stores):
    tuned = nightcast.tune(stores, trials=2, **SETTINGS)
    shutil.rmtree("artifacts")
    assert nightcast.retrain(tuned).decision.champion == "v0001"
    assert not nightcast.retrain(tuned).changed
    night = nightcast.retrain(tuned, path=make_stores(121))
    assert night.state.issued == 2 and night.forecast["time"].min() == pd.Timestamp("2024-05-01")
    assert "issued the forecast" in repr(night)
    assert list(night.plot("store 7").axes[0].lines[0].get_ydata()[-9:]) == list(
        make_stores(121)["units"][-9:]
    )

    recent = make_stores(123).groupby("store").tail(3)
    assert nightcast.predict(tuned, recent)["time"].min() == pd.Timestamp("2024-05-03")
    predicted = nightcast.predict(make_stores(121), **SETTINGS)
    np.testing.assert_allclose(predicted["forecast"], night.forecast["forecast"])


def test_calls_share_a_worker_until_it_dies_or_has_long_been_idle(stores, tmp_path, monkeypatch):
    def worker_that_forecasts(value):
        monkeypatch.setenv("LEVEL", str(value))
        model = flat_class(f"pathlib.Path('{value}').write_text(str(os.getpid())) and os.environ['LEVEL']")
        assert forecast_of(model, stores) == value
        return psutil.Process(int((tmp_path / str(value)).read_text()))

    worker = worker_that_forecasts(1)
    assert worker_that_forecasts(2) == worker != psutil.Process()
    worker.kill()
    assert ends(worker)
    monkeypatch.setattr(standby, "IDLE_SECONDS", 2)
    assert ends(worker_that_forecasts(3))


def test_an_edited_module_takes_effect_in_a_worker_that_has_imported_it(stores, tmp_path, monkeypatch):
    (tmp_path / "edited_model.py").write_text(FLAT.format(1))
    monkeypatch.syspath_prepend(tmp_path)
    module = importlib.import_module("edited_model")
    assert forecast_of(module.Flat(), stores) == 1
    (tmp_path / "edited_model.py").write_text(FLAT.format(2.5))
    assert forecast_of(importlib.reload(module).Flat(), stores) == 2.5
    (tmp_path / "edited_model.py").write_text(FLAT.format(3.25))
    assert forecast_of("edited_model:Flat", stores) == 3.25


REGRESSOR = """
import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

def level(table):
    return np.full((len(table), 1), {})

class First(RegressorMixin, BaseEstimator):
    def fit(self, table, moves):
        self.is_fitted_ = True
        return self

    def predict(self, table):
        return table[:, 0]

pipeline = make_pipeline(FunctionTransformer(level), First())
"""


def test_a_regressor_that_a_notebook_defines_and_defines_again_is_stored_and_used(stores):
    def moves(level):
        namespace = {"__name__": "__main__"}
        exec(REGRESSOR.format(level), namespace)
        settings = SETTINGS | {"models": {"mine": namespace["pipeline"]}, "split": {"validation": 0}}
        result = nightcast.run(stores, **settings)
        assert not result.record["failed"]
        np.testing.assert_allclose(
            nightcast.predict(stores, **settings)["forecast"], result.forecast["forecast"]
        )
        return result.forecast["forecast"] - np.repeat(stores.groupby("store")["units"].last().to_numpy(), 7)

    np.testing.assert_allclose(moves(0.0), 0, atol=1e-3)
    assert (moves(0.5) > 1).all()
    assert not hasattr(sys.modules["__main__"], "First")


@pytest.mark.slow
def test_ctrl_c_stops_a_call_at_once_even_beside_polars_and_the_next_works(stores, tmp_path):
    stores = pl.from_pandas(stores)

    def interrupt():
        while not (tmp_path / "started").exists():
            time.sleep(0.05)
        time.sleep(1)  # until the run only waits for the model
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    forecast_of(flat_class(1), stores)
    threading.Thread(target=interrupt, daemon=True).start()
    started = time.monotonic()
    with pytest.raises(KeyboardInterrupt):
        forecast_of(flat_class("pathlib.Path('started').touch() or time.sleep(40)"), stores)
    assert time.monotonic() - started < 35
    assert forecast_of(flat_class(5), stores) == 5


SCRIPT = """
import multiprocessing, psutil, nightcast

def forecast():
    nightcast.run("stores.csv", target="units", series="store", models=["ridge"], refresh=True)

if __name__ == "__main__":
    forecast()
    child = multiprocessing.get_context("spawn").Process(target=forecast)
    child.start()
    child.join()
    assert child.exitcode == 0
    print(*(each.pid for each in psutil.Process().children()))
"""


@pytest.mark.slow
def test_a_script_and_its_child_process_end_and_leave_nothing_running(stores, tmp_path):
    stores.to_csv("stores.csv", index=False)
    (tmp_path / "script.py").write_text(SCRIPT)
    started = subprocess.check_output([sys.executable, "script.py"], timeout=300).split()
    assert len(started) >= 2
    for pid in started:
        with suppress(psutil.NoSuchProcess):
            assert ends(psutil.Process(int(pid)))


def subflows_of(parent):
    """Each one's flow and state."""
    with get_client(sync_client=True) as client:
        below = FlowRunFilter(parent_flow_run_id={"any_": [parent]})
        runs = sorted(client.read_flow_runs(flow_run_filter=below), key=lambda run: run.created)
        return [(client.read_flow(run.flow_id).name, run.state.name) for run in runs]


@pytest.mark.slow
def test_in_a_users_flow_each_call_is_a_subflow_that_returns_its_result(stores):
    @task
    def night():
        return nightcast.retrain(stores, **SETTINGS)

    @flow
    def planning():
        with pytest.raises(nightcast.InputError, match="no column"):
            nightcast.run(stores, target="absent", models=["ridge"])
        result, predicted = nightcast.run(stores, **SETTINGS), nightcast.predict(stores, **SETTINGS)
        return flow_run.id, result, predicted, night.submit().result()

    with connect_to_prefect():
        parent, result, predicted, live = planning()
        assert subflows_of(parent) == [
            ("nightcast-run", "Failed"),
            ("nightcast-run", "Completed"),
            ("nightcast-predict", "Completed"),
            ("nightcast-retrain", "Completed"),
        ]
    np.testing.assert_allclose(predicted["forecast"], result.forecast["forecast"])
    assert len(predicted) == len(live.forecast) == 21


@pytest.mark.slow
def test_a_users_flow_that_is_retried_gets_its_result_again(stores):
    @flow(retries=1)
    def planning():
        result = nightcast.run(stores, **SETTINGS)
        if flow_run.run_count == 1:
            raise ConnectionError
        return len(result.forecast)

    with connect_to_prefect():
        assert planning() == 21


@pytest.mark.slow
def test_a_deployments_flow_stays_a_single_flow(stores):
    stores.to_csv("stores.csv", index=False)
    overrides = ["data.target=units", "data.series=store", "models=[ridge]"]
    with connect_to_prefect():
        state = deployments.run("stores.csv", overrides=overrides, return_state=True)
        assert state.is_completed() and subflows_of(state.state_details.flow_run_id) == []
