"""The table of kinds: each model's own code in its key, and its library's own parameters."""

import builtins
import json

import numpy as np
import pytest

from nightcast.models import trees
from nightcast.models.calendar.days import public_holidays
from nightcast.runtime.keys import key_parts
from nightcast.schemas.models import ModelSpec
from nightcast.schemas.plan import Problem
from nightcast.tasks.forecast import forecast
from nightcast.tasks.train import train


@pytest.mark.parametrize("step", [train, forecast])
def test_a_models_key_covers_its_own_libraries_and_no_others(step):
    def libraries(kind):
        parts = key_parts(step, {"spec": ModelSpec(kind=kind), "problem": Problem(horizon=1, season=1)})
        return {name.removeprefix("libraries:") for name in parts} & {"keras", "tensorflow", "lightgbm"}

    assert libraries("ridge") == libraries("naive") == set()
    assert "tensorflow" in libraries("pretrained")
    assert libraries("trees") == {"lightgbm"}
    assert libraries("gru") == {"keras", "tensorflow"}


def test_trees_take_lightgbms_parameters_by_any_of_their_names(inline, daily):
    trees = {"max_leaves": 3, "n_estimators": 4}
    stored = json.loads((inline(daily(), models={"trees": trees})["train:trees"] / "trees.json").read_text())
    assert "[num_leaves: 3]" in stored["boosters"][0] and len(stored["holdout_loss"]) == 4


def test_ridge_takes_a_penalty(inline, daily):
    steps = inline(daily(), models={"ridge": {"alpha": 1e9}}, split={"validation": 0})
    assert steps["issue"].table["forecast"].item() == pytest.approx(daily()["sales"].iloc[-1], rel=1e-5)


def test_networks_take_the_parameters_of_their_layer_and_optimiser(inline, daily):
    import keras

    def fit(**own):
        plain = {"recipe": "plain", "units": 3, "epochs": 1, "optimizer": "sgd", "use_bias": False, **own}
        steps = inline(daily(100), models={"mlp": plain}, lookback=4, split={"validation": 0}, refit=False)
        return keras.saving.load_model(steps["train:mlp"] / "model.keras").get_weights()

    without, with_momentum = fit(), fit(momentum=0.9)
    assert [weights.shape for weights in without] == [(4, 3), (3, 1), (1,)]
    assert not np.allclose(without[0], with_momentum[0])


def test_a_machine_without_openmp_loses_the_trees_alone_and_is_told_the_cure(inline, daily, monkeypatch):
    real_import = builtins.__import__

    def without_openmp(name, *arguments, **options):
        if name == "lightgbm":
            raise OSError("dlopen(lib_lightgbm.dylib): Library not loaded: @rpath/libomp.dylib")
        return real_import(name, *arguments, **options)

    monkeypatch.setattr(builtins, "__import__", without_openmp)
    trees._lightgbm.cache_clear()
    failures = inline(daily(), upto="failures", models=["ridge", "trees"])
    assert list(failures) == ["trees"] and "brew install libomp" in failures["trees"]


@pytest.mark.parametrize("place", ["DE-Augsburg", "de-augsburg"])
def test_a_region_may_have_a_name_for_its_code(place):
    peace_festival = "2024-08-08"
    assert peace_festival in public_holidays(place, range(2024, 2025))
    assert peace_festival not in public_holidays("de-by", range(2024, 2025))
