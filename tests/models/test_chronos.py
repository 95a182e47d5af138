import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from nightcast.models import worker
from nightcast.models.chronos import network
from nightcast.models.chronos.forecasting import QUANTILES, forecast_quantiles

cases = runpy.run_path(str(Path(__file__).with_name("chronos_cases.py")))
CASES, make_case = cases["CASES"], cases["make_case"]


def error_in_deviations(weights, name, precision):
    case = CASES[name]
    ours = cases["thin"](forecast_quantiles(weights, **case, precision=precision))
    with np.load(cases["RECORDED"]) as recorded:
        assert ours.shape == recorded[name].shape
        return abs(ours - recorded[name]) / np.nanstd(case["context"][case["wanted"]], axis=1)[:, None, None]


@pytest.mark.parametrize("name", CASES)
def test_float32_matches_the_models_own_package(weights, name):
    assert error_in_deviations(weights, name, "float32").max() < 1e-3


@pytest.mark.parametrize("name", [name for name in CASES if name != "long horizon"])
def test_the_default_precision_stays_close_to_the_package(weights, name):
    error = error_in_deviations(weights, name, "auto")
    assert error.mean() < 0.02
    assert error[..., QUANTILES.index(0.5)].max() < 0.05


@pytest.mark.parametrize("precision", ["auto", "float32"])
def test_a_group_gets_the_same_bits_whatever_shares_the_call(weights, precision, monkeypatch):
    groups = np.array([*range(11), 11, 11, 12, 12, 13, 13, 14])
    case = make_case(6, [10] * 4 + [40] * 7 + [70, 20] * 3 + [300], groups, 7, known=[12, 14])
    monkeypatch.setattr(worker, "cores", 2)
    together = forecast_quantiles(weights, **case, precision=precision)
    monkeypatch.setattr(worker, "cores", 1)
    for group in (0, 3, 5, 10, 11, 13):
        alone = {name: values[groups == group] for name, values in case.items()}
        alone["context"] = alone["context"][:, -75:]
        expected = together[groups[case["wanted"]] == group]
        np.testing.assert_array_equal(forecast_quantiles(weights, **alone, precision=precision), expected)


def test_a_group_too_large_for_one_batch_is_still_one_group(weights, monkeypatch):
    monkeypatch.setattr(network, "BATCH_PATCHES", 10)
    assert error_in_deviations(weights, "past and known inputs", "float32").max() < 1e-3


def test_constant_rows_stay_constant_and_empty_rows_are_finite(weights):
    context = np.full((6, 30), [[0.1], [0], [1e-9], [np.nan], [np.nan], [np.nan]])
    context[4, 7] = 3e12
    groups = np.array([0, 1, 2, 3, 2, 2])
    quantiles = forecast_quantiles(weights, context, np.full((6, 4), np.nan), groups, np.full(6, True))
    assert np.isfinite(quantiles).all()
    assert [set(quantiles[row].flat) for row in (0, 1, 2, 4)] == [{0.1}, {0}, {1e-9}, {3e12}]


def test_a_large_level_costs_no_digits(weights):
    case = make_case(7, [60], [0], 6)
    case["context"] /= np.std(case["context"])
    plain = forecast_quantiles(weights, **case, precision="float32")
    raised = forecast_quantiles(weights, **case | {"context": case["context"] + 1e9}, precision="float32")
    np.testing.assert_allclose(raised - 1e9, plain, atol=1e-3)


@pytest.mark.parametrize("rows", [0, 2])
def test_no_wanted_rows_give_no_forecasts(weights, rows):
    inputs = np.ones((rows, 9)), np.ones((rows, 3)), np.arange(rows), np.full(rows, False)
    assert forecast_quantiles(weights, *inputs).shape == (0, 3, 21)


@pytest.mark.slow
@pytest.mark.parametrize(("owns_process", "threads_of_an_op"), [(True, 1), (False, 0)])
def test_thread_settings_change_only_in_a_worker(weights, owns_process, threads_of_an_op):
    program = f"""
import random, sys
import numpy as np
from nightcast.models import worker
from nightcast.models.chronos.weights import find_weights
weights = find_weights()
assert "tensorflow" not in sys.modules
from nightcast.models.chronos.forecasting import forecast_quantiles
import tensorflow as tf
worker.owns_process = {owns_process}
random.seed(1), np.random.seed(1)
forecast_quantiles(weights, np.ones((1, 9)), np.ones((1, 3)), np.zeros(1), np.full(1, True))
assert (random.random(), np.random.rand()) == (random.Random(1).random(), np.random.RandomState(1).rand())
from nightcast.models.networks.stored import training_with
with training_with(0):
    print(tf.config.threading.get_intra_op_parallelism_threads())
"""
    assert int(subprocess.check_output([sys.executable, "-c", program])) == threads_of_an_op
