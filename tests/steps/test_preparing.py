"""cut, scale and window, each called by itself."""

import numpy as np
import pandas as pd
import pytest
from sklearn.preprocessing import MinMaxScaler, RobustScaler, StandardScaler

from nightcast import InputError
from nightcast.models.scaler import Scaler
from nightcast.schemas.plan import Problem
from nightcast.tasks.cut import cut
from nightcast.tasks.scale import scale
from nightcast.tasks.window import as_arrays, window

NAN = np.nan


def test_a_history_bears_no_trace_of_later_rows(tmp_path, panel_of):
    one = cut(tmp_path / "one", panel_of(a=[1, 2, NAN, 4], b=[NAN, NAN, NAN, 9]), 0, 2)
    other = cut(tmp_path / "other", panel_of(a=[1, 2]), 0, 2)
    assert one.digest == other.digest
    assert pd.read_parquet(one / "history.parquet")["target:y"].tolist() == [1, 2]


@pytest.mark.parametrize(
    ("kind", "reference"), [("minmax", MinMaxScaler), ("standard", StandardScaler), ("robust", RobustScaler)]
)
def test_each_series_is_scaled_as_scikit_learn_would_on_its_history(tmp_path, panel_of, kind, reference):
    values = {"a": [3, 1, NAN, 8, 5], "b": [100, 300, 250], "c": [-4, 0, 2, 6, 7]}
    history = cut(tmp_path / "cut", panel_of(**values | {"a": [*values["a"], 1e9]}), 0, 4)
    scaled = pd.read_parquet(scale(tmp_path / "scaled", history, kind) / "scaled.parquet")
    for name, own in values.items():
        expected = reference().fit_transform(np.array(own, float)[:, None]).ravel()
        np.testing.assert_allclose(scaled.loc[scaled["series"] == name, "target:y"], expected, atol=1e-6)


def test_a_category_that_training_never_saw_is_all_zeros():
    def frame(values):
        return pd.DataFrame({"past:wind": pd.Categorical(values)})

    encoded = Scaler.fit(frame(["N", "S", "N"]), "standard").transform(frame(["S", "E", None]))
    np.testing.assert_array_equal(encoded, [[0, 1], [0, 0], [NAN, NAN]])


def plain_windows(tmp_path, panel, problem, lookback):
    scaled = scale(tmp_path / "scaled", cut(tmp_path / "cut", panel, 0, 99), "none")
    return as_arrays(
        scaled, window(tmp_path / "windows", scaled, problem, lookback, "plain"), lookback, problem
    )


def test_windows_stay_within_their_series(tmp_path, panel_of):
    x, y = plain_windows(
        tmp_path, panel_of(a=[1, 2, 3, 4, 5], b=[6, 7, 8, 9]), Problem(horizon=2, season=1), 2
    )
    assert x[:, :, 0].tolist() == [[1, 2], [2, 3], [6, 7]]
    assert y.tolist() == [[3, 4], [4, 5], [8, 9]]


def test_a_short_gap_is_filled_from_the_past_but_never_a_target_and_a_long_one_is_not_bridged(
    tmp_path, panel_of
):
    panel = panel_of(a=[1, 2, NAN, 4, NAN, NAN, 7, 8, 9])
    x, y = plain_windows(tmp_path, panel, Problem(horizon=1, season=1, max_gap=1), 2)
    assert x[:, :, 0].tolist() == [[2, 2], [7, 8]]
    assert y.tolist() == [[4], [9]]


def test_no_training_window_has_a_target_among_the_holdouts(tmp_path, panel_of):
    scaled = scale(tmp_path / "scaled", cut(tmp_path / "cut", panel_of(a=range(100)), 0, 99), "standard")
    listed = pd.read_parquet(
        window(tmp_path / "w", scaled, Problem(horizon=5, season=1), 3, "auto") / "windows.parquet"
    )
    offsets = listed.groupby("split", observed=True)["offset"]
    assert offsets.max()["train"] + 5 == offsets.min()["holdout"]
    assert offsets.max()["holdout"] == 98


def test_gaps_that_leave_no_window_are_named(tmp_path, panel_of):
    with pytest.raises(InputError, match=r"3 steps in a row.*data\.max_gap"):
        plain_windows(
            tmp_path, panel_of(a=[1, 2, NAN, 4, 5, NAN, 7]), Problem(horizon=1, season=1, max_gap=0), 3
        )
