import numpy as np
import pandas as pd
import pytest

DAYS = pd.date_range("2024-01-01", periods=10)


def frame(times=DAYS, **columns):
    return pd.DataFrame({"date": times, "y": np.arange(len(times)) + 0.5} | columns)


def test_every_problem_is_reported_at_once(refusal):
    content = frame(x=[1, 2, np.inf, 4, 5, 6, 7, 8, 9, 10], z=[1, 2, 3, -999, 5, 6, 7, 8, 9, 10]).astype(
        {"date": str}
    )
    content.loc[5, "date"], content.loc[8, "date"] = "2024-01-05", "2024-13-45"
    message = refusal(content, past=["x", "z"], bounds={"y": [1, None]})
    assert message.startswith("The data has 5 problems")
    for part in (
        'line 4: "inf"',
        "-999 in 1 row (a.csv line 5)",
        'line 10: "2024-13-45"',
        'line 2: "0.5"',
        'line 7: "5.5"',
    ):
        assert part in message


@pytest.mark.parametrize(("rule", "value"), [("first", 1.5), ("last", 7.5), ("mean", 4.5), ("sum", 9)])
def test_conflicting_rows_are_merged_only_as_told(read, refusal, rule, value):
    content = pd.concat([frame(), frame(DAYS[1:2], y=7.5)])
    assert 'a.csv line 3: "1.5", line 12: "7.5"' in refusal(content)
    assert read(content, duplicates=rule)["y"][:3] == [0.5, value, 2.5]


def test_the_columns_that_tell_rows_apart_are_suggested(read, refusal):
    parts = [
        frame(store=store, item=item, y=np.arange(10) + 20 * n)
        for n, (store, item) in enumerate([("NA", "01"), ("NA", "1"), ("b", "01")])
    ]
    assert "set data.series to [store, item]" in refusal(
        pd.concat(parts).astype(str).replace({"NA": "a", "01": "2"})
    )
    assert list(read(pd.concat(parts), series=["store", "item"]).panel["series"].unique()) == [
        "NA/01",
        "NA/1",
        "b/01",
    ]


def test_gaps_are_counted_and_not_filled(read):
    result = read(frame(pd.date_range("2024-01-01", periods=30)).drop([2, 10, 11, 12]), max_gap=2)
    assert result["y"].count(None) == 4
    assert "4 steps in 2 gaps, the longest of 3" in result.notes and "1 longer gap" in result.notes


def test_counts_that_lack_their_zeros_must_say_what_an_absent_row_is(read, refusal):
    sold = [2, 1, 0, 3, 1, 1, 0, 0, 4, 1, 2, 1, 5, 2]
    content = "day,y\n" + "".join(f"2024-01-{day:02},{n}\n" for day, n in enumerate(sold, 1) if n)
    assert 'Column "y" is often 1 and never 0' in refusal(content)
    assert read(content, absent="zero")["y"] == sold
    assert read(content, absent="missing")["y"][:4] == [2, 1, None, 3]
    assert read(content.replace(",5", ",0"))["y"][:4] == [2, 1, None, 3]


def test_absent_rows_can_be_zeros_from_a_series_first_row(read, refusal):
    content = pd.concat([frame(DAYS[[0, 1, 2, 9]], s="a"), frame(DAYS[[6]], s="new")])
    assert "data.absent to zero" in refusal(content, series="s")
    assert read(content, series="s", absent="zero")["y"] == [0.5, 1.5, 2.5, *[0] * 6, 3.5, 0.5, 0, 0, 0]


def test_a_constant_column_is_pointed_out(read):
    assert 'Column "x" is "7" throughout' in read(frame(x=7), past="x").notes


def test_static_columns_reach_every_row_and_may_not_change(read, refusal):
    assert read(frame(region="north").drop(3), static="region")["region"] == ["north"] * 10
    assert 'line 11: "south"' in refusal(frame(region=["north"] * 9 + ["south"]), static="region")


def test_inputs_are_floats_or_categories(read):
    panel = read(
        frame(flag=[True, False] * 5, wind=["NW", "cv"] * 5, n=range(10)), past=["wind", "n"], known="flag"
    ).panel
    assert panel.dtypes.astype(str).to_dict() == {
        "series": "category",
        "step": "int64",
        "time": "datetime64[us]",
        "target:y": "float64",
        "past:wind": "category",
        "past:n": "float64",
        "known:flag": "float64",
    }


def test_a_test_file_must_come_later(read, refusal):
    early, late = frame()[:7], frame()[5:]
    assert read(early, files={"b.csv": late}, test_path="b.csv").profile.test_start == 7
    assert "before the end of data.path" in refusal(late, files={"b.csv": early}, test_path="b.csv")


def test_future_values_extend_every_series_and_win_after_the_last_target(read):
    content = pd.concat([frame(DAYS[:3], s=name, temp=[1, 2, 3], y=[5, 6, None]) for name in "ab"])
    future = "Day;Temp\n2 Jan 2024;20,5\n3 Jan 2024;30,5\n4 Jan 2024;40,5\n5 Jan 2024;50,5\n"
    result = read(content, files={"f.csv": future}, future="f.csv", known="temp", series="s")
    assert result["temp"] == [1, 2, 30.5, 40.5, 50.5] * 2


def test_a_joined_month_counts_only_once_it_is_over(read):
    months = pd.DataFrame({"month": ["2023-11", "2023-12", "2024-01", "2024-02"], "cpi": [11, 12, 1, 2]})
    result = read(
        frame(pd.date_range("2024-01-30", "2024-02-02")), files={"b.csv": months}, join="b.csv", past="cpi"
    )
    assert result["cpi"] == [12, 12, 1, 1]


def test_a_joined_day_counts_from_the_next_local_midnight(read):
    hours = pd.date_range("2024-01-02 22:00", periods=4, freq="h", tz="Asia/Tokyo")
    result = read(frame(hours), files={"b.csv": frame().rename(columns={"y": "x"})}, join="b.csv", past="x")
    assert result["x"] == [0.5, 0.5, 1.5, 1.5]


def test_a_week_takes_nothing_from_after_its_date(read):
    days = frame(pd.date_range("2024-01-01", periods=40)).rename(columns={"y": "x"})
    result = read(
        frame(pd.date_range("2024-01-05", periods=3, freq="7D")),
        files={"b.csv": days},
        join="b.csv",
        past="x",
    )
    assert result["x"] == [4.5, 11.5, 18.5]


def test_a_joined_column_with_the_targets_name_goes_by_its_file(read):
    result = read(
        frame(), files={"visa.csv": frame(y=np.arange(10) * 2).drop(4)}, join="visa.csv", past="visa.y"
    )
    assert result["visa.y"] == [0, 2, 4, 6, None, 10, 12, 14, 16, 18]


def test_a_list_of_series_is_joined_without_a_time(read):
    content = pd.concat([frame(DAYS[:2], store=store, item=1) for store in "ab"])
    files = {"stores.csv": "store,size\nb,20\na,10\n"}
    assert read(content, files=files, join="stores.csv", series=["store", "item"], static="size")["size"] == [
        10,
        10,
        20,
        20,
    ]


def test_a_stored_layout_is_applied_to_a_few_rows(read, refusal):
    days = pd.bdate_range("2024-01-15", "2024-03-01")
    history = frame(days.strftime("%d/%m/%Y"), code=["A", "7"] * 17 + ["A"]).to_csv(
        index=False, sep=";", decimal=","
    )
    layout = read(history, past="code").layout
    result = read("date;y;code\n04/03/2024;1.234;7\n", layout, past="code")
    assert (result.times, list(result.panel["step"]), result["y"], result["code"]) == (
        ["2024-03-04"],
        [35],
        [1234],
        ["7"],
    )
    assert list(read("date;y;code\n12/01/2024;1;A\n", layout, past="code").panel["step"]) == [-1]
    assert result.layout.tables == layout.tables
    assert 'no column "date"' in refusal("day;y;code\n04/03/2024;1;A\n", layout, past="code")


def test_a_stored_layout_keeps_hour_numbers_and_the_zone(read):
    times = pd.date_range("2023-10-27", periods=49, freq="h")
    history = pd.DataFrame({"date": times.date, "hour": times.hour + 1, "y": range(49)})
    layout = read(history, timezone="Europe/Berlin").layout
    result = read("date,hour,y\n2023-10-30,1,5\n2023-10-30,2,6\n", layout, timezone="Europe/Berlin")
    assert (result.times[0], list(result.panel["step"])) == ("2023-10-30 00:00:00+01:00", [73, 74])


def test_no_row_depends_on_later_rows(read):
    content = frame(x=[1, None, None, 4, 5, None, 7, 8, 9, 10])
    whole, part = read(content, past="x").panel, read(content[:6], past="x").panel
    pd.testing.assert_frame_equal(whole[:6], part)


def test_without_a_target_repeated_times_are_not_called_copies(read):
    notes = read(pd.concat([frame(store=store) for store in "ab"]), target=()).notes
    assert "set data.series to [store]" in notes and "Dropped" not in notes


@pytest.mark.parametrize(
    "settings", [{"wide": "series"}, {"target": "a", "resample": "2D", "aggregation": "mean"}]
)
def test_a_stored_layout_gives_recent_rows_their_old_steps(read, settings):
    content = frame(a=range(10)).rename(columns={"y": "b"})
    whole = read(content, **settings)
    recent = read(content[8:], whole.layout, **settings).panel
    pd.testing.assert_frame_equal(recent, whole.panel[whole.panel["time"] >= DAYS[8]].reset_index(drop=True))
