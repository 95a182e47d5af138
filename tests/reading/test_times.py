import pandas as pd
import pytest

DAYS = pd.date_range("2020-10-25", periods=10)
HOURS = pd.date_range("2020-07-30", periods=72, freq="h")
MONTHS = pd.date_range("1959-11-01", periods=16, freq="MS")
QUARTERS = pd.date_range("2019-07-01", periods=6, freq="QS")
WEEKS = pd.date_range("2020-12-14", periods=6, freq="7D")
YEARS = pd.date_range("1998", periods=6, freq="YS")


def frame(times, **columns):
    spelled = {
        name: times.strftime(how) if isinstance(how, str) else [how(time) for time in times]
        for name, how in columns.items()
    }
    return pd.DataFrame(spelled | {"y": [n * n + 0.5 for n in range(len(times))]})


def serial(time):
    return round((time - pd.Timestamp("1899-12-30")) / pd.Timedelta(days=1), 6)


SPELLINGS = [
    *(
        (DAYS, {"when": how})
        for how in ("%m/%d/%Y", "%d/%m/%Y", "%d.%m.%y", "%y-%m-%d", "%Y%m%d", "%d-%b-%y")
    ),
    *(
        (DAYS, {"when": how})
        for how in ("%b %d, %Y", "%A, %d %B %Y", "%Y년 %m월 %d일", "%Y. %m. %d.", "%d%b%Y", serial)
    ),
    (DAYS, {"Datum": lambda t: f"{t.day}. {'Okt' if t.month == 10 else 'Nov'}. {t.year}"}),
    (DAYS, {"YEAR": "%Y", "DOY": "%j"}),
    (DAYS, {"date": "%Y-%m-%d", "time of max": lambda t: f"{t.day % 24}:15", "min": "%d"}),
    *(
        (HOURS, {"t": how})
        for how in ("%Y-%m-%dT%H:%M", "%m/%d/%Y %I:%M:%S %p", "%d.%m.%Y %H.%M.%S", "%Y%m%d%H")
    ),
    *(
        (HOURS, {"t": how})
        for how in ("%Y-%m-%d %H", "%Y%m%d:%H%M", "%b %d, %Y %I %p", "%Y-%m-%d %H:%M EST", serial)
    ),
    (HOURS, {"t": lambda t: f"{t:%Y. %m. %d.} {'오전' if t.hour < 12 else '오후'} {t:%I:%M:%S}"}),
    (HOURS, {"MTU": lambda t: f"{t:%d.%m.%Y %H:%M} - {t + pd.Timedelta('1h'):%d.%m.%Y %H:%M}"}),
    (HOURS, {"t": lambda t: f"{t:%Y-%m-%d %H:%M}-{t.hour + 1:02}:00"}),
    (HOURS, {"YR": "%Y", "Mo": "%m", "DY": "%d", "hr": "%H"}),
    (HOURS, {"#YY": "%Y", "MM": "%m", "DD": "%d", "hh": "%H", "mm": "%M"}),
    (HOURS, {"Date": "%d/%m/%Y", "Time": "%H:%M:%S"}),
    (HOURS, {"Date": "%d/%m/%Y", "Time": "%H.%M.%S"}),
    (HOURS, {"Date": "%Y%m%d", "Time": "%H%M"}),
    (HOURS, {"Date": "%Y-%m-%d", "Hour": lambda t: t.hour + 1}),
    (HOURS, {"Date": "%Y-%m-%d", "Hour": lambda t: f"{t.hour:02} - {t.hour + 1:02}"}),
    (HOURS, {"timestamp": "%Y-%m-%d %H:%M", "hour": "%H", "year": "%Y"}),
    *(
        (MONTHS, {"Month": how})
        for how in ("%Y-%m", "%b-%y", "%B %Y", "%m/%Y", "%YM%m", "%Y%m", "%Y.%m", "%d/%m/%Y")
    ),
    (MONTHS, {"time": lambda t: round(t.year + (t.month - 1) / 12, 3)}),
    (MONTHS, {"Year": "%Y", "Month": "%B"}),
    (QUARTERS, {"period": lambda t: f"{t.year} Q{t.quarter}"}),
    (QUARTERS, {"period": lambda t: f"Q{t.quarter}-{t.year}"}),
    (QUARTERS, {"year": "%Y", "qtr": lambda t: f"Q{t.quarter}"}),
    (WEEKS, {"week": "%G-W%V"}),
    (WEEKS, {"year": "%G", "week": "%V"}),
    (WEEKS, {"week": lambda t: f"{t:%Y-%m-%d} - {t + pd.Timedelta(days=6):%Y-%m-%d}"}),
    (YEARS, {"Year": "%Y"}),
    (YEARS[3:], {"Year": lambda t: f"{t.year}-{t.year % 100 + 1:02}"}),
    (MONTHS, {"Year": "%Y", "Period": "M%m"}),
    (HOURS, {"t": "%a %b %d %H:%M:%S %Y"}),
    (HOURS, {"Date": "%Y-%m-%d", "Hour Ending": lambda t: f"{t.hour + 1:02}:00"}),
    (
        pd.date_range("2020", periods=99, freq="30min"),
        {"Date": "%d-%b-%Y", "Trading period": lambda t: 2 * t.hour + t.minute // 30 + 1},
    ),
]


@pytest.mark.parametrize(
    ("times", "columns"), SPELLINGS, ids=[str(frame(t, **c).iloc[0, :-1].tolist()) for t, c in SPELLINGS]
)
def test_the_time_is_found_and_read(read, times, columns):
    assert list(read(frame(times, **columns)).panel["time"]) == list(times)


@pytest.mark.parametrize("scale", [1, 1000, 10**9])
def test_unix_times_are_in_utc(read, scale):
    result = read(frame(HOURS, open=lambda t: int(t.timestamp()) * scale))
    assert list(result.panel["time"]) == list(HOURS.tz_localize("UTC"))


def test_parts_with_unknown_names_are_taken_in_order(read):
    result = read(frame(HOURS, a="%Y", b="%m", c="%d", d="%H"), time=["a", "b", "c", "d"])
    assert list(result.panel["time"]) == list(HOURS)


def test_dates_that_are_regular_either_way_need_a_format(read, refusal):
    content = frame(pd.date_range("2021-04-03", periods=8), Date="%d/%m/%Y")
    message = refusal(content)
    assert 'line 2: "03/04/2021"' in message and '"%m/%d/%Y" or "%d/%m/%Y"' in message
    assert read(content, date_format="%d/%m/%Y").times[1] == "2021-04-04"
    assert read(content, date_format="%m/%d/%Y").times[1] == "2021-04-04"
    assert read(content, date_format="%m/%d/%Y").layout.calendar.freq == "MS"


def test_a_date_format_settles_the_order_of_dates_with_times(read):
    times = pd.date_range("2021-04-03", periods=30, freq="h")
    assert list(read(frame(times, t="%d/%m/%Y %H:%M"), date_format="%d/%m/%Y").panel["time"]) == list(times)


def test_orders_are_never_mixed_row_by_row(refusal):
    content = frame(DAYS, date="%d/%m/%Y")
    content.loc[3, "date"] = "10/28/2020"
    assert 'cannot be read in 1 row (a.csv line 5: "10/28/2020")' in refusal(content)


def test_dates_half_swapped_by_a_spreadsheet_are_refused(refusal):
    days = pd.date_range("2020-01-01", periods=70)
    content = frame(days, date=lambda t: t.strftime("%Y-%d-%m" if t.day <= 12 else "%d/%m/%Y"))
    assert "swapped day and month" in refusal(content)


def test_days_without_a_year_are_refused(refusal):
    assert "no year" in refusal(frame(DAYS, date="%d-%b"))


def test_row_order_is_asked_for(read, refusal):
    content = "x,y\n5,1.5\n3,2.5\n9,4\n"
    assert "to row to take the rows in order" in refusal(content)
    result = read(content, time="row")
    assert (list(result.panel["time"]), result["y"]) == ([0, 1, 2], [1.5, 2.5, 4])
    assert (result.layout.calendar.seasons, result.layout.calendar.step_length) == ((), None)


def test_a_blank_line_in_a_single_column_is_a_missing_value(read):
    assert read("y\n1\n2\n\n4\n5\n\n", time="row")["y"] == [1, 2, None, 4, 5]


def test_a_counter_serves_many_series(read):
    result = read("id,t,y\na,10,1\na,20,2\na,40,4\nb,20,5\nb,30,6\n", time="t", series="id")
    assert (list(result.panel["time"]), result["y"]) == ([10, 20, 30, 40, 20, 30], [1, 2, None, 4, 5, 6])


MIXED = (
    "date,y\n2020,1\n2021,2\n"
    + "".join(f"{year} Q{quarter},{10 + quarter}\n" for year in (2020, 2021) for quarter in (1, 2, 3, 4))
    + "".join(
        f"{month:%Y %b},{100 + month.month}\n".upper()
        for month in pd.date_range("2020", "2022-02", freq="MS")
    )
)


@pytest.mark.parametrize(
    ("freq", "values", "after"),
    [
        (None, [*range(101, 113), *range(101, 113), 101, 102], "2022-03-01"),
        ("QS", [11, 12, 13, 14] * 2, "2022-01-01"),
        ("yearly", [1, 2], "2022-01-01"),
    ],
)
def test_of_years_quarters_and_months_the_finest_or_the_stated_are_kept(read, freq, values, after):
    result = read(MIXED, freq=freq)
    assert (result["y"], result.next_time) == (values, after)
    assert "mixes months, quarters and years" in result.notes
    assert read(MIXED, result.layout)["y"] == values


@pytest.mark.parametrize("header", ["year,period,y", "period,y"])
def test_a_thirteenth_month_is_the_years_average(read, header):
    separator = "," if "year" in header else "-"
    lines = [f"{year}{separator}M{month:02},{month}" for year in (2020, 2021) for month in range(1, 14)]
    assert read("\n".join([header, *lines]))["y"] == [*range(1, 13)] * 2


def test_finer_rows_that_do_not_cover_the_rest_are_not_taken(refusal):
    stray_month = "date,y\n2019,1\n2020,2\n2021,3\n2021 MAR,4\n"
    later_year = "date,y\n2020,1\n2021,2\n2020 JAN,3\n2020 FEB,4\n2020 MAR,5\n"
    assert "(a.csv line 5)" in refusal(stray_month)
    assert "data.freq to MS or YS" in refusal(later_year)
    assert "none of them" in refusal(MIXED, freq="W")


def unix(time, scale=1):
    return int(time.timestamp()) * scale


def changing_unit(time):
    return unix(time, 1000 if time.day > 27 else 1)


@pytest.mark.parametrize(
    "columns",
    [
        {"unix": changing_unit, "date": "%Y-%m-%d"},
        {"date": "%d/%m/%Y", "time": changing_unit},
        {"timestamp": changing_unit},
        {"time": lambda t: unix(t) - 3600, "date": "%Y-%m-%d"},
        {"date": "%Y-%m-%d", "time": lambda t: unix(t) if t.day > 27 else 0},
        {"date": lambda t: f"{t:%Y-%m-%d}" if t.day != 30 else "", "unix": unix},
    ],
)
def test_a_second_whole_time_a_change_of_unit_and_a_repeated_row_do_no_harm(read, columns):
    content = frame(DAYS, **columns)
    result = read(pd.concat([content, content[3:4]]))
    assert (list(result.panel["time"]), result["y"]) == (list(DAYS), list(content["y"]))


def in_utc(local, zone):
    return frame(local.tz_localize(zone).tz_convert("UTC"), t="%Y-%m-%dT%H:%M:%SZ")


@pytest.mark.parametrize("freq", ["D", "B", "W-MON", "MS", "ME"])
@pytest.mark.parametrize(
    "zone",
    ["Europe/London", "Europe/Berlin", "Asia/Kolkata", "Asia/Tokyo", "Pacific/Auckland", "America/Denver"],
)
def test_local_midnights_written_in_utc_keep_their_dates(read, zone, freq):
    days = pd.date_range("2023-01-01", "2023-12-31", freq=freq)
    assert list(read(in_utc(days, zone)).panel["time"].dt.normalize()) == list(days)


def test_noon_in_utc_is_midnight_only_if_that_gives_a_working_week(read):
    days = pd.bdate_range("2023-05-01", periods=40)
    assert list(read(in_utc(days, "Pacific/Auckland")).panel["time"]) == list(days)


@pytest.mark.parametrize("spelling", [unix, "%Y-%m-%d %H:%M:%S"])
def test_local_midnights_are_found_without_a_z(read, spelling):
    days = pd.date_range("2023-03-01", "2023-04-30")
    assert list(
        read(frame(days.tz_localize("Europe/Paris").tz_convert("UTC"), t=spelling)).panel["time"]
    ) == list(days)


@pytest.mark.parametrize("zone", ["Europe/London", "Europe/Berlin"])
def test_local_midnights_keep_their_dates_when_summer_time_begins_on_a_later_night(read, zone):
    days = pd.date_range("2024-02-01", "2024-04-10")
    layout = read(in_utc(days[:40], zone)).layout
    result = read(in_utc(days[-1:], zone), layout)
    assert (result.times, list(result.panel["step"])) == (["2024-04-10"], [len(days) - 1])


@pytest.mark.parametrize(
    ("freq", "clock", "zone", "settings"),
    [
        ("B", "16h", "America/New_York", {}),
        ("D", "17h", "America/New_York", {}),
        ("B", "16h", "UTC", {}),
        ("D", "12h", "UTC", {}),
        ("D", "23h59min", "UTC", {}),
        ("D", "22h", "UTC", {"timezone": "UTC"}),
    ],
)
def test_closing_times_written_in_utc_keep_their_dates(read, freq, clock, zone, settings):
    days = pd.date_range("2023-02-01", "2023-04-30", freq=freq)
    result = read(in_utc(days + pd.Timedelta(clock), zone), **settings)
    assert list(result.panel["time"].dt.normalize()) == list(days)


def test_a_layout_stored_with_dates_a_day_early_keeps_its_steps(read):
    content = in_utc(pd.date_range("2024-01-01", periods=20), "Europe/Berlin")
    old = read(content, timezone="UTC")
    old.layout.calendar = old.layout.calendar.model_copy(update={"timezone": None})
    pd.testing.assert_frame_equal(read(content, old.layout).panel, old.panel)


def test_a_format_that_is_none_is_not_ignored(refusal):
    assert "is not a format" in refusal(frame(DAYS, date="%d/%m/%Y"), date_format="DD/MM/YYYY")
