"""The examples against the tutorials' own counts, on the real files, with one epoch each."""

import re
import shlex
from pathlib import Path

import pytest

import nightcast
from nightcast.flows import run
from nightcast.store.sources import gather_sources

EXAMPLES = Path(__file__).parents[2] / "examples"
STUDIES = {
    "mastercard": ({"lstm": 63_626, "gru": 48_126}, 1259, 195, "5.2765"),
    "google": ({"lstm": 71_051}, 1258, 20, "8.4157"),
    "bitcoin": ({"mlp": 82_049, "rnn": 180_673, "lstm": 707_393, "gru": 532_289}, 1095, 305, "319.64"),
    "beijing": ({"lstm": 16_961}, 35_064, 8760, "0.6893"),
    "iris": ({"mlp": 27}, 105, 45, None),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", STUDIES)
def test_parameters_rows_and_the_naive_error_are_the_published_ones(name, real_data, tmp_path):
    params, train, test, naive = STUDIES[name]
    brief = {f"models.{model}.epochs": 1 for model in params}
    result = nightcast.run(
        EXAMPLES / f"{name}.yaml", overrides=brief, artifacts=tmp_path, data_dir=real_data / "studies"
    )
    models = result.metrics["models"]
    assert {model: models[model]["params"] for model in params} == params
    assert result.record["plan"]["rows"] == {"train": train, "test": test}
    assert result.backtest["model"].value_counts().unique().tolist() == [test]
    if naive:
        assert f"{models['naive']['test']['rmse']:.{len(naive.partition('.')[2])}f}" == naive


@pytest.mark.slow
def test_iris_starts_as_pytorch_would_and_reaches_the_tutorials_accuracy(real_data, tmp_path):
    result = nightcast.run(EXAMPLES / "iris.yaml", artifacts=tmp_path, data_dir=real_data / "studies")
    scores = result.metrics["models"]["mlp"]
    assert (scores["train"]["accuracy"], scores["test"]["accuracy"]) == pytest.approx(
        (0.705, 0.689), abs=1e-3
    )


def things_to_try():
    section = (EXAMPLES.parent / "docs/studies.md").read_text().partition("## What to try next")[2]
    rows = [line for line in section.splitlines() if line.startswith("|")][2:]
    assert all("`--set" in row for row in rows)
    return [shlex.split(command)[1::2] for command in re.findall("`(--set.*?)`", section)]


@pytest.mark.slow
def test_everything_to_try_next_runs_and_changes_a_networks_forecasts(daily, tmp_path):
    prices = daily(160, start="2020-09-01").rename(columns={"day": "Date", "sales": "High"})
    prices.assign(Low=prices["High"] - 1, Volume=prices.index % 7).to_csv(
        tmp_path / "Mastercard_stock_history.csv", index=False
    )
    daily(160, 1, "2020-09-01").set_axis(["Date", "High"], axis=1).to_csv(tmp_path / "visa.csv", index=False)

    def forecasts(*settings):
        small = ["models={lstm: {recipe: plain, units: [4], optimizer: rmsprop, epochs: 1}}", "lookback=8"]
        study = nightcast.load_study(EXAMPLES / "mastercard.yaml", [*small, *settings], tmp_path)
        with nightcast.InlineRunner.temporary() as steps:
            run.run(steps, study, gather_sources(study.data, tmp_path))
            assert not steps.failures
            return tuple(
                model["test"]["rmse"] for model in steps.outputs["evaluate"].metrics["models"].values()
            )

    tried = [forecasts(*settings) for settings in [[], *things_to_try()]]
    assert len(set(tried)) == len(tried) > 8
