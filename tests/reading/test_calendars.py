import exchange_calendars
import numpy as np
import pandas as pd
import pytest


def frame(times):
    return pd.DataFrame({"time": times, "y": np.arange(len(times)) + 0.5})


@pytest.mark.parametrize(
    ("freq", "seasons"),
    [
        ("10s", (6, 360)),
        ("30min", (48, 336)),
        ("h", (24, 168)),
        ("6h", (4, 28)),
        ("D", (7, 365)),
        ("B", (5,)),
        ("W-FRI", (52,)),
        ("2W-MON", (26,)),
        ("MS", (12,)),
        ("ME", (12,)),
        ("QE", (4,)),
        ("YS", ()),
    ],
)
def test_the_frequency_is_inferred_despite_gaps(read, freq, seasons):
    times = pd.date_range("1980-01-01", periods=64, freq=freq)
    result = read(frame(times[:60]).drop([1, 7, 8, 9, 31]))
    calendar = result.layout.calendar
    assert (calendar.freq, calendar.seasons) == (freq, seasons)
    assert list(calendar.times(np.arange(64))) == list(times)
    assert [n for n, value in enumerate(result["y"]) if value is None] == [1, 7, 8, 9, 31]
    assert calendar.times(np.array([-1]))[0] == times[0] - times.freq
    second = pd.Timedelta("1s")
    assert [
        calendar.first_step_from(times[n] + late) for n in (0, 20) for late in (-second, 0 * second, second)
    ] == [0, 0, 1, 20, 20, 21]


@pytest.mark.parametrize(("exchange", "after"), [("XNYS", "2023-12-26"), ("XLON", "2023-12-27")])
def test_trading_days_stay_trading_days(read, exchange, after):
    days = exchange_calendars.get_calendar(exchange, start="2022-01-01", end="2023-12-23").sessions
    result = read(frame(days))
    assert (result.layout.calendar.exchange, result.next_time) == (exchange, after)
    assert list(result.panel["time"]) == list(days)


def test_a_stated_exchange_dates_the_forecast(read):
    assert read(frame(pd.bdate_range("2024-06-24", "2024-07-03")), calendar="NYSE").next_time == "2024-07-05"


def test_opening_hours_invent_no_nights(read):
    times = pd.date_range("2024-02-26", "2024-03-16", freq="30min", tz="America/New_York")
    times = times[times.indexer_between_time("09:30", "15:30")]
    result = read(frame(times[times.day_of_week < 5]))
    assert None not in result["y"]
    assert (result.next_time, result.layout.calendar.seasons) == ("2024-03-18 09:30:00-04:00", (13, 65))


def test_a_shop_closed_on_sundays(read):
    days = pd.date_range("2024-01-01", "2024-02-10")
    assert read(frame(days[days.day_of_week < 6])).next_time == "2024-02-12"


def test_last_trading_days_are_month_ends(read):
    assert read(frame(pd.date_range("2023-01-01", periods=14, freq="BME"))).next_time == "2024-03-31"


@pytest.mark.parametrize("zone", ["Europe/Berlin", "America/New_York", "Australia/Sydney"])
@pytest.mark.parametrize("form", ["offsets", "named", "unnamed", "newest first"])
def test_clock_changes_lose_no_row(read, zone, form):
    times = pd.date_range("2023-03-01", "2023-11-10", freq="h", tz=zone)
    content = frame(times if form == "offsets" else times.tz_localize(None))
    result = read(
        content[::-1] if form == "newest first" else content, timezone=zone if form == "named" else None
    )
    assert result["y"] == list(content["y"])
    assert (result.panel["time"] == times).all()
    assert {23, 25} <= set(result.panel["time"].dt.date.value_counts())


def test_hours_labelled_by_their_end_survive_clock_changes(read):
    starts = pd.date_range("2023-03-01", "2023-11-10", freq="h", tz="America/New_York")
    content = frame(starts.tz_localize(None) + pd.Timedelta("1h"))
    assert read(content)["y"] == list(content["y"])


def test_hours_numbered_to_23_and_25(read):
    times = pd.date_range("2023-03-20", "2023-11-02", freq="h", tz="Europe/Berlin")
    content = frame(times.date).rename(columns={"time": "date"})
    content["hour"] = content.groupby("date").cumcount() + 1
    assert (read(content).panel["time"] == times).all()


def test_a_zone_that_contradicts_the_rows_is_refused(refusal):
    content = frame(pd.date_range("2023-03-25", periods=48, freq="h"))
    assert 'line 28: "2023-03-26 02:00:00"' in refusal(content, timezone="Europe/Berlin")


def test_a_grid_at_half_past(read):
    result = read(frame(pd.date_range("2024-01-01", periods=30, freq="h", tz="Asia/Kolkata")))
    assert result.next_time == "2024-01-02 06:00:00+05:30"
    assert result.layout.calendar.first_step_from(pd.Timestamp("2024-01-01 03:00")) == 3


def test_daily_data_with_offsets_keeps_its_dates(read):
    days = pd.date_range("2024-03-20", periods=20, tz="Europe/Berlin")
    assert list(read(frame(days)).panel["time"]) == list(days.tz_localize(None))
    assert list(read(frame(days.tz_convert("UTC")), timezone="Europe/Berlin").panel["time"]) == list(
        days.tz_localize(None)
    )


def test_a_logger_a_few_seconds_off_is_put_on_its_grid(read):
    times = pd.date_range("2024-01-01", periods=200, freq="10min")
    result = read(frame(times + pd.to_timedelta(np.random.default_rng(0).integers(-9, 9, 200), "s")))
    assert list(result.panel["time"]) == list(times)
    assert "to the nearest step" in result.notes


def test_uneven_times_are_refused_with_the_cure(refusal):
    seconds = np.random.default_rng(0).integers(0, 10**6, 300)
    assert "data.resample" in refusal(
        frame(pd.Timestamp("2024-01-01") + pd.to_timedelta(np.sort(seconds), "s"))
    )


@pytest.mark.parametrize("stray", ["2999-01-01", "1900-01-01"])
def test_a_stray_date_makes_no_vast_grid(refusal, stray):
    content = frame([*pd.date_range("2024-01-01", periods=50, freq="min"), pd.Timestamp(stray)])
    assert f'(a.csv line 52: "{stray} 00:00:00")' in refusal(content)


def test_resampling_leaves_out_an_unfinished_period(read):
    content = frame(pd.date_range("2024-03-30", periods=80, freq="h", tz="Europe/Berlin")).assign(y=1)
    result = read(content, resample="D", aggregation="sum")
    assert (result.times, result["y"]) == (["2024-03-30", "2024-03-31", "2024-04-01"], [24, 23, 24])
    assert "Left out the last period, 2024-04-02" in result.notes


@pytest.mark.parametrize(
    ("freq", "how"), [("W-FRI", "last"), ("W", "max"), ("ME", "mean"), ("MS", "sum"), ("QS", "first")]
)
def test_resampling_agrees_with_pandas(read, freq, how):
    content = frame(pd.bdate_range("2024-01-01", "2024-06-28"))
    expected = content.set_index("time")["y"].resample(freq).agg(how)
    result = read(content, resample=freq, aggregation=how)
    assert (list(result.panel["time"]), result["y"]) == (list(expected.index), list(expected))


def test_a_sum_keeps_identical_rows(read):
    sales = ["01 09:12,5", "01 09:12,5", "01 17:40,1", "03 11:03,2", "04 08:00,7", "04 08:01,9"]
    content = "time,y\n" + "".join(f"2024-01-{sale}\n" for sale in sales)
    assert read(content, resample="D", aggregation="sum", absent="zero")["y"][:3] == [11, 0, 2]
