"""package and issue."""

import numpy as np
import pandas as pd
import pytest

from nightcast.schemas.plan import IssueSettings
from nightcast.schemas.study import SplitSpec
from nightcast.tasks.issue import issue


def issued(refs):
    return pd.read_csv(refs["issue"] / "forecast.csv", parse_dates=["origin", "time"]), refs["issue"].summary


def test_a_late_series_is_forecast_with_the_rest_a_stopped_one_is_not_and_a_new_one_gets_a_baseline(
    inline, daily
):
    parts = [
        daily().assign(shop="big"),
        daily(280, 1).assign(shop="shut"),
        daily(297, 2, level=20).assign(shop="=late"),
    ]
    parts.append(pd.DataFrame({"day": parts[0]["day"][-2:], "sales": [3.0, 4.0], "shop": "new"}))
    table, facts = issued(inline(pd.concat(parts), {"series": "shop"}, horizon=3, models=["ridge"]))
    firsts = table.groupby("series")["time"].min().dt.strftime("%F").to_dict()
    assert firsts == {"'=late": "2021-10-28", "big": "2021-10-28", "new": "2021-10-28"}
    assert facts.baseline_series == ["new"]
    assert table.loc[table["series"] == "new", "forecast"].tolist() == [4, 4, 4]


def test_a_series_that_never_went_negative_gets_no_negative_bound(inline, daily):
    table = daily().assign(sales=np.random.default_rng(0).poisson(0.4, 300))
    assert issued(inline(table, horizon=7, models=["ridge"]))[0]["lo_95"].min() == 0
    table.loc[3, "sales"] = -1
    assert issued(inline(table, horizon=7, models=["ridge"]))[0]["lo_95"].min() < 0


@pytest.fixture
def promoted(daily):
    table = daily(403).assign(promo=np.random.default_rng(1).integers(0, 2, 403))
    table["sales"] += 50 * table["promo"]
    return table


def test_known_inputs_in_the_last_rows_drive_the_forecast(inline, promoted):
    truth = promoted["sales"][-3:].to_numpy().copy()
    promoted.loc[400:, "sales"] = np.nan
    table, facts = issued(inline(promoted, {"known": "promo"}, horizon=3, models=["ridge"]))
    np.testing.assert_allclose(table["forecast"], truth, atol=10)
    assert (facts.model, facts.notes) == ("ridge", [])


def test_without_future_inputs_a_model_that_needs_none_forecasts_and_says_so(inline, promoted):
    promoted.loc[402:, "sales"] = np.nan
    table, facts = issued(inline(promoted, {"known": "promo"}, horizon=3, models=["ridge", "smoothing"]))
    assert facts.model != "ridge" and table["forecast"].notna().all()
    assert '"promo" are missing from 2022-02-08 to 2022-02-09' in facts.notes[0].text


def test_recent_rows_are_enough_to_give_the_same_forecast(inline, daily, tmp_path):
    refs = inline(daily(500), horizon=7, lookback=35, models=["ridge"])
    recent = issue(
        tmp_path,
        refs["package"],
        refs["validate"],
        refs["validate"].layout,
        refs["screen"],
        IssueSettings(split=SplitSpec(start="2022-03-11")),
    )
    pd.testing.assert_frame_equal(
        pd.read_csv(recent / "forecast.csv"), pd.read_csv(refs["issue"] / "forecast.csv")
    )


def test_several_targets_keep_their_own_units(inline, daily):
    table = daily().assign(visits=lambda rows: 1000 * rows["sales"])
    forecasts = issued(inline(table, {"target": ["visits", "sales"]}, horizon=2, models=["ridge"]))[0]
    by_target = forecasts.pivot(index="time", columns="target", values="forecast")
    np.testing.assert_allclose(by_target["visits"], 1000 * by_target["sales"], rtol=1e-4)


def test_a_series_that_stops_early_and_many_zeros_are_both_told_of(inline, daily):
    sold_out = daily(seed=2).assign(
        item="sold out", sales=lambda rows: rows["sales"].where(rows.index < 20, 0)
    )
    table = pd.concat([daily().assign(item="usual"), daily(280, 1).assign(item="late"), sold_out])
    refs = inline(table, {"series": "item"}, horizon=7, models=["ridge"])
    assert "The data stopped long ago for series late" in (refs["issue"] / "issued.json").read_text()
    assert "add up `mean`" in (refs["split"] / "plan.json").read_text()
