import numpy as np
import pandas as pd
import pytest

from nightcast import InputError


@pytest.mark.parametrize(
    ("split", "rows"),
    [
        ({"validation": 20, "test": 30}, (250, 20, 30)),
        ({"validation": 0.1, "test": 0.2}, (210, 30, 60)),
        ({"validation": "2021-08-01", "test": "2021-10-01"}, (212, 61, 27)),
        (
            {"start": "2021-02-01", "end": "2021-06-30", "validation": {"steps": 10}, "test": 10},
            (130, 10, 10),
        ),
        ({"end": "2021-06", "validation": 10, "test": 10}, (161, 10, 10)),
        ({}, (220, 38, 42)),
    ],
)
def test_periods_by_count_fraction_and_date(inline, daily, split, rows):
    plan = inline(daily(), upto="split", split=split, horizon=7)
    assert tuple(plan.rows.values()) == rows
    assert (plan.train.last + 1, plan.validation.last + 1) == (plan.validation.first, plan.test.first)


def hourly(hours=24 * 30):
    return pd.DataFrame(
        {"time": pd.date_range("2024-01-01", periods=hours, freq="h"), "sales": np.arange(hours)}
    )


def test_end_takes_in_its_whole_day(inline):
    assert (
        inline(hourly(), upto="split", split={"end": "2024-01-20"}).times["test"][1] == "2024-01-20 23:00:00"
    )


@pytest.mark.parametrize(("horizon", "steps"), [("36h", 36), ("2 days", 48), ("120min", 2), (5, 5)])
def test_a_horizon_may_be_a_duration(inline, horizon, steps):
    assert inline(hourly(), upto="split", horizon=horizon).final.problem.horizon == steps


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"split": {"test": 2021}}, r"ambiguous.*2021-01-01 or \{steps: 2021\}"),
        ({"split": {"test": "03/04/2021"}}, "year first"),
        ({"split": {"test": "2030-01-01"}}, "test period has 0 steps"),
        ({"split": {"test": 5}, "horizon": 7}, "fewer than the horizon of 7"),
        ({"split": {"test": 299}}, "leaves none to train on"),
        ({"lookback": 280, "models": ["lstm"]}, r"lookback of 280.*Lower lookback"),
        ({"horizon": "36h"}, "not a whole number of steps"),
        ({"horizon": "3m"}, "3mo"),
        ({"horizon": 0}, "from 1 to"),
        ({"holidays": "Narnia"}, "ISO 3166"),
    ],
)
def test_impossible_settings_name_the_cause_and_the_cure(inline, daily, settings, message):
    with pytest.raises(InputError, match=message):
        inline(daily(), upto="split", **settings)


def test_the_season_of_a_table_without_dates_is_found_in_its_values(inline):
    noise = np.random.default_rng(0).normal(size=400)
    rows = {"cyclic": 5 * np.sin(2 * np.pi * np.arange(400) / 12) + noise, "walk": noise.cumsum()}
    seasons = {
        name: inline(pd.DataFrame({"sales": values}), {"time": "row"}, upto="split").final.problem.season
        for name, values in rows.items()
    }
    assert seasons == {"cyclic": 12, "walk": 1}


def test_a_short_series_gets_only_the_models_it_can_support(inline, daily):
    assert list(inline(daily(20), upto="split", effort="low").final.models) == [
        "calendar",
        "naive",
        "seasonal_naive",
    ]
    assert {"calendar", "ridge", "trees"} < set(inline(daily(1000), upto="split", effort="low").final.models)


def test_the_published_forecast_is_planned_from_every_row(inline):
    months = pd.DataFrame({"month": pd.date_range("2021-01", periods=30, freq="MS"), "sales": range(30)})
    plan = inline(months, upto="split", horizon=12, effort="low")
    assert (plan.tested.problem.cycles, plan.final.problem.cycles) == ((), ("year",))
    assert (
        plan.origins["test"].is_rolling and "later steps of the forecast are untested" in plan.notes[-1].text
    )
