import numpy as np
import pandas as pd
import pytest
from sklearn import datasets, metrics

from nightcast import InputError
from nightcast.store.files import read_json


@pytest.fixture
def iris():
    data = datasets.load_iris(as_frame=True)
    return data.data.assign(species=data.target_names[data.target])


def classify(inline, table, **settings):
    return inline(table, {"target": "species"}, task="classify", **{"models": ["logistic"]} | settings)


def test_defaults_cope_with_text_and_missing_inputs_and_score_as_scikit_learn_does(inline, iris):
    iris["soil"] = np.random.default_rng(0).choice(["clay", "sand", ""], 150)
    iris.iloc[::9, 0] = np.nan
    refs = classify(inline, iris, models="auto")
    scores, rows = (
        read_json(refs["evaluate"] / "metrics.json"),
        pd.read_parquet(refs["evaluate"] / "backtest.parquet"),
    )
    assert rows[rows["model"] == "majority"]["actual"].value_counts().tolist() == [10, 10, 10]
    for name in ("logistic", "trees", "mlp"):
        own, test = rows[rows["model"] == name], scores["models"][name]["test"]
        assert test["accuracy"] == metrics.accuracy_score(own["actual"], own["predicted"]) > 0.85
        assert test["log_loss"] == pytest.approx(metrics.log_loss(own["actual"], own.filter(like="p_")))
    assert scores["models"]["majority"]["test"]["accuracy"] == pytest.approx(1 / 3)
    assert scores["skilful"]


def test_a_row_number_is_no_input_and_a_column_that_gives_the_label_away_is_named(inline, iris):
    refs = classify(inline, iris.assign(id=range(150), code=iris["species"].str[:3]))
    notes = [note.text for note in refs["split"].partition.notes]
    assert [text.split('"')[1] for text in notes] == ["id", "code"]
    assert "gives the label away" in notes[1]


def test_a_number_is_not_taken_for_classes(inline, daily):
    with pytest.raises(InputError, match="task: forecast"):
        inline(daily(), task="classify")


def test_an_infinite_input_is_refused_with_its_line(inline, iris):
    iris.iloc[4, 0] = np.inf
    with pytest.raises(InputError, match=r"(?s)sepal length.*line 6|line 6.*sepal length"):
        classify(inline, iris)
