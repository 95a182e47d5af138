"""Calendars change. The newest rows are kept, and the steps of rows that were read before stay as they are."""

from dataclasses import replace

import exchange_calendars
import numpy as np
import pandas as pd
import pytest

from nightcast.reading.times.pinning import pin_layout
from nightcast.schemas import exchanges


def frame(times):
    return pd.DataFrame({"time": times, "y": np.arange(len(times)) + 0.5})


def days(first, last, week="Mon Tue Wed Thu Fri Sat"):
    return pd.bdate_range(first, last, freq="C", weekmask=week)


def hours(first, last, opens=9, closes=17):
    times = pd.date_range(first, pd.Timestamp(last) + pd.Timedelta("23h"), freq="h")
    return times[(times.hour >= opens) & (times.hour <= closes)]


def sessions(exchange, first, last):
    return exchange_calendars.get_calendar(exchange, start=first, end=last).sessions


def observed(result):
    return list(result.panel.dropna()["time"])


def upcoming(result, count):
    return result.layout.calendar.times(result.panel["step"].max() + np.arange(1, count + 1))


@pytest.fixture
def replay(read):
    """Read a growing file night by night, each with the layout of the night before."""

    def run(times, ends, **settings):
        result = None
        for end in ends:
            rows, before = frame(times[times < pd.Timestamp(end) + pd.Timedelta("1D")]), result
            result = read(rows, before.layout if before else None, **settings)
            assert observed(result) == list(rows["time"])
            if before:
                pd.testing.assert_frame_equal(result.panel[: len(before.panel)], before.panel)
        return result

    return run


@pytest.fixture
def change_library(monkeypatch):
    """Stand in for a later release of exchange_calendars, which opens and closes these days."""

    def change(opened=(), closed=()):
        load = exchanges._load_sessions

        def changed(*arguments):
            known = load(*arguments)
            added, removed = (np.array(dates, "M8[D]").astype(int) for dates in (opened, closed))
            return replace(known, days=np.setdiff1d(np.union1d(known.days, added), removed))

        monkeypatch.setattr(exchanges, "_load_sessions", changed)

    return change


def test_a_day_that_has_just_opened_is_kept_and_forecast(read):
    times = days("2020-01-06", "2023-12-02").append(pd.date_range("2023-12-03", "2023-12-23"))
    result = read(frame(times))
    assert (observed(result), result.next_time) == (list(times), "2023-12-24")
    # Earlier Sundays are steps with no value, so a week is seven steps throughout.
    assert list(result.panel["time"]) == list(pd.date_range(times[0], times[-1]))


@pytest.mark.parametrize("sunday", ["2022-06-05", "2023-12-17", "2023-12-31"])
def test_one_special_opening_is_kept_but_not_forecast(read, sunday):
    times = days("2022-01-03", "2023-12-30").union([pd.Timestamp(sunday)])
    result = read(frame(times))
    assert list(result.panel["time"]) == list(times)
    assert list(upcoming(result, 12)) == list(days("2024-01-01", "2024-01-13"))


def test_a_day_that_opens_on_a_later_night_and_closes_again(replay):
    times = days("2023-01-02", "2024-02-10").union(pd.date_range("2023-12-03", "2023-12-24", freq="W"))
    nights = [
        "2023-11-30",
        "2023-12-03",
        "2023-12-09",
        "2023-12-10",
        "2023-12-16",
        "2024-01-06",
        "2024-02-10",
    ]
    assert replay(times, nights[:3]).next_time == "2023-12-11"
    assert replay(times, nights[:5]).next_time == "2023-12-17"
    assert replay(times, nights).next_time == "2024-02-12"


@pytest.mark.parametrize("nights", [["2022-03-04"], ["2021-12-30", "2022-01-07", "2022-01-21", "2022-03-04"]])
def test_a_weekend_that_moves(replay, nights):
    times = days("2021-01-03", "2021-12-31", "Sun Mon Tue Wed Thu").append(
        pd.bdate_range("2022-01-03", "2022-03-04")
    )
    result = replay(times, nights)
    assert list(upcoming(result, 10)) == list(pd.bdate_range("2022-03-07", periods=10))
    assert result.layout.calendar.seasons == (5,)


def test_absent_rows_do_not_close_a_day(replay):
    times = days("2023-01-02", "2023-06-30").append(days("2023-07-01", "2023-08-19", "Tue Wed Thu Fri Sat"))
    assert replay(times, ["2023-06-30", "2023-08-19"]).next_time == "2023-08-21"


def test_future_inputs_on_a_closed_day_do_not_open_it(read):
    history = frame(days("2024-01-01", "2024-12-28")).assign(x=1.5)
    ahead = pd.DataFrame({"time": pd.date_range("2024-12-29", periods=14), "x": 2.5})
    result = read(pd.concat([history, ahead]), known="x")
    assert list(result.panel["time"]) == list(days("2024-01-01", "2025-01-11"))


def test_a_stated_week_may_change_but_not_be_wrong(read, refusal):
    times = pd.bdate_range("2023-01-02", "2023-10-31").append(days("2023-11-01", "2023-12-29"))
    result = read(frame(times), calendar="weekdays")
    assert (observed(result), result.next_time) == (list(times), "2023-12-30")
    assert "fall off it" in refusal(frame(pd.date_range("2023-01-02", periods=90)), calendar="weekdays")


@pytest.mark.parametrize("nights", [["2024-03-02"], ["2024-02-28", "2024-03-01", "2024-03-02"]])
def test_opening_hours_that_lengthen(replay, nights):
    times = hours("2023-10-01", "2024-02-29").append(hours("2024-03-01", "2024-03-02", 8, 19))
    assert list(upcoming(replay(times, nights), 24)) == list(hours("2024-03-03", "2024-03-04", 8, 19))


def test_one_late_evening_is_forgotten(replay):
    times = hours("2024-01-01", "2024-03-31").union([pd.Timestamp("2024-03-01 18:00")])
    result = replay(times, ["2024-02-28", "2024-03-01", "2024-03-20", "2024-03-31"])
    assert list(upcoming(result, 18)) == list(hours("2024-04-01", "2024-04-02"))


@pytest.mark.parametrize(("freq", "shift"), [("h", "30min"), ("2W", "7D")])
@pytest.mark.parametrize("is_stored", [False, True])
def test_a_grid_that_moves(replay, freq, shift, is_stored):
    grid = pd.date_range("2000-01-02", periods=486, freq=freq)
    times = grid[:480].append(grid[480:484] + pd.Timedelta(shift))
    result = replay(times, [times[479].date()] * is_stored + [times[-1].date()])
    assert list(upcoming(result, 2)) == list(grid[484:] + pd.Timedelta(shift))


@pytest.mark.parametrize("is_stored", [False, True])
def test_newest_rows_that_are_finer_are_refused_not_dropped(read, refusal, is_stored):
    old = pd.date_range("2024-01-01", periods=1000, freq="h")
    layout = read(frame(old)).layout if is_stored else None
    message = refusal(frame(old.union(pd.date_range(old[-1], periods=9, freq="15min"))), layout)
    assert "The newest rows fall between the steps" in message and "data.resample" in message
    stray = old.union([old[500] + pd.Timedelta("20min")])
    assert "Left out 1 row off the calendar" in read(frame(stray), layout).notes


@pytest.mark.parametrize("is_stored", [False, True])
def test_a_new_day_is_not_added_to_the_day_before(read, is_stored):
    times = hours("2023-01-02", "2023-12-31")
    content = frame(times[(times.day_of_week < 6) | (times >= "2023-12-31")]).assign(y=1)
    settings = {"resample": "D", "aggregation": "sum"}
    layout = read(content[:-90], **settings).layout if is_stored else None
    result = read(content, layout, **settings)
    assert (result.times[-1], set(result["y"])) == ("2023-12-31", {9})


def test_a_week_is_unfinished_until_its_new_last_day(read):
    times = days("2023-01-02", "2023-12-02").append(pd.date_range("2023-12-03", "2023-12-23"))
    settings = {"resample": "W", "aggregation": "sum"}
    layout = read(frame(times[:200]), **settings).layout
    assert read(frame(times), layout, **settings).times[-1] == "2023-12-17"


@pytest.mark.parametrize("nights", [["2026-02-27"], ["2025-12-30", "2026-01-09", "2026-02-27"]])
def test_an_exchange_that_changes_its_week(replay, nights):
    times = sessions("XTAE", "2025-01-01", "2026-03-31")
    result = replay(times, nights, calendar="XTAE")
    assert None not in result["y"]
    assert list(upcoming(result, 10)) == list(times[times > "2026-02-27"][:10])


@pytest.mark.parametrize("calendar", [None, "XBOM"])
def test_special_sessions_are_steps_whether_the_library_lists_them_or_not(read, calendar):
    listed = sessions("XBOM", "2023-06-01", "2025-02-01")
    assert (listed.day_of_week == 5).any()
    times = listed.union([pd.Timestamp("2023-11-12")])
    result = read(frame(times), calendar=calendar)
    assert (list(result.panel["time"]), result.layout.calendar.exchange) == (list(times), "XBOM")


def test_rows_go_on_past_the_last_holiday_that_is_known(replay):
    last = type(exchange_calendars.get_calendar("XSHG")).bound_max()
    known = sessions("XSHG", last - pd.Timedelta("700D"), last)
    later = pd.bdate_range(last + pd.Timedelta("5D"), periods=30)
    result = replay(known.append(later), [known[-100], later[-1]], calendar="XSHG")
    assert f"known only up to {last.date()}" in result.notes


def test_a_newer_library_moves_no_step(read, change_library):
    times = sessions("XNYS", "2023-01-01", "2024-02-29")
    before = read(frame(times[:-10]))
    change_library(opened=["2023-07-04"], closed=["2023-03-01", "2023-03-02", "2024-02-27"])
    after = read(frame(times), before.layout)
    assert (list(after.panel["time"]), list(after.panel["step"])) == (list(times), list(range(len(times))))


def as_released(layout):
    """A layout as format 1 stored it, with no record of the calendar's past."""
    fields = layout.model_dump(exclude={"calendar": {"observed_until", "day_record", "earlier", "since"}})
    return type(layout).model_validate(fields)


@pytest.mark.parametrize("kept", [slice(None), slice(100, None), np.r_[0:30, 200:270]])
@pytest.mark.parametrize("clocks", [["0h"], ["10h", "11h", "12h"]])
def test_a_calendar_with_no_record_is_pinned_to_its_stored_rows(read, change_library, kept, clocks):
    def on(dates):
        return pd.DatetimeIndex([date + pd.Timedelta(clock) for date in dates for clock in clocks])

    dates = sessions("XNYS", "2023-01-01", "2024-02-29")
    before = read(frame(on(dates[:270])))
    stored = before.panel[before.panel["time"].isin(on(dates[:270][kept]))]
    change_library(closed=["2023-03-01", "2023-03-02"], opened=["2023-12-25"])
    layout = pin_layout(as_released(before.layout), stored, stored["step"].max())
    assert list(layout.calendar.times(stored["step"].to_numpy())) == list(stored["time"])
    after = read(frame(on(dates[200:])), layout)
    assert list(after.panel["step"]) == list(range(200 * len(clocks), len(dates) * len(clocks)))
    assert pin_layout(after.layout, stored, 0) == after.layout


def test_a_pinned_week_opens_its_new_day_without_renumbering(read):
    times = days("2023-01-02", "2023-12-02").append(pd.date_range("2023-12-03", "2023-12-23"))
    before = read(frame(times[:280]))
    after = read(frame(times), pin_layout(as_released(before.layout), before.panel, 279))
    assert (list(after.panel["time"]), after.next_time) == (list(times), "2023-12-24")
