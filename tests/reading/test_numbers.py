import numpy as np
import pytest


def table(cells, delimiter=";", **others):
    columns = {"date": [str(np.datetime64("2024-01-01") + n) for n in range(len(cells))], "y": cells} | others
    rows = [columns, *zip(*columns.values(), strict=True)]
    return "".join(delimiter.join(f'"{cell}"' for cell in row) + "\n" for row in rows)


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,234.5", "12", "1,234,567"], [1234.5, 12, 1234567]),
        (["1.234,5", "1.234", "0,5"], [1234.5, 1234, 0.5]),
        (["1\xa0234,5", "2 000", "3\u202f000"], [1234.5, 2000, 3000]),
        (["1'234.5", "1’000", "7"], [1234.5, 1000, 7]),
        (["12,34,567.5", "1", "2"], [1234567.5, 1, 2]),
        ([" $1.50", "-$2", "$(3.25)", "($4)", "$-5"], [1.5, -2, -3.25, -4, -5]),
        (["1,5 €", "-2,25 €", "3 €"], [1.5, -2.25, 3]),
        (["12,-", "1.250,–", "3,50-"], [12, 1250, -3.5]),
        (["12.–", "1’250.-", "3.50"], [12, 1250, 3.5]),
        (["1.5%", "-2 %", "+3%"], [1.5, -2, 3]),
        (["1.1K", "2.5M", "3B", "4"], [1100, 2.5e6, 3e9, 4]),
        (["−1.5", "2.5-", "1e3", "１２", "'7"], [-1.5, -2.5, 1000, 12, 7]),
        (["1", "NA", "null", "?", ".", "-", "n/e", "#N/A", *"2345678"], [1, *[None] * 7, *range(2, 9)]),
        (["TRUE", "false", "True"], [1, 0, 1]),
    ],
)
def test_numbers_as_people_write_them(read, cells, values):
    assert read(table(cells))["y"] == values


@pytest.mark.parametrize("mark", ".,")
def test_three_digits_after_the_only_mark_need_a_setting(read, refusal, mark):
    content = table([f"1{mark}234", f"2{mark}500", f"3{mark}750"])
    assert f'line 2: "1{mark}234"' in refusal(content)
    assert read(content, decimal=mark)["y"] == [1.234, 2.5, 3.75]
    assert read(content, decimal=".,".replace(mark, ""))["y"] == [1234, 2500, 3750]


def test_another_column_settles_the_decimal_mark(read):
    assert read(table(["1.234", "2.500"], x=["0,5", "1,25"]))["y"] == [1234, 2500]


def test_between_commas_a_point_is_decimal_unless_bare_hundreds_cast_doubt(read, refusal):
    assert read(table(["1.234", "2.500"], ","))["y"] == [1.234, 2.5]
    assert read(table(["1,234", "987"], ","))["y"] == [1234, 987]
    assert "data.decimal" in refusal(table(["1.234", "987"], ","))


@pytest.mark.parametrize("delimiter", ",\t|")
@pytest.mark.parametrize(
    ("heading", "date", "number"),
    [
        ("date", "{}.01.2024", "{}"),
        ("date", "{}.1.2024 00:00", "{}"),
        ("Fecha", "{}/01/2024", "{}"),
        ("Datum", "{}-01-2024", "{}"),
        ("date", "2024-01-{}", "{} €"),
        ("date", "2024-01-{}", "Rp{}"),
    ],
)
def test_where_points_may_group_thousands_they_are_never_taken_for_decimals(
    read, refusal, delimiter, heading, date, number
):
    cells = {13: "3.742", 14: "6.461", 15: "12.839"}
    lines = [f"{date.format(day)}{delimiter}{number.format(cell)}\n" for day, cell in cells.items()]
    content = f"{heading}{delimiter}y\n" + "".join(lines)
    assert "Set data.decimal" in refusal(content)
    assert read(content, decimal=",")["y"] == [3742, 6461, 12839]


def test_a_program_writes_decimal_points_in_any_language(read):
    assert read("Datum,y\n2024-01-01,1.789\n2024-01-02,1.799\n")["y"] == [1.789, 1.799]


def test_a_rare_mark_in_a_long_column_is_seen(read):
    cells = ["7"] * 5000
    cells[1234] = "7,5"
    assert read(table(cells))["y"][1234] == 7.5


def test_a_few_unreadable_cells_become_missing_and_many_are_refused(read, refusal):
    cells = [str(n) for n in range(20)]
    result = read(table([*cells[:5], "?0.2", *cells[6:]]))
    assert result["y"][4:7] == [4, None, 6]
    assert '1 unreadable cell became missing (a.csv line 7: "?0.2")' in result.notes
    traces = table([*cells, *["trace"] * 8, "1"])
    assert '8 cells that cannot be read as numbers (a.csv line 22: "trace"' in refusal(traces)
    assert read(traces, missing_values=["Trace"])["y"].count(None) == 8


def test_mixed_currencies_are_refused(refusal):
    assert "mixes the currencies" in refusal(table(["$1", "€2", "$3"]))


@pytest.mark.parametrize("sentinel", [-200, -999, 8888, -9999.9])
def test_a_sentinel_stops_the_run_until_it_is_declared(read, refusal, sentinel):
    content = table([3.5, 12, sentinel, 7, 0.5, 9])
    assert f"has {sentinel} in 1 row (a.csv line 4)" in refusal(content)
    assert read(content, missing_values=[sentinel])["y"][2] is None
    assert read(content, missing_values={"Y": sentinel})["y"][2] is None
    assert read(content, missing_values=[])["y"][2] == sentinel


@pytest.mark.parametrize("cells", [[1021, 1015, 999, 1018, 1020], [30, 42, 8750.5, 38, 35], [0, 0, 99, 0, 1]])
def test_real_extremes_are_not_sentinels(read, cells):
    assert read(table(cells, unused=[1, 2, -999, 3, 4]))["y"] == cells


def test_a_sentinel_is_judged_within_its_own_series(refusal):
    rows = [
        f"2024-01-0{n + 1},{s},{v}\n"
        for s, vs in (("a", [1, 2, 999, 3]), ("b", [900, 1100, 999, 950]))
        for n, v in enumerate(vs)
    ]
    assert "999 in 1 row (a.csv line 4)" in refusal("date,s,y\n" + "".join(rows), series="s")
