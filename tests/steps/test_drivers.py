"""Drivers, the parts of a forecast, and what-ifs."""

import numpy as np
import pandas as pd
import pytest

from nightcast.evaluation.parts import PARTS

INPUTS = ["noise", "promo", "walk", "price", "flag"]
DAYS, HORIZON = 730, 14


def stores(count=5, seed=0):
    """A promotion adds 30, and a unit of price takes 8. The other inputs do nothing."""
    rng, days, parts = np.random.default_rng(seed), pd.date_range("2022-01-03", periods=DAYS + HORIZON), []
    for number in range(count):
        draws = rng.normal(0, 1, (4, len(days)))
        inputs = {"noise": draws[0], "walk": draws[1].cumsum(), "price": 10 + draws[2]}
        inputs |= {name: (rng.random(len(days)) < 0.2).astype(int) for name in ("promo", "flag")}
        sales = 280 + 40 * number + 20 * (days.day_of_week == 5) + 30 * inputs["promo"] - 8 * inputs["price"]
        sales += 4 * draws[3] + 60 * ((days.month == 1) & (days.day == 8))
        parts.append(pd.DataFrame({"day": days, "store": f"s{number}", **inputs, "sales": sales}))
    table = pd.concat(parts, ignore_index=True)
    return table.assign(sales=table["sales"].where(table["day"] < days[DAYS]))


def plan(inline, tmp_path, table, promo, **settings):
    ahead = table[table["sales"].isna()]
    ahead.assign(promo=promo).drop(columns="sales").to_csv(tmp_path / "plan.csv", index=False)
    data = {"series": "store", "known": INPUTS, "future": str(tmp_path / "plan.csv")}
    return inline(
        table,
        data,
        horizon=HORIZON,
        events={"sale": [f"{year}-01-08" for year in (2022, 2023, 2024)]},
        **settings,
    )


@pytest.mark.parametrize("settings", [{"models": ["calendar"]}, pytest.param({}, marks=pytest.mark.slow)])
def test_drivers_rank_the_real_inputs_first_and_a_what_if_recovers_the_effect(inline, tmp_path, settings):
    without, with_promo = (plan(inline, tmp_path, stores(), promo, **settings) for promo in (0, 1))
    drivers = pd.read_csv(without["evaluate"] / "drivers.csv")
    assert set(drivers["input"][:2]) == {"promo", "price"}
    assert drivers["importance"][:2].min() > 0.3 and drivers["importance"][2:].abs().max() < 0.05
    rise = with_promo["issue"].table["mean"] - without["issue"].table["mean"]
    assert rise.mean() == pytest.approx(30, rel=0.2)

    parts = with_promo["issue"].details("parts")
    np.testing.assert_allclose(parts[PARTS].sum(axis=1), with_promo["issue"].table["mean"])
    by_day = parts.groupby("time")[PARTS].mean()
    assert by_day["holidays"]["2024-01-08"] == pytest.approx(60, rel=0.25)
    assert by_day["season"]["2024-01-13"] == pytest.approx(20 * 6 / 7, rel=0.3)
    assert (parts["inputs"] - without["issue"].details("parts")["inputs"]).mean() == pytest.approx(
        30, rel=0.2
    )


def test_a_selected_model_that_ignores_inputs_says_so_and_shows_one_that_uses_them(inline, tmp_path):
    settings = {"models": ["smoothing", "calendar"], "split": {"validation": 0}}
    without, with_promo = (plan(inline, tmp_path, stores(2), promo, **settings)["issue"] for promo in (0, 1))
    assert without.table.equals(with_promo.table)
    assert "The best model that uses them is calendar" in with_promo.summary.notes[0].text
    low, high = (pd.read_csv(each / "with_inputs.csv")["mean"] for each in (without, with_promo))
    assert (high - low).mean() == pytest.approx(30, rel=0.2)
