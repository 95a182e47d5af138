"""pick_origins, train, forecast, select and evaluate."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as reference

from nightcast.evaluation.members import MemberForecast
from nightcast.evaluation.origins import Origins
from nightcast.schemas.models import ModelSpec
from nightcast.schemas.plan import OriginRule, Period, Problem
from nightcast.store.files import read_json
from nightcast.tasks.cut import cut
from nightcast.tasks.forecast import forecast
from nightcast.tasks.origins import pick_origins
from nightcast.tasks.train import train


def test_baselines_on_a_worked_example(tmp_path, panel_of):
    problem = Problem(horizon=3, season=2)
    history = cut(tmp_path / "cut", panel_of(a=[1, 5, 2, np.nan, 4, 8, 6, 9], b=[1, 2, 3, 4, 5, 6]), 0, 9)
    ref = pick_origins(
        tmp_path / "origins",
        history,
        OriginRule(period=Period(first=4, last=7), stride=1),
        "test",
        problem,
        4,
    )
    origins = Origins.load(ref.folder)
    assert origins.windows["series"].tolist() == ["a", "a"]  # b holds no whole horizon
    assert origins.actual.tolist() == [[4, 8, 6], [8, 6, 9]]
    assert origins["unit"].ravel().tolist() == [1, 1.5]
    expected = {"naive": [[2, 2, 2], [4, 4, 4]], "seasonal_naive": [[2, 5, 2], [5, 4, 5]]}
    for kind, values in expected.items():
        spec = ModelSpec(kind=kind, lookback=1 if kind == "naive" else 8)
        made = forecast(
            tmp_path / f"by {kind}", spec, train(tmp_path / kind, spec, problem), history, {"test": ref}
        )
        assert MemberForecast.load(made.path("test")).forecast.point.tolist() == values


@pytest.fixture(scope="module")
def scored(inline, daily):
    table = daily(900)
    table.loc[[850, 851], "sales"] = np.nan
    refs = inline(table, horizon=7, models=["ridge", "smoothing"], ensemble=True, split={"test": 280})
    backtest = pd.read_parquet(refs["evaluate"] / "backtest.parquet")
    return table, read_json(refs["evaluate"] / "metrics.json"), backtest


def test_scores_agree_with_scikit_learn_and_skip_what_was_not_observed(scored):
    table, metrics, backtest = scored
    rows = backtest[backtest["model"] == "ridge"]
    np.testing.assert_array_equal(rows["actual"], table["sales"][-280:])
    rows, test = rows.dropna(subset="actual"), metrics["models"]["ridge"]["test"]
    pair = rows["actual"], rows["forecast"]
    units = table.set_index("day")["sales"].diff(7).abs().expanding().mean()[rows["origin"]].to_numpy()
    expected = {
        "count": 278,
        "rmse": reference.root_mean_squared_error(*pair),
        "mae": reference.mean_absolute_error(*pair),
        "mape": 100 * reference.mean_absolute_percentage_error(*pair),
        "r2": reference.r2_score(*pair),
        "mase": ((pair[0] - pair[1]).abs() / units).mean(),
        "bias": (pair[1] - pair[0]).mean(),
        "coverage_80": pair[0].between(rows["lo_80"], rows["hi_80"]).mean(),
    }
    assert {name: test[name] for name in expected} == pytest.approx(expected)


def test_a_clear_pattern_is_learned_claimed_and_covered(scored):
    _, metrics, _ = scored
    test = {name: model["test"] for name, model in metrics["models"].items()}
    chosen = test[metrics["selected"]]
    assert chosen["mase"] < 0.9 * test["seasonal_naive"]["mase"]
    assert metrics["skilful"] and "beats repeating the last season" in metrics["verdict"]
    assert 0.7 < chosen["coverage_80"] < 0.9 and 0.89 < chosen["coverage_95"] <= 1
    assert sum(metrics["models"]["ensemble"]["weights"].values()) == pytest.approx(1)


def test_on_a_random_walk_no_skill_is_claimed(inline, daily):
    table = daily(600).assign(sales=np.random.default_rng(0).normal(size=600).cumsum())
    metrics = read_json(
        inline(table, models=["ridge", "smoothing"], ensemble=True)["evaluate"] / "metrics.json"
    )
    assert (metrics["baseline"], metrics["skilful"]) == ("naive", False)


def test_without_validation_the_first_model_is_selected_and_still_has_intervals(inline, daily):
    refs = inline(daily(), models=["naive", "ridge"], split={"validation": 0})
    assert read_json(refs["evaluate"] / "metrics.json")["selected"] == "naive"
    assert refs["issue"].table.eval("lo_95 < lo_80 < forecast < hi_80 < hi_95").all()


def test_a_baseline_that_made_no_error_is_not_compared_in_percent(inline, daily):
    table = daily()
    table.loc[250:, "sales"] = 100.0
    metrics = inline(table, models=["ridge"], split={"validation": 0, "test": 30})["evaluate"].metrics
    assert (
        metrics["verdict"] == "Repeating the last value made no error in the test, and the ridge model did."
    )
