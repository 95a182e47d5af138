"""The examples against the tutorials' own counts, on the real files, with one epoch each."""

from pathlib import Path

import pytest

import nightcast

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
