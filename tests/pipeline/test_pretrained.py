"""The pretrained model in a study: groups, budgets, a missing network and stored weights."""

import json
import os
import shutil
import socket

import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def offline(tmp_path):
    """An environment with no cached weights, and a hub that refuses connections."""
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        kept = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
        hub = f"http://127.0.0.1:{closed.getsockname()[1]}"
        yield kept | {"HF_HOME": str(tmp_path / "empty"), "HF_ENDPOINT": hub, "NO_PROXY": "127.0.0.1"}


@pytest.mark.slow
def test_with_no_network_the_run_goes_on_and_says_so(project, offline):
    record = json.loads(
        project.command("run", project.file, "--set=models=auto", "--json", env=offline).stdout
    )
    assert any('"pretrained" is left out' in note["text"] for note in record["notes"])
    assert len(pd.read_csv(project.latest / "forecast.csv").dropna(subset="forecast")) == 7


@pytest.mark.slow
def test_a_live_model_forecasts_offline_with_every_cache_deleted(project, weights, offline):
    settings = "--set=models=[pretrained]"
    assert project.command("retrain", project.file, settings).returncode == 0
    live = pd.read_csv(project.folder / "artifacts/shop/live/forecast.csv")
    assert (project.folder / "artifacts/shop/registry/versions/v0001/model/members/pretrained").is_dir()
    shutil.rmtree(project.folder / "artifacts/cache")
    done = project.command("predict", project.file, settings, "--out=again.csv", env=offline)
    assert done.returncode == 0, done.stderr
    np.testing.assert_allclose(
        pd.read_csv(project.folder / "again.csv")["forecast"], live["forecast"], rtol=1e-4
    )


@pytest.mark.slow
def test_weights_come_from_a_folder_beside_the_study(project, weights, offline):
    (project.folder / "chronos").mkdir()
    (project.folder / "chronos" / weights.name).symlink_to(weights)
    project.command("run", project.file, "--set=models={pretrained: {weights: chronos}}", env=offline)
    assert "pretrained" in json.loads((project.latest / "metrics.json").read_text())["models"]


@pytest.mark.slow
def test_a_known_input_and_a_second_target_are_both_forecast(inline, daily, weights):
    table = daily(307).assign(promo=np.random.default_rng(1).integers(0, 2, 307))
    table = table.assign(sales=table["sales"] + 50 * table["promo"], visits=1000 * table["sales"])
    truth = table.tail(7).copy()
    table.loc[300:, ["sales", "visits"]] = np.nan
    data = {"target": ["sales", "visits"], "known": "promo"}
    made = inline(table, data, horizon=7, models=["pretrained"], split={"validation": 0})["issue"].table
    by_target = made.pivot(index="time", columns="target", values="forecast")
    np.testing.assert_allclose(by_target, truth[["sales", "visits"]], rtol=0.08)


def test_many_series_get_a_shorter_context_and_fewer_origins(inline, weights):
    def plan(count):
        days = pd.date_range("2020-01-01", periods=400)
        table = pd.DataFrame(
            {"day": np.tile(days, count), "item": np.repeat(np.arange(count), 400), "sales": 1.5}
        )
        return inline(table, {"series": "item"}, upto="split", horizon=7)

    few, many = plan(2), plan(2000)
    assert [each.final.models["pretrained"].settings["lookback"] for each in (few, many)] == [2048, 128]
    assert many.origins["test"].most < 2000
