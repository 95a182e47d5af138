"""Means, quantiles, totals over series and sums over time."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import nightcast
from nightcast.evaluation.totals.reconcile import reconciled_means
from nightcast.models.forecast import LEVELS, Forecast

DATA = {"series": ["region", "shop"], "static": "size"}
QUICK = {"models": ["ridge"], "effort": "low"}


def shops(shared=0.0, days=500, count=12, seed=0):
    """Each shop's noise is its own, or `shared` of it is the same for all."""
    rng, dates = np.random.default_rng(seed), pd.date_range("2023-01-02", periods=days)
    common, parts = rng.normal(0, 1, days), []
    for number in range(count):
        noise = 5 * (shared**0.5 * common + (1 - shared) ** 0.5 * rng.normal(0, 1, days))
        sales = 100 + 10 * number + 15 * (dates.day_of_week >= 5) + noise
        keys = {"region": ["N/E", "South"][number % 2], "shop": f"s{number}", "size": 1 + number % 3}
        parts.append(pd.DataFrame({"day": dates, **keys, "sales": sales.round(2)}))
    return pd.concat(parts, ignore_index=True)


@pytest.fixture(scope="module")
def planned(inline):
    table = shops()
    table = table[~((table["shop"] == "s1") & (table["day"] >= table["day"].max() - pd.Timedelta(days=1)))]
    totals = ["all", "region", ["region", "size"]]
    settings = {"horizon": 49, "totals": totals, "sums": ["horizon", "MS"], "quantiles": [0.9, 0.005, 0.3]}
    return table, inline(table, DATA, **settings, **QUICK)


def published(outputs, name):
    return pd.read_csv(outputs["issue"] / f"{name}.csv", dtype={"series": str})


def test_the_files_have_their_columns_and_quantiles_never_cross(planned):
    numbers = ["forecast", "lo_80", "hi_80", "lo_95", "hi_95", "mean", "q0.5", "q30", "q90"]
    forecast, totals, sums = (published(planned[1], name) for name in ("forecast", "totals", "sums"))
    assert list(forecast) == ["series", "target", "origin", "time", *numbers, "model"]
    assert list(totals) == ["level", "series", "target", "time", *numbers]
    assert list(sums) == ["level", "series", "target", "start", "end", *numbers, "period"]
    for table in (forecast, totals, sums, pd.read_parquet(planned[1]["evaluate"] / "backtest.parquet")):
        assert (np.diff(table[["q0.5", "lo_95", "lo_80", "q30", "forecast", "q90", "hi_95"]]) >= -1e-9).all()
        np.testing.assert_allclose(table["q90"], table["hi_80"])


def test_means_add_up_over_nested_and_crossed_totals(planned):
    table, outputs = planned
    keys = table.drop_duplicates("shop").assign(
        series=lambda rows: rows["region"] + "/" + rows["shop"], all="all"
    )
    forecast = published(outputs, "forecast").merge(keys[["series", "all", "region", "size"]].astype(str))
    totals = published(outputs, "totals").set_index(["level", "series", "time"])["mean"]
    assert set(totals.index.unique("level")) == {"all", "region", "region/size"}
    for level in ("all", "region", "region/size"):
        names = forecast[["region", "size"]].agg("/".join, axis=1) if "/" in level else forecast[level]
        expected = forecast.groupby([names, "time"])["mean"].sum()
        np.testing.assert_allclose(totals[level].sort_index(), expected, rtol=1e-12)
    assert totals["all"].mean() == pytest.approx(table.groupby("shop")["sales"].mean().sum(), rel=0.01)


def test_sums_cover_the_horizon_and_its_whole_months_for_every_series_and_total(planned):
    steps = pd.concat(
        [published(planned[1], "forecast").assign(level="series"), published(planned[1], "totals")]
    )
    sums = published(planned[1], "sums")
    assert set(zip(sums["start"], sums["end"], strict=True)) == {
        ("2024-05-16", "2024-07-03"),
        ("2024-06-01", "2024-06-30"),
    }
    assert len(sums) == 2 * (12 + 1 + 2 + 6)
    for row in sums.itertuples():
        own = steps[(steps["level"] == row.level) & (steps["series"] == row.series)]
        assert row.mean == pytest.approx(
            own.loc[own["time"].between(row.start, row.end), "mean"].sum(), rel=1e-12
        )


def test_every_level_is_scored(planned):
    levels = pd.DataFrame(planned[1]["evaluate"].metrics["levels"]).set_index(["level", "period"])
    assert {"all", "region", "region/size", "series"} == set(levels.index.unique("level"))
    # Twelve independent errors of deviation 5, whose mean absolute size is 0.8 of that.
    assert levels.loc[("all", "step"), "mae"] == pytest.approx(0.8 * 5 * 12**0.5, rel=0.3)


def test_a_total_of_late_series_is_not_scored_as_perfect(inline):
    table = shops(count=30).assign(region=lambda rows: np.where(rows["shop"] == "s0", "late", "others"))
    table = table[(table["region"] == "others") | (table["day"] < table["day"].max())]
    outputs = inline(table, DATA, horizon=7, totals="region", **QUICK)
    rows = pd.read_parquet(outputs["evaluate"] / "details/totals_backtest.parquet").query("series == 'late'")
    assert (rows["mean"] - rows["actual"]).abs().groupby(rows["origin"]).mean().min() > 1


def test_a_totals_parts_add_up_when_one_series_is_ahead(inline):
    table = shops()
    table = table[(table["shop"] == "s0") | (table["day"] < table["day"].max())]
    outputs = inline(table, DATA, horizon=7, totals="all", **QUICK)
    parts = pd.read_parquet(outputs["issue"] / "details/parts.parquet").query("level == 'all'")
    np.testing.assert_allclose(
        parts[["trend", "season", "holidays", "inputs"]].sum(axis=1), published(outputs, "totals")["mean"]
    )


def test_only_whole_horizons_are_scored_and_a_sum_of_means_is_a_mean(inline, daily):
    outputs = inline(daily(500), horizon=40, sums="horizon", metric="rmse", **QUICK)
    sums = pd.read_parquet(outputs["evaluate"] / "details/sums_backtest.parquet")
    assert (sums["end"] - sums["start"]).dt.days.min() >= 35
    np.testing.assert_allclose(sums["forecast"], sums["mean"])


@pytest.mark.parametrize("shared", [0.0, 0.9])
def test_a_totals_interval_allows_for_errors_that_move_together(inline, shared):
    outputs = inline(shops(shared), DATA, horizon=7, totals="all", sums="horizon", **QUICK)
    deviation = 5 * (shared * 12**2 + (1 - shared) * 12) ** 0.5
    total, week = published(outputs, "totals"), published(outputs, "sums").query("level == 'all'")
    assert (total["hi_80"] - total["lo_80"]).mean() == pytest.approx(2.56 * deviation, rel=0.3)
    assert (week["hi_80"] - week["lo_80"]).item() == pytest.approx(2.56 * deviation * 7**0.5, rel=0.5)


@pytest.mark.parametrize("is_walk", [False, True])
def test_a_sums_interval_allows_for_errors_that_last_from_lead_to_lead(inline, daily, is_walk):
    noise, leads = np.random.default_rng(0).normal(0, 1, 900), np.arange(1, 8)
    outputs = inline(
        daily(900).assign(sales=1000 + (noise.cumsum() if is_walk else noise)),
        horizon=7,
        sums="horizon",
        **QUICK,
    )
    week, days = (
        (table["hi_80"] - table["lo_80"]).sum()
        for table in (published(outputs, name) for name in ("sums", "forecast"))
    )
    in_theory = np.linalg.norm(leads) / np.sqrt(leads).sum() if is_walk else 7**-0.5
    assert week / days == pytest.approx(in_theory, rel=0.3)


def test_totals_are_reconciled_where_their_own_forecast_proves_better(inline):
    """A baseline that repeats each shop's noise is far worse than a forecast of the total."""
    outputs = inline(shops(0.9), DATA, horizon=7, totals="all", models=["seasonal_naive"])
    (level,) = outputs["evaluate"].metrics["levels"]
    assert outputs["package"].manifest.totals.strength > 0 and level["mae"] < 0.95 * level["summed_mae"]
    forecast = published(outputs, "forecast")
    np.testing.assert_allclose(published(outputs, "totals")["mean"], forecast.groupby("time")["mean"].sum())
    assert not np.allclose(forecast["mean"], forecast["forecast"])


def test_reconciling_moves_a_total_its_share_of_the_gap_and_the_less_sure_series_most():
    class Unbounded:
        bounded = staticmethod(lambda values: values)

    point = np.array([[10.0], [20.0]])
    quantiles = point[:, :, None] + np.array([1, 3])[:, None, None] * (np.array(LEVELS) - 0.5)
    means = reconciled_means(
        Unbounded, Forecast(point, None, quantiles), sparse.csr_array([[1.0, 1.0]]), np.array([[8.0]]), 1
    )
    np.testing.assert_allclose(means, [[11], [23]])


def test_the_mean_of_slow_sellers_adds_up_to_what_they_sell(inline):
    rng, months = np.random.default_rng(0), pd.date_range("2018-01-01", periods=60, freq="MS")
    rates = rng.uniform(0.05, 0.6, 150)
    table = pd.concat(
        pd.DataFrame({"month": months, "part": f"p{n}", "sales": rng.poisson(rate, 60)})
        for n, rate in enumerate(rates)
    )
    forecast = published(
        inline(table, {"series": "part"}, horizon=6, models=["calendar"], ensemble=True), "forecast"
    )
    assert forecast["forecast"].sum() < 0.6 * 6 * rates.sum()
    assert forecast["mean"].sum() == pytest.approx(6 * rates.sum(), rel=0.15)


def test_days_that_are_always_closed_keep_a_mean_of_zero(inline, daily):
    table = daily(400).assign(sales=lambda rows: rows["sales"] * (rows["day"].dt.day_of_week < 4))
    forecast = published(inline(table, horizon=7, **QUICK), "forecast")
    assert forecast.loc[pd.to_datetime(forecast["time"]).dt.day_of_week >= 4, "mean"].max() < 3


def test_a_total_by_another_column_or_an_unknown_period_is_refused(inline, daily):
    with pytest.raises(nightcast.InputError, match=r'totals: "town" is not in data\.series or data\.static'):
        inline(shops(), DATA, totals="town")
    with pytest.raises(nightcast.InputError, match='sums: "monthly" is not horizon, or a frequency'):
        inline(daily(), sums="monthly")
    notes = inline(daily(), horizon=7, sums="MS", **QUICK)["issue"].summary.notes
    assert "no whole period of MS" in notes[0].text
