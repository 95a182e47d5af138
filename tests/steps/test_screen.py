import numpy as np
import pandas as pd
import pytest

from nightcast import InputError
from nightcast.models.screening.screen import screen_panel
from nightcast.schemas.plan import ScreenSettings
from nightcast.store.files import read_json


@pytest.fixture(scope="module")
def suspects_of(inline):
    """Screen some series of one length. Gives those that are hidden at any origin."""
    calendars = {}

    def screen(lines, frequency="D"):
        lines = np.atleast_2d(lines)
        count, length = lines.shape
        times = pd.date_range("2015-01-01", periods=length, freq=frequency)
        if frequency not in calendars:
            steps = inline(pd.DataFrame({"day": times, "sales": lines[0]}), models=["naive"])
            calendars[frequency] = steps["validate"].layout.calendar
        frame = pd.DataFrame(
            {
                "series": pd.Categorical(
                    np.repeat(np.arange(count), length).astype(str), map(str, range(count))
                ),
                "step": np.tile(np.arange(length), count),
                "time": np.tile(times, count),
                "target:sales": lines.ravel(),
            }
        )
        return screen_panel(frame, calendars[frequency], ScreenSettings(), np.zeros(len(frame), bool))

    return screen


def hidden_at_end(suspects, values):
    return suspects.hidden_at(len(values) - 1).table["step"].tolist()


@pytest.mark.parametrize(
    ("frequency", "season", "length"), [("h", 24, 1500), ("D", 7, 600), ("W", 52, 200), ("MS", 12, 60)]
)
def test_clean_series_lose_under_half_a_percent_of_their_rows(suspects_of, frequency, season, length):
    rng, steps = np.random.default_rng(0), np.arange(length)
    shape = 1 + rng.uniform(0, 0.5, (10, 1)) * np.sin(2 * np.pi * steps / season) + steps / length
    lines = [
        100 * shape * rng.lognormal(0, 0.1, shape.shape),
        100 * shape + 4 * rng.standard_t(5, shape.shape),
        100 * np.exp(0.02 * rng.standard_t(4, shape.shape).cumsum(axis=1)),
        rng.poisson(3 * shape),
        rng.poisson(0.3 * shape),
    ]
    for kind in lines:
        assert len(suspects_of(kind.astype(float), frequency).table) < 0.005 * kind.size


@pytest.mark.parametrize(
    ("rows", "factor"), [([299], 0), ([299], 0.4), ([299], 5), ([290, 291, 292], 3), (range(285, 294), 0)]
)
def test_dropouts_unfinished_periods_and_passing_peaks_are_hidden(suspects_of, daily, rows, factor):
    values = daily()["sales"].to_numpy().copy()
    values[rows] *= factor
    assert hidden_at_end(suspects_of(values), values) == list(rows)


def test_a_new_level_is_hidden_only_until_it_has_lasted(suspects_of, daily):
    values = daily()["sales"].to_numpy().copy()
    values[285:] *= 2
    suspects = suspects_of(values)
    assert (hidden_at_end(suspects, values[:287]), hidden_at_end(suspects, values)) == ([285, 286], [])


def test_a_jump_in_a_random_walk_is_kept(suspects_of):
    values = 100 + np.random.default_rng(0).normal(size=400).cumsum()
    values[-1] *= 1.3
    assert hidden_at_end(suspects_of(values), values) == []


def test_a_peak_that_comes_every_year_is_kept(suspects_of, daily):
    values = daily(1000)["sales"].to_numpy().copy()
    values[[268, 634, 999]] *= 3
    assert hidden_at_end(suspects_of(values), values) == []


@pytest.fixture
def spiked(daily):
    table = daily()
    table.loc[299, "sales"] = 900
    return table


def test_a_suspect_is_listed_and_owned_up_to_and_baselines_and_scores_keep_it(inline, spiked):
    steps = inline(spiked, horizon=3, models=["ridge"])
    listed = pd.read_csv(steps["issue"] / "suspects.csv")
    assert listed[["time", "value", "reason"]].to_numpy().tolist() == [["2021-10-27", 900, "one-off"]]
    assert "2021-10-27: 900" in steps["issue"].summary.notes[0].text and steps["issue"].summary.caveat
    assert steps["issue"].table["forecast"].max() < 130
    assert pd.read_parquet(steps["evaluate"] / "backtest.parquet")["actual"].max() == 900
    naive = inline(spiked, models=["naive"], split={"validation": 0})
    assert naive["issue"].table["forecast"].item() == 900 and not naive["issue"].summary.notes


def test_screening_can_be_turned_off_and_rows_ignored_by_date(inline, spiked):
    def forecast(**data):
        steps = inline(spiked, data, models=["ridge"], split={"validation": 0})
        assert read_json(steps["evaluate"] / "metrics.json")["selected"] == "ridge"
        return steps["issue"].table[["time", "forecast"]].iloc[0]

    assert forecast(screen=False)["forecast"] > 150
    time, value = forecast(screen=False, ignore="2021-10-26/2021-10-27")
    assert value < 130 and time == pd.Timestamp("2021-10-28")
    with pytest.raises(InputError, match='no series "north"'):
        forecast(ignore={"north": "2021-10-27"})


def test_a_first_easter_is_kept_once_it_is_over(suspects_of, daily):
    values = daily(200)["sales"].to_numpy().copy()
    values[[91, 92]] *= 0.4  # the Thursday and Friday before 5 April 2015
    suspects = suspects_of(values)
    assert (hidden_at_end(suspects, values[:93]), hidden_at_end(suspects, values)) == ([91, 92], [])


def test_coming_back_from_a_long_dip_is_no_one_off(suspects_of, daily):
    values = daily()["sales"].to_numpy().copy()
    values[288:299] *= 0.3
    assert 299 not in hidden_at_end(suspects_of(values), values)
