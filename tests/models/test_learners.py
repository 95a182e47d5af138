import numpy as np
import pandas as pd
import pytest

from nightcast.models.calendar_inputs import calendar_inputs
from nightcast.models.predictor import Predictor
from nightcast.models.records import FitRecord
from nightcast.models.trees import MOST_COLUMNS
from nightcast.schemas.plan import Problem
from nightcast.store.files import read_json


@pytest.fixture(scope="module")
def weather(daily):
    """Demand rises in both heat and cold, which no linear model can learn."""
    heat = np.random.default_rng(2).normal(size=1500)
    return daily(1500).assign(heat=heat.round(2), sales=lambda rows: rows["sales"] + 15 * np.abs(heat))


@pytest.mark.parametrize("kind", ["trees", "mlp", pytest.param("lstm", marks=pytest.mark.slow)])
def test_trees_and_networks_learn_what_ridge_cannot_and_go_on_from_their_parent(inline, weather, kind):
    refs = inline(weather, {"known": "heat"}, horizon=3, models=["ridge", kind], effort="low")
    models = read_json(refs["evaluate"] / "metrics.json")["models"]
    assert models[kind]["test"]["mae"] < 0.8 * models["ridge"]["test"]["mae"]
    fits = [FitRecord.read(refs[f"train:{kind}{stage}"] / "fit.json") for stage in ("", ":test", ":final")]
    assert [(fit.warm, fit.cutoff) for fit in fits] == [(False, 1083), (True, 1274), (True, 1499)]


def test_trees_find_the_one_input_that_matters_among_many(inline, weather):
    noise = pd.DataFrame(np.random.default_rng(4).normal(size=(1500, 40)).round(2)).add_prefix("noise")
    data = {"known": "heat", "past": list(noise)}
    refs = inline(weather.join(noise), data, horizon=3, models=["ridge", "trees"], effort="low")
    models = read_json(refs["evaluate"] / "metrics.json")["models"]
    assert models["trees"]["test"]["mae"] < 0.8 * models["ridge"]["test"]["mae"]
    splits = Predictor.load(refs["train:trees"].folder, {}).forecaster.boosters[0].feature_importance()
    assert np.count_nonzero(splits) <= MOST_COLUMNS < len(splits)


def test_a_plain_network_takes_every_kind_of_input_and_opens_with_keras_alone(inline, weather):
    import keras

    table = weather[:200].assign(visits=lambda rows: rows["sales"] * 2, sky=["sun", "rain"] * 100)
    plain = {"kind": "cnn", "recipe": "plain", "units": [4], "epochs": 1}
    data = {"target": ["sales", "visits"], "known": "heat", "past": "sky"}
    refs = inline(
        table, data, horizon=3, lookback=8, models={"net": plain}, split={"validation": 0}, refit=False
    )
    network = keras.saving.load_model(refs["package"] / "members/net/model.keras")
    assert (network.input_shape, network.output_shape) == ((None, 8, 5), (None, 6))


def test_calendar_inputs_follow_the_local_clock_and_its_holidays():
    time = pd.Series(
        pd.to_datetime(["2024-07-05 02:00Z", "2024-07-05 16:00Z"]).tz_convert("America/New_York")
    )
    inputs = calendar_inputs(
        time, np.arange(2), Problem(horizon=1, season=24, cycles=("day",), holidays="US")
    )
    np.testing.assert_allclose(inputs[:, 4], [2 * 22 / 24 - 1, 0], atol=1e-6)
    assert inputs[:, 5:].tolist() == [[0, 1, 0], [1, 0, 0]]  # the day after, the holiday, the day before


def test_an_inputs_effect_does_not_grow_with_the_swings_in_the_window(inline, daily):
    rng = np.random.default_rng(3)
    offer = rng.normal(size=800) * np.where(np.arange(800) // 50 % 2, 1.0, 0.1)
    table = daily(800).assign(offer=offer, sales=lambda rows: rows["sales"] + 30 * offer)
    refs = inline(table, {"known": "offer"}, lookback=14, models=["ridge"])
    assert read_json(refs["evaluate"] / "metrics.json")["models"]["ridge"]["test"]["mae"] < 2
