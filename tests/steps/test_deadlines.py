"""Horizons such as `tomorrow`, and issue times."""

from datetime import datetime

import numpy as np
import pandas as pd
import pytest

import nightcast
from nightcast.evaluation.deadlines import Schedule
from nightcast.schemas.calendar import DAY, Calendar
from nightcast.schemas.deadline import Deadline

ZONE, QUICK = "Europe/Berlin", {"models": ["ridge"], "effort": "low"}


def hourly(until, first="2024-02-01"):
    times = pd.date_range(first, until, freq="h", tz=ZONE)
    noise = np.random.default_rng(0).normal(0, 1, len(times))
    return pd.DataFrame({"time": times, "sales": 100 + 20 * np.sin(times.hour * np.pi / 12) + noise})


def hours_of(day):
    return list(pd.date_range(day, f"{day} 23:00", freq="h", tz=ZONE))


@pytest.mark.parametrize(
    ("first", "until", "as_of", "day", "hours"),
    [
        ("2024-02-01", "2024-03-30 14:00", "2024-03-30 18:00", "2024-03-31", 23),
        ("2024-09-01", "2024-10-25 23:00", "2024-10-26 06:00", "2024-10-27", 25),
        ("2024-02-01", "2024-03-20 23:00", "2024-03-10T23:30+00:00", "2024-03-12", 24),
    ],
)
def test_tomorrow_is_exactly_that_local_day_wherever_the_data_ends(inline, first, until, as_of, day, hours):
    table = inline(hourly(until, first), {"timezone": ZONE}, horizon="tomorrow", as_of=as_of, **QUICK)[
        "issue"
    ].table
    assert list(table["time"]) == hours_of(day) and len(table) == hours
    np.testing.assert_allclose(
        table["forecast"], 100 + 20 * np.sin(table["time"].dt.hour * np.pi / 12), atol=6
    )


def test_the_backtest_replays_the_issue_time_and_delay_and_scores_only_the_delivered_steps(inline):
    settings = {"horizon": "tomorrow", "issue_time": "06:00", "as_of": "2024-04-05"}
    outputs = inline(hourly("2024-04-05 02:00"), {"timezone": ZONE}, **settings, **QUICK)
    backtest = pd.read_parquet(outputs["evaluate"] / "backtest.parquet").query("model == 'ridge'")
    # Three hours of data are missing at 06:00, as they are today.
    last_known = {(origin + pd.Timedelta("4h")).strftime("%H:%M") for origin in backtest["origin"]}
    assert last_known == {"06:00"}
    for origin, rows in backtest.groupby("origin"):
        assert set(rows["time"]) <= set(hours_of(str(origin.date() + pd.Timedelta(days=1))))
    assert backtest["origin"].nunique() >= 5
    scores = outputs["evaluate"].metrics["models"]["ridge"]["test"]
    assert scores["count"] == len(backtest)
    assert scores["mae"] == pytest.approx((backtest["forecast"] - backtest["actual"]).abs().mean())


def test_future_inputs_are_needed_only_to_the_end_of_the_period(inline):
    table = hourly("2024-03-21 23:00").assign(
        heat=lambda rows: np.random.default_rng(1).normal(0, 1, len(rows))
    )
    table["sales"] += 9 * table["heat"]
    issued = inline(
        table, {"timezone": ZONE, "known": "heat"}, horizon="tomorrow", as_of="2024-03-20 18:00", **QUICK
    )["issue"]
    assert issued.summary.missing_known is None and set(issued.table["model"]) <= {"ridge"}


@pytest.mark.parametrize(
    ("horizon", "first", "last"),
    [
        ("next week", "2021-11-01", "2021-11-07"),
        ("next 3 days", "2021-10-30", "2021-11-01"),
        ("next month", "2021-11-01", "2021-11-30"),
    ],
)
def test_weeks_days_and_months_are_whole_periods_after_the_issue_time(inline, daily, horizon, first, last):
    table = inline(daily(), horizon=horizon, as_of="2021-10-29 06:00", **QUICK)["issue"].table
    assert list(table["time"]) == list(pd.date_range(first, last))


def test_as_of_hides_the_rows_that_were_not_yet_over(inline, daily):
    replayed = inline(daily(), horizon=7, as_of="2021-09-01 06:00", **QUICK)["issue"].table
    pd.testing.assert_frame_equal(replayed, inline(daily()[:243], horizon=7, **QUICK)["issue"].table)
    assert replayed["time"][0] == pd.Timestamp("2021-09-01")


def test_without_as_of_the_clock_decides_and_old_data_is_refused(inline, daily):
    today = pd.Timestamp.now("UTC").tz_localize(None).normalize()
    fresh = daily(start=today - pd.Timedelta(days=301))
    (time,) = inline(fresh, {"timezone": "UTC"}, horizon="tomorrow", **QUICK)["issue"].table["time"]
    assert time in (today + pd.Timedelta(days=1), pd.Timestamp.now("UTC").tz_localize(None).ceil("D"))
    with pytest.raises(nightcast.InputError, match=r"ends at 2021-10-27, too long before.*--as-of"):
        inline(daily(), horizon="tomorrow", **QUICK)


@pytest.mark.parametrize(
    ("first", "evening"), [("2024-03-01", "2024-03-30 22:00"), ("2024-10-01", "2024-10-26 22:00")]
)
def test_hours_are_counted_as_they_pass_when_the_clocks_change(inline, first, evening):
    outputs = inline(
        hourly(evening, first), {"timezone": ZONE}, horizon="next 12 hours", as_of=evening, **QUICK
    )
    assert list(outputs["issue"].table["time"]) == list(
        pd.date_range(evening, periods=13, freq="h", tz=ZONE)[1:]
    )


def test_a_run_with_rows_from_after_the_issue_time_reaches_as_far_as_a_punctual_one():
    calendar = Calendar(unit="day", origin=19723 * DAY)  # from 2024-01-01
    deadline = Deadline.of("next week", datetime(2024, 1, 9, 6))
    punctual, later = (Schedule.of(deadline, calendar, origin) for origin in (7, 11))
    assert later.horizon == punctual.horizon


def test_every_weekday_is_backtested(inline, daily):
    table = daily().loc[lambda rows: rows["day"].dt.day_of_week < 5]
    outputs = inline(table, horizon="tomorrow", as_of="2021-10-28 06:00", **QUICK)
    backtest = pd.read_parquet(outputs["evaluate"] / "backtest.parquet").query("model == 'ridge'")
    assert backtest["time"].is_unique and set(backtest["time"].dt.day_of_week) == {0, 1, 2, 3, 4}
