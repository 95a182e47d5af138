"""Forecasts that a planner would sign, on generated series whose right answer is known."""

import numpy as np
import pandas as pd
import pytest
from dateutil.easter import easter

from nightcast.models import Forecast, LocalModel


def noisy(values, size=0.03, seed=0):
    return np.asarray(values, float) * np.random.default_rng(seed).lognormal(0, size, len(values))


@pytest.fixture(scope="module")
def forecast(inline):
    """Without the pretrained model, which is slow and knows no calendar."""

    def run(times, truth, horizon, data=None, **settings):
        table = pd.DataFrame({"day": times, "sales": noisy(truth)})[:-horizon]
        made = inline(table, data, **{"horizon": horizon, "effort": "low"} | settings)["issue"].table
        return made.assign(truth=np.asarray(truth)[-horizon:]).set_index("time")

    return run


def worst_error(made):
    return (made["forecast"] / made["truth"] - 1).abs().max()


def test_three_years_of_months_carry_on_their_growth_and_season(forecast):
    months = pd.date_range("2019-04", periods=48, freq="MS")
    made = forecast(months, 1000 * 1.01 ** np.arange(48) * (1 + 0.5 * (months.month >= 11)), 12)
    assert worst_error(made) < 0.1
    width = made["hi_80"] - made["lo_80"]
    assert width["2022-12-01"] > 1.25 * width["2023-01-01"]


def test_a_peak_on_the_last_day_of_the_month_lands_on_that_day(forecast):
    days = pd.date_range("2021-06-01", "2023-03-10")
    assert (
        worst_error(forecast(days, 100 * (1 + days.is_month_end) * (1 + 0.2 * (days.day_of_week < 5)), 21))
        < 0.1
    )


def test_a_weekly_peak_moves_with_easter(forecast):
    weeks = pd.date_range("2015-01-04", "2019-05-12", freq="W")
    peaks = weeks.isin([pd.Timestamp(easter(year)) for year in range(2015, 2020)])
    made = forecast(weeks, 500 * (1 + peaks), 10)
    assert made["forecast"].idxmax() == pd.Timestamp("2019-04-21") and worst_error(made) < 0.15


def test_holidays_and_the_users_events_are_learned(forecast):
    days, fairs = (
        pd.date_range("2020-10-01", "2022-12-31"),
        ["2021-03-09", "2021-11-18", "2022-06-02", "2022-12-14"],
    )
    truth = 100 * (1 + days.isin(pd.to_datetime(fairs))) * np.where(days.strftime("%m-%d") == "12-25", 0.2, 1)
    made = forecast(days, truth, 21, holidays="ES", events={"fair": fairs})
    assert (made["forecast"] - made["truth"]).abs().max() < 15


def test_an_input_far_outside_its_history_cannot_blow_up_a_forecast(inline, daily):
    table = daily(307).assign(price=noisy(np.full(307, 10), 0.001))
    table.loc[300:, ["sales", "price"]] = np.nan, 500
    made = inline(table, {"known": "price"}, horizon=7, effort="low")["issue"].table
    assert made["forecast"].between(60, 140).all()


def test_forecasts_and_intervals_keep_within_bounds(inline, daily):
    table = daily().assign(sales=np.minimum(noisy(np.linspace(60, 101, 300)), 100))
    made = inline(table, {"bounds": {"sales": [0, 100]}}, horizon=28, effort="low")["issue"].table
    assert made["hi_95"].max() == 100 and made["forecast"].between(90, 100).all()


def test_a_constant_series_is_forecast_exactly_beside_others(inline, daily):
    table = pd.concat([daily().assign(shop="a"), daily().assign(shop="b", sales=12.5)])
    made = inline(table, {"series": "shop"}, horizon=7, effort="low")["issue"].table
    assert (made.loc[made["series"] == "b", ["forecast", "lo_95", "hi_95"]] == 12.5).all(axis=None)


def test_a_gap_in_the_last_rows_leaves_the_series_with_its_model(inline, daily):
    table = daily().drop(range(285, 297))
    issued = inline(table, horizon=7, models=["ridge"])["issue"]
    assert issued.summary.baseline_series == [] and issued.table["forecast"].std() > 4


class Runaway(LocalModel):
    def forecast(self, windows):
        return Forecast(np.full((len(windows), windows.horizon), 1e6))


def test_an_implausible_member_is_left_out_and_named(inline, daily):
    models = {"runaway": {"kind": Runaway}, "calendar": {}}
    issued = inline(daily(), horizon=7, models=models, ensemble=True, split={"validation": 0})["issue"]
    assert issued.table["forecast"].between(60, 140).all()
    assert "runaway lay far outside the history" in issued.summary.notes[0].text


FREQUENCIES = {
    "MS": (12, (26, 90), 1),
    "W": (52, (110, 220), 4),
    "D": (7, (60, 500), 30),
    "QS": (4, (14, 50), 1),
}


def random_case(seed):
    """Times, the expected values, their noisy version, the season, the horizon and the steps in a month."""
    rng = np.random.default_rng(seed)
    frequency = list(FREQUENCIES)[seed % len(FREQUENCIES)]
    season, lengths, month = FREQUENCIES[frequency]
    length = rng.integers(*lengths)
    horizon = int(rng.integers(2, min(length // 3, 30)))
    steps = np.arange(length + month + horizon)
    waves = sum(
        rng.uniform(0, 0.3) / k * np.sin(2 * np.pi * (k * steps / season + rng.random())) for k in (1, 2)
    )
    expected = 10 ** rng.uniform(1, 5) * (1 + rng.uniform(-0.3, 1) * steps / length) * (1 + waves)
    times = pd.date_range("2005-01-01", periods=len(steps), freq=frequency)
    return times, noisy(expected, rng.uniform(0.01, 0.08), seed), length, season, horizon, month


@pytest.mark.parametrize(
    ("seed", "effort"),
    [
        *((seed, "low") for seed in range(8)),
        *(pytest.param(seed, "medium", marks=pytest.mark.slow) for seed in range(8, 16)),
    ],
)
def test_trouble_at_the_end_or_one_more_month_never_ruins_a_forecast(inline, seed, effort):
    times, clean, length, season, horizon, month = random_case(seed)
    troubles = [(1, 0.0), (1, 0.35), (1, 4.0), (2, np.nan), (1, 1.0)]
    steps_back, factor = troubles[seed % len(troubles)]
    for end in (length, length + month):
        values, actual = clean[:end].copy(), clean[end : end + horizon]
        values[length - steps_back] *= factor
        made = inline(pd.DataFrame({"day": times[:end], "sales": values}), horizon=horizon, effort=effort)[
            "issue"
        ].table
        baselines = clean[end - 1], np.resize(clean[end - season : end], horizon)
        best = min(np.abs(baseline - actual).mean() for baseline in baselines)
        assert np.abs(made["forecast"] - actual).mean() < 1.5 * best + 0.03 * actual.mean()
        assert made.eval("lo_95 < lo_80 < forecast < hi_80 < hi_95").all()
