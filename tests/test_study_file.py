import re
from pathlib import Path

import pytest

from nightcast import InputError, load_study
from nightcast.models.adapters.keras_function import KerasFunction
from nightcast.models.kinds import KINDS, class_of
from nightcast.schemas.loading import setting_keys
from nightcast.schemas.study import Study

DATA = "data: {path: a.csv, target: y}\n"


def load(tmp_path, text, *overrides):
    (tmp_path / "study.yaml").write_text(text)
    return load_study(tmp_path / "study.yaml", overrides)


def test_words_that_older_yaml_takes_for_booleans_stay_names(tmp_path):
    study = load(
        tmp_path, "data: {path: a.csv, target: No, past: [on, 3]}\nsplit: {test: 2021-01-01}\nrefit: no"
    )
    assert (study.data.target, study.data.past, study.refit) == (("No",), ("on", "3"), False)
    assert (study.name, study.data.path, study.split.test) == (
        "study",
        (str(tmp_path / "a.csv"),),
        "2021-01-01",
    )


def test_an_override_reaches_one_model_of_a_list_or_of_an_anchor(tmp_path):
    for models in ("[lstm, gru]", "{lstm: &both {}, gru: *both}"):
        study = load(tmp_path, f"{DATA}models: {models}", "models.gru.epochs=3")
        assert [(spec.kind, spec.settings.get("epochs")) for spec in study.models.values()] == [
            ("lstm", None),
            ("gru", 3),
        ]


def test_a_data_file_names_its_study_safely():
    assert load_study("in/prices.csv", {"data.target": "Close/Last"}).name == "prices-Close_Last"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("data: {path: a.csv}", "data.target is required"),
        (DATA + "target: y", 'Did you mean "data.target"'),
        (DATA + "horizon: 1\nhorizon: 2", "line 3: not valid YAML"),
        (DATA + "name: Cache", 'not "cache"'),
        (DATA + "models: [lsmt]", 'Did you mean "lstm"?'),
        (DATA + "models: {ridge: {epochs: 3}}", 'unknown setting "models.ridge.epochs"'),
        (DATA + "models: {trees: {num_leafs: 3}}", 'Did you mean "num_leaf"?'),
        (
            DATA + "models: {lstm: {units: 1000000}}",
            "models.lstm.units.0: Input should be less than or equal to 4096",
        ),
        (DATA + "models: {lstm: {units: [4096, 4096, 4096]}}", "100,000,000 weights"),
        (DATA + "models: {mlp: {epochs: 1000000000}}", "less than or equal to 100000"),
        (DATA + "horizon: 1000000000", "from 1 to 10,000 steps"),
        (DATA + "horizon: 99999 years", "from 1 to 10,000 steps"),
        (DATA + "models: {auto: {lookback: 3}}", "takes no settings"),
        (DATA + "models: {mine: {kind: 'nowhere:build'}}", "No module named 'nowhere'"),
        (DATA + "models: {mine: {kind: 'json:JSONDecoder'}}", "is not a scikit-learn regressor"),
        (DATA + "models: {mine: {kind: 'sklearn.svm:SVC'}}", "is not a regressor"),
        (DATA + "models: {mine: {kind: 'sklearn.svm:SVR', kernal: rbf}}", 'Did you mean "kernel"?'),
        (DATA + "models: {naive: {kind: ridge}}", "reserved"),
        (DATA + "models: [logistic]", "task: forecast"),
        (DATA + "split: {test: 1.5}", "fraction below 1"),
        ("- a list", "expected settings"),
        ("#" * 1_000_001, "at most 1,000,000 bytes"),
    ],
    ids=lambda value: value[-30:],
)
def test_a_wrong_study_is_explained(tmp_path, text, message):
    with pytest.raises(InputError, match=re.escape(message)):
        load(tmp_path, text)


def test_the_reference_lists_every_setting_and_no_other():
    docs = Path(__file__).parents[1] / "docs"
    pages = "".join((docs / f"{name}.md").read_text() for name in ("study-file", "your-data", "nightly"))
    paths = {path for path, _ in setting_keys(Study) if not path.endswith(".steps")}
    kinds = [class_of(kind, task) for task in KINDS for kind in KINDS[task]]
    paths |= {path for kind in (*kinds, KerasFunction) for path, _ in setting_keys(kind, "models.NAME.")}
    documented = {
        key
        for cell in re.findall(r"^\| (`.*?) \|", pages, re.MULTILINE)
        for key in re.findall("`(.*?)`", cell)
    }
    documented |= {f"{section}.{key}" for key in documented for section in ("data", "nightly", "models.NAME")}
    assert paths - documented == set()
    own = re.findall(r"^\| `(.*?)`", (docs / "study-file.md").read_text(), re.MULTILINE)
    assert [key for key in own if not {key, f"models.NAME.{key}"} & paths] == []
