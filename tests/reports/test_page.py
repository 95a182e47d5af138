import base64
import re

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import precision_recall_fscore_support

from nightcast.store.files import write_json


def figures(cells):
    return [float(re.sub("[,%]", "", cell)) for cell in cells]


def test_the_leaderboard_has_the_baselines_and_the_errors_of_the_backtest(hourly):
    errors = (
        (hourly.backtest["forecast"] - hourly.backtest["actual"])
        .abs()
        .groupby(hourly.backtest["model"])
        .mean()
    )
    board = hourly.page.table("leaderboard").set_index("Model")
    shown = board.loc[["ridge selected", "naive baseline", "seasonal_naive baseline"], "MAE"]
    assert figures(shown) == pytest.approx(errors[["ridge", "naive", "seasonal_naive"]].tolist(), abs=0.06)
    assert hourly.verdict in hourly.page.text


def test_the_forecast_is_shown_on_the_local_clock(hourly):
    ahead = hourly.page.table("ahead")
    # 1,188 hours after midnight on 21 February, with the clocks put back on 7 April.
    assert ahead["Time"][0] == "2024-04-10 11:00"
    assert figures(ahead["95% high"]) == pytest.approx(hourly.forecast["hi_95"].tolist(), abs=0.5)


def test_only_a_backtest_on_known_inputs_is_called_flattering(hourly, stores):
    assert "used the actual values of heat, which flatters it" in hourly.page.text
    assert "flatters" not in stores.page.text


def test_the_reading_and_the_steps_are_told(hourly):
    page = hourly.page
    assert all(note["text"] in page.text for note in hourly.record["notes"])
    assert page.table("columns").set_index("Name").loc["demand", "Missing"] == "15"
    assert page.table("step-list")["Name"].tolist() == [step["name"] for step in hourly.record["steps"]]


def test_every_plot_is_in_the_page_and_in_the_folder(hourly):
    inside = re.findall(r"data:image/png;base64,([^\"]+)", hourly.report.read_text(encoding="utf-8"))
    files = [path.read_bytes() for path in (hourly.folder / "plots").iterdir()]
    assert sorted(map(base64.b64decode, inside)) == sorted(files)
    assert {"forecast-1", "periods-1", "test-5", "train-2", "leads-2"} <= hourly.page.ids


def test_a_series_with_no_forecast_is_not_counted(stores):
    assert "Forecast of 499 series" in stores.page.text


def test_stale_and_new_series_are_pointed_out(stores):
    why = stores.page.table("series").groupby("Series")["Why"].first()
    assert "closed" not in why and "The data stopped long ago for series closed" in stores.page.text
    assert "not backtested" in why["new"].lower()
    # The other series differ only by chance.
    assert (why != "").sum() <= 12


def test_names_stay_text(stores, classes):
    for run in (stores, classes):
        assert "<script>alert" not in run.report.read_text(encoding="utf-8")
        assert "<script>alert(1)</script>" in run.page.text
        assert r"$x^$ \frac" in run.page.text
        assert "서울 매장" in run.page.text
        assert all(re.fullmatch(r"[a-z]+-\d+\.png", path.name) for path in (run.folder / "plots").iterdir())
    assert "매출 <b>" in stores.page.table("targets")["Target"].tolist()
    assert not list(stores.folder.parents[1].rglob("escape*"))


def test_classes_are_scored_as_scikit_learn_scores_them(classes):
    rows, table = classes.backtest.query("model == 'logistic'"), classes.page.table("by-class")
    precision, recall, f1, count = precision_recall_fscore_support(
        rows["actual"], rows["predicted"], labels=table["Class"].tolist()
    )
    assert figures(table["Precision"]) == pytest.approx(100 * precision, abs=0.06)
    assert figures(table["Recall"]) == pytest.approx(100 * recall, abs=0.06)
    assert figures(table["F1"]) == pytest.approx(f1, abs=6e-4)
    assert figures(table["Rows"]) == count.tolist()
    assert sum(figures(classes.page.table("mistakes")["Rows"])) == (rows["actual"] != rows["predicted"]).sum()


def test_a_night_shows_its_decision_drift_and_record(night):
    page = night.page
    assert "Version v0002 was promoted. It erred 9% less. The data has drifted." in page.text
    assert page.table("track").to_numpy().tolist() == [
        ["v0002", "30", "4.000", "-4.000", "100%", "100%"],
        ["v0001", "10", "10.00", "10.00", "0%", "100%"],
    ]
    assert page.table("history")["Version"].tolist() == ["v0002", "v0001"]


def test_a_first_night_needs_no_backtest_rows_and_no_record(night, tmp_path):
    live = night.copy(tmp_path / "live")
    track = live.folder / "details/track.parquet"
    pd.read_parquet(track).head(0).to_parquet(track)
    for name in ("backtest", "details/fitted", "details/by_lead", "details/by_series"):
        (live.folder / f"{name}.parquet").unlink()
    assert "No issued forecast has met its actual value yet." in live.write().page.text


def test_a_constant_series_in_row_order(published):
    run = published(
        pd.DataFrame({"level": np.full(60, 5.0)}),
        {"target": "level", "time": "row"},
        models=["naive"],
        split={"validation": 0},
    )
    assert figures(run.page.table("ahead")["95% high"]) == [5]
    assert figures(run.page.table("ahead")["Forecast"]) == [5]


def test_a_forecast_by_a_stand_in_is_shown_with_the_stand_ins_error(hourly, tmp_path):
    run = hourly.copy(tmp_path / "run")
    run.record["forecast"]["model"] = "naive"
    write_json(run.folder / "run.json", run.record)
    text = run.write().page.text
    assert "This forecast comes from naive, not ridge" in text
    assert f"backtest of naive{run.metrics['models']['naive']['test']['mae']:.2f}" in text


def test_a_network_shows_its_layers_and_loss_and_a_failure_is_told(classes, tmp_path):
    run = classes.copy(tmp_path / "run")
    layers = [{"name": "Dense", "output": "(3,)", "params": 1500}]
    run.metrics["models"]["logistic"] |= {"layers": layers, "loss": [0.9, 0.5], "holdout_loss": [1.0, 0.7]}
    run.record["steps"][2]["status"] = "failed"
    run.record["notes"].append({"kind": "warning", "text": 'Model "mlp" failed and is left out.'})
    write_json(run.folder / "metrics.json", run.metrics)
    write_json(run.folder / "run.json", run.record)
    page = run.write().page
    assert page.table("layers-1").to_numpy().tolist() == [["Dense", "(3,)", "1,500"]]
    assert "loss-1" in page.ids
    assert 'Model "mlp" failed' in page.text
    assert f"Failed: {run.record['steps'][2]['name']}." in page.text


def test_a_suspect_last_row_is_ringed_and_turns_the_verdict_amber(published, daily, monkeypatch):
    from matplotlib.axes import Axes

    drawn, plot = {}, Axes.plot

    def recording(axes, times, values, **look):
        drawn[look.get("label")] = values
        return plot(axes, times, values, **look)

    monkeypatch.setattr(Axes, "plot", recording)
    rows = daily(600)
    rows.loc[599, "sales"] = 0
    run = published(rows, {"target": "sales"}, horizon=7, models=["ridge"])
    assert drawn["Set aside"].tolist() == [0]
    assert run.metrics["skilful"] and "set aside as suspect" in run.verdict
    assert '<h1 class="doubtful">' in run.report.read_text(encoding="utf-8")
