"""Nothing fitted, filled, selected or calibrated may see the rows it is scored on."""

import numpy as np
import pandas as pd
import pytest

from nightcast.store.files import read_json

FORECASTS = ["model", "series", "time", "forecast", "lo_80", "hi_80", "lo_95", "hi_95"]
DATA = {"series": "shop", "past": ["visits", "sky"], "known": "promo"}
SPLIT = {"test": "2021-10-01"}


@pytest.fixture(scope="module")
def shops(daily):
    rng = np.random.default_rng(0)
    lengths = {"a": 330, "b": 310, "c": 260, "d": 330}
    table = pd.concat(
        [daily(days, days + n).assign(shop=name) for n, (name, days) in enumerate(lengths.items())]
    )
    table = table.reset_index(drop=True).assign(
        promo=rng.integers(0, 2, len(table)), visits=rng.normal(size=len(table))
    )
    table["sky"] = rng.choice(["sun", "rain"], len(table))
    table.loc[table["day"].between("2021-09-29", "2021-10-01") & (table["shop"] == "d"), "sales"] = np.nan
    # A spike before the first origin, and a run of high values that only later rows can explain.
    table.loc[(table["day"] == "2021-09-28") & (table["shop"] == "a"), "sales"] = 900
    table.loc[table["day"].between("2021-10-12", "2021-10-16") & (table["shop"] == "b"), "sales"] *= 4
    return table


def altered_after(table, origin):
    """Other values, a new category, gaps, a series that ends sooner and a series that is new."""
    table, later = table.copy(), table["day"] > origin
    table.loc[later, "sales"] = 40 - table["sales"].sample(frac=1, random_state=0).to_numpy()[later]
    table.loc[later, ["visits", "sky"]] = 9.0, "hail"
    table.loc[later & (table.index % 5 == 0), "sales"] = np.nan
    table = table[~((table["shop"] == "b") & (table["day"] > "2021-10-25"))]
    return pd.concat([table, table[later[table.index] & (table["shop"] == "a")].assign(shop="0 new")])


def at_origin(refs, origin):
    rows = pd.read_parquet(refs["evaluate"] / "backtest.parquet")
    return rows.loc[rows["origin"] == origin, FORECASTS].reset_index(drop=True)


@pytest.mark.parametrize(
    ("models", "origins"),
    [
        (["calendar", "ridge", "trees", "smoothing"], ["2021-09-30", "2021-10-14"]),
        pytest.param("auto", ["2021-09-30", "2021-10-14"], marks=pytest.mark.slow),
    ],
)
def test_rows_after_an_origin_change_neither_its_forecast_nor_its_interval(
    inline, shops, models, origins, request
):
    if models == "auto":
        request.getfixturevalue("weights")
    settings = {"horizon": 7, "split": SPLIT, "models": models, "ensemble": True}
    before = inline(shops, DATA, **settings)
    assert models != "auto" or "train:pretrained" in before
    assert set(before["screen"].suspects.table["series"]) == {"a", "b"}
    for origin in origins:
        after = inline(altered_after(shops, origin), DATA, **settings)
        assert set(at_origin(before, origin)["series"]) == {"a", "b", "d"}
        # Other windows in a batch change the last digit of a sum.
        pd.testing.assert_frame_equal(at_origin(after, origin), at_origin(before, origin), rtol=1e-11, atol=0)
        for label in ("scale:standard", "scale:standard:test", "select:validation"):
            assert after[label].digest == before[label].digest
        assert (after["train:ridge:test"] / "ridge.npz").read_bytes() == (
            before["train:ridge:test"] / "ridge.npz"
        ).read_bytes()
        assert not at_origin(after, "2021-10-21").equals(at_origin(before, "2021-10-21"))


def test_a_networks_weights_depend_on_its_seed_and_not_on_test_rows_or_other_models(inline, daily):
    import keras

    def weights(table, seed=1, **others):
        plain = {"kind": "mlp", "recipe": "plain", "units": [4], "dropout": 0.2, "epochs": 2}
        settings = {"split": {"validation": 0, "test": 30}, "refit": False, "lookback": 7, "seed": seed}
        refs = inline(
            table, models={name: plain | own for name, own in others.items()} | {"net": plain}, **settings
        )
        first = read_json(refs["evaluate"] / "metrics.json")["models"]["net"]["loss"]
        return [
            w.tolist() for w in keras.saving.load_model(refs["train:net"] / "model.keras").get_weights()
        ], first

    changed = daily()
    changed.loc[270:, "sales"] *= 3
    assert weights(daily()) == weights(changed, other={"units": [3]}) != weights(daily(), seed=2)
