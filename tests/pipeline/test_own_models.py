"""Users' own models, from the examples and as Python objects."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import skops.io
from sklearn.linear_model import LinearRegression
from sklearn.preprocessing import FunctionTransformer

import nightcast
from nightcast.models import Forecast, Forecaster, LocalModel, Model
from nightcast.models.predictor import Predictor
from nightcast.schemas.models import ModelSpec

EXAMPLES = Path(__file__).parents[2] / "examples" / "own_models"
OWN = {
    "forest": {"kind": "forest:build", "trees": 8, "search": {"min_samples_leaf": [2, 20]}},
    "convolution": {"kind": "convolution:build", "filters": 4},
    "drift": {"kind": "drift:Drift"},
}


@pytest.mark.slow
def test_the_examples_run_tune_retrain_and_predict_and_editing_one_retrains_only_it(project, daily):
    for path in EXAMPLES.glob("*.py"):
        assert len(path.read_text().splitlines()) < 30
        shutil.copy(path, project.folder)
    overrides = [f"models={json.dumps(OWN)}", "ensemble=true", "effort=low"]
    where = {"overrides": overrides, "artifacts": project.folder / "artifacts"}
    result = project.run(*overrides)
    scores = {name: model["test"]["mase"] for name, model in result.metrics["models"].items()}
    assert max(scores[name] for name in OWN) < 0.5 * scores["naive"]
    assert set(result.metrics["models"]["ensemble"]["weights"]) & {"forest", "convolution"}
    predicted = nightcast.predict(project.file, **where)
    pd.testing.assert_frame_equal(predicted, result.forecast[predicted.columns], rtol=1e-5)

    for name in ("forest", "convolution"):
        source = project.folder / f"{name}.py"
        source.write_text(source.read_text().replace("=0.5", "=0.6").replace(", 5, ", ", 3, "))
        record = project.run(*overrides).record
        assert {step.split(":")[1] for step in project.trained(record)} == {name}
        assert project.ran(record)[f"train:{name}"] == f"code changed: {name}"

    tuned = nightcast.tune(project.file, trials=2, **where)
    assert tuned.models["forest"].kind == "forest:build" and tuned.code_dir == str(project.folder)

    assert nightcast.retrain(project.file, **where).decision.champion == "v0001"
    daily(307).to_csv(project.csv, index=False)
    night = nightcast.retrain(project.file, **where)
    assert "v0002" in (night.decision.champion, night.decision.challenger) and not night.record["failed"]
    np.testing.assert_allclose(
        nightcast.predict(project.file, **where)["forecast"], night.forecast["forecast"], rtol=1e-5
    )
    assert not [
        path for path in project.folder.rglob("artifacts/shop/**/*") if path.suffix in (".pkl", ".joblib")
    ]


def test_an_object_goes_on_the_leaderboard_beside_auto_and_its_settings_are_part_of_its_key(project):
    def run(estimator):
        models = {"auto": None, "mine": estimator}
        return nightcast.run(
            project.file, overrides={"models": models, "effort": "low"}, artifacts=project.folder
        )

    first = run(LinearRegression())
    assert {"ridge", "calendar", "mine", "ensemble"} < set(first.metrics["models"])
    assert first.metrics["models"]["mine"]["test"]["skill"] > 0.5
    assert not project.ran(run(LinearRegression()).record)
    changed = run(LinearRegression(fit_intercept=False)).record
    assert {step.split(":")[1] for step in project.trained(changed) if "final" not in step} == {"mine"}


class Mean(Model):
    shrink: float = 1.0

    def fit(self, training):
        moves = training.actual - training.windows.history[:, -1:]
        return FittedMean(self.shrink * np.nanmean(moves, axis=0))

    def load(self, folder, problem):
        return FittedMean(np.load(folder / "moves.npy"))


class FittedMean(Forecaster):
    def __init__(self, moves):
        self.moves = moves

    def forecast(self, windows):
        return Forecast(windows.history[:, -1:] + self.moves)

    def save(self, folder):
        np.save(folder / "moves.npy", self.moves)


def test_a_class_on_the_contract_learns_in_scaled_units_and_forecasts_in_the_datas(inline, daily):
    line = daily().assign(sales=1000 + 3.0 * np.arange(300))
    forecast = inline(line, horizon=3, models={"mine": Mean(shrink=1.0)})["issue"].table["forecast"]
    np.testing.assert_allclose(forecast, [1900, 1903, 1906], rtol=1e-6)


class Lopsided(LocalModel):
    def forecast(self, windows):
        point = windows.history[:, -7:][:, np.arange(windows.horizon) % 7]
        return Forecast(point, quantiles=point[:, :, None] + np.array([-3, -2, -1, 0, 2, 4, 6]))


def test_a_models_own_quantiles_are_calibrated_toward_its_errors(inline, daily):
    rows = pd.read_parquet(inline(daily(2000), horizon=7, models=[Lopsided])["evaluate"] / "backtest.parquet")
    rows = rows[rows["model"] == "Lopsided"]
    lean = (rows["hi_80"] - rows["forecast"]) / (rows["forecast"] - rows["lo_80"])
    assert lean.between(1.1, 1.9).all()  # its own is 2, and its errors' is 1
    assert 0.72 < rows["actual"].between(rows["lo_80"], rows["hi_80"]).mean() < 0.88


class WrongShape(LocalModel):
    def forecast(self, windows):
        return Forecast(windows.history[:, -1])


def test_a_model_that_breaks_the_contract_fails_alone_and_is_told_how(inline, daily):
    failures = inline(daily(), upto="failures", horizon=7, models={"ridge": None, "mine": WrongShape})
    assert list(failures) == ["mine"] and "point has the shape" in failures["mine"]


@pytest.fixture
def stored_regressor(inline, daily):
    models = {"mine": {"kind": "sklearn.linear_model:LinearRegression"}}
    named = {"mine": ModelSpec(**models["mine"]).rooted(Path(), Path())}
    return inline(daily(), horizon=7, models=models)["train:mine"].folder, named


def test_a_stored_model_imports_no_module_that_the_study_does_not_name(stored_regressor):
    folder, named = stored_regressor
    record = folder / "fit.json"
    record.write_text(record.read_text().replace("sklearn.linear_model:LinearRegression", "this:s"))
    with pytest.raises(nightcast.InputError, match='"this:s", which the study does not name'):
        Predictor.load(folder, named)
    assert "this" not in sys.modules


def test_a_stored_regressor_may_hold_no_foreign_function(stored_regressor):
    folder, named = stored_regressor
    skops.io.dump(FunctionTransformer(subprocess.getoutput), folder / "regressor.skops")
    with pytest.raises(nightcast.InputError, match=r"subprocess\.getoutput"):
        Predictor.load(folder, named)


def test_an_edited_module_is_imported_again_and_two_studies_may_share_a_module_name(inline, daily, tmp_path):
    def forecast_with(folder, value):
        folder.mkdir(exist_ok=True)
        (folder / "level.py").write_text(f"LEVEL = {value}\n")
        (folder / "flat.py").write_text(
            "import numpy as np\nfrom level import LEVEL\nfrom nightcast.models import Forecast, LocalModel\n"
            "class Flat(LocalModel):\n"
            "    def forecast(self, windows): return Forecast(np.full((len(windows), 1), LEVEL))\n"
        )
        steps = inline(daily(), models=["flat:Flat"], code_dir=str(folder), split={"validation": 0})
        return steps["issue"].table["forecast"].item()

    folders = [tmp_path / "one", tmp_path / "one", tmp_path / "other"]
    assert [forecast_with(folder, value) for folder, value in zip(folders, (1, 2, 3), strict=True)] == [
        1,
        2,
        3,
    ]


def test_a_keras_function_with_a_layer_of_its_own_is_stored_and_a_lambda_is_refused(inline, daily, tmp_path):
    (tmp_path / "nets.py").write_text(
        "import keras\n"
        "class Half(keras.Layer):\n    def call(self, x): return x / 2\n"
        "def build(shape, outputs):\n"
        "    return keras.Sequential([keras.layers.Flatten(), Half(), keras.layers.Dense(outputs)])\n"
        "def anonymous(shape, outputs):\n"
        "    return keras.Sequential([keras.layers.Lambda(lambda x: x[:, -1, :1])])\n"
    )
    settings = {"models": ["nets:build", "nets:anonymous"], "code_dir": str(tmp_path), "refit": False}
    failures = inline(daily(), upto="failures", effort="low", **settings)
    assert list(failures) == ["anonymous"] and "named function" in failures["anonymous"]
