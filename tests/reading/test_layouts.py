"""The same table, saved in the ways that people save it."""

import datetime
import gzip
import io
import zipfile

import openpyxl
import pandas as pd
import pytest

from nightcast.schemas import limits

DAYS = [f"2024-01-{day}" for day in range(13, 19)]
VALUES = [1.5, 2.25, 30.0, -4.5, 5.75, 6.5]
BODY = "".join(f"{day},{value}\n" for day, value in zip(DAYS, VALUES, strict=True))
PLAIN = "date,y\n" + BODY
LINES = BODY.splitlines(keepends=True)


def zipped(text):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("a.csv", text)
    return buffer.getvalue()


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(buffer := io.BytesIO())
    return buffer.getvalue()


SHEET = [["date", "y"], *([datetime.date.fromisoformat(d), v] for d, v in zip(DAYS, VALUES, strict=True))]
SAME = {
    "crlf": PLAIN.replace("\n", "\r\n"),
    "cr": PLAIN.replace("\n", "\r"),
    "no final line end": PLAIN.strip(),
    "bom": PLAIN.encode("utf-8-sig"),
    "utf-16 tabs": PLAIN.replace(",", "\t").encode("utf-16"),
    "semicolons": PLAIN.replace(",", ";").replace(".", ","),
    "bars": PLAIN.replace(",", "|"),
    "sep line": "sep=;\n" + PLAIN.replace(",", ";"),
    "titles": "Sales report, January\n\nExported,2024-02-01\nRows,6\n\n" + PLAIN,
    "padded titles": "Report,\n2024-02-01,\n,\n" + PLAIN,
    "title naming the target": "Variable,y\n" + PLAIN,
    "a small table above": "lat,lon,height\n52.5,13.4,38\n\n" + PLAIN,
    "comments": "# one, two\n# three\ndate,y\n"
    + "".join([*LINES[:2], "# recalibrated, twice\n", *LINES[2:]]),
    "commented header": "# about\n# date,y\n" + BODY,
    "units": "date,y\n,kWh\n" + BODY,
    "ruled header": "date,y\n----,--\n" + BODY,
    "three headers": "Price,y\nTicker,ABC\nDate,\n" + BODY,
    "repeated header": "date,y\n" + "".join([*LINES[:3], "date,y\n", *LINES[3:]]),
    "total": PLAIN + "Total,41.5\n",
    "total under a column named like a time": "date,y,min\n" + BODY.replace("\n", ",1\n") + "Total,41.5,6\n",
    "address in a cell": "date,y,place\n" + BODY.replace("\n", ',"1 High St\nLeeds, LS1, UK\n"\n'),
    "another date, often absent": "sent,date,y\n"
    + "".join(f"{sent},{line}" for sent, line in zip(["soon", *DAYS[:4], ""], LINES, strict=True)),
    "unlabelled total": PLAIN + ",41.5\n",
    "notes below": PLAIN + "\nSource: the office, 2024, page 3\n(6 rows affected)\n",
    "blank rows and columns": ",,,\n" + "".join(f",{line},\n,,,\n" for line in PLAIN.splitlines()),
    "spaces and case": " DATE , Y \n" + BODY.replace(",", " , "),
    "newest first": "date,y\n" + "".join(LINES[::-1]),
    "unsorted": "date,y\n" + "".join(LINES[1::2] + LINES[::2]),
    "short header": "date,y\n" + BODY.replace("\n", ",7.5\n"),
    "row names": "date,y\n" + "".join(f"{n + 1},{line}" for n, line in enumerate(LINES)),
    "unheaded dates": "y\n" + BODY,
    "index column": ",date,y\n" + "".join(f"{n},{line}" for n, line in enumerate(LINES)),
    "line break in a cell": "date,y,note\n" + BODY.replace("\n", ',"a\nb"\n'),
    "padded with NUL": "date,y\n" + BODY.replace("\n", "\0\0\n"),
    "gzip": gzip.compress(PLAIN.encode()),
    "zip": zipped(PLAIN),
    "parquet": pd.DataFrame({"y": VALUES}, pd.DatetimeIndex(DAYS, name="date")).to_parquet(),
    "xlsx": workbook(About=[["Read me"]], Data=[["Report"], [], *SHEET, [], ["Source: us"]]),
}


@pytest.mark.parametrize("name", SAME)
def test_every_form_gives_the_same_panel_bytes(read, name):
    result = read(SAME[name])
    assert (result.times, result["y"]) == (DAYS, VALUES)
    assert result.raw == read(PLAIN).raw
    assert not result.profile.cut_short


@pytest.mark.parametrize(
    ("encoding", "name"),
    [
        ("cp1252", "Temp (°C)"),
        ("cp1252", "Größe €"),
        ("cp949", "평균기온(℃)"),
        ("utf-8", "€"),
        ("utf-16", "종가"),
    ],
)
def test_names_survive_their_encoding(read, encoding, name):
    assert read(f"date,{name}\n{BODY}".encode(encoding), target=name)[name] == VALUES


def test_another_code_page_is_a_setting(read, refusal):
    content = f"date,Цена\n{BODY}".encode("cp1251")
    assert "data.encoding" in refusal(content, target="Цена")
    assert read(content, target="Цена", encoding="cp1251")["Цена"] == VALUES


def test_without_a_header_columns_are_numbered(read):
    assert read(BODY, target=1)["1"] == VALUES


def test_every_line_that_is_not_data_is_counted(read):
    lines = ["Report", "", "date,y", *LINES[:2], "", "# checked", "date,y", *LINES[2:], "", "Total,41.5"]
    result = read("".join(f"{line.strip()}\n" for line in lines))
    assert result["y"] == VALUES
    for told in (
        "Skipped 2 lines above it",
        "Skipped 2 blank lines (a.csv line 6, line 13)",
        "Skipped 1 comment (a.csv line 7)",
        "Skipped 1 repeated header (a.csv line 8)",
        "a footer of 1 line from line 14",
    ):
        assert told in result.notes


@pytest.mark.parametrize(
    "ids", [["Q1", "Q100", "Q101", "Q102"], ["#2 pencil", "Salt"], ["a", "Total"], ["#a"]]
)
@pytest.mark.parametrize("header", ["Report\n\nid,date,y\n", ""])
def test_a_series_name_never_makes_a_line_a_title_comment_or_footer(read, ids, header):
    content = header + "".join(f"{name},{line}" for name in ids for line in LINES) + "Total,,99\n"
    result = read(content, series="id") if header else read(content, series=0, target=2)
    assert list(result.panel["series"]) == [name for name in sorted(ids) for _ in DAYS]


@pytest.mark.parametrize("ids", [["a", "Total"], ["#a", "#b"], ["Q1", "Q100", "Q101", "Q102"]])
def test_without_a_time_a_line_with_a_target_is_data(read, ids):
    content = "id,y\n" + "".join(f"{name},{value}\n" for name in ids for value in VALUES)
    assert read(content, series="id", time="row")["y"] == VALUES * len(ids)


def test_the_header_line_can_be_stated(read):
    assert read("x,y\n1,2\n" + PLAIN, header=3)["y"] == VALUES


def test_two_sheets_with_the_columns_need_a_choice(read, refusal):
    content = workbook(North=SHEET, South=[SHEET[0], *([day, 1.234] for day in DAYS)])
    assert '"North", "South" all have' in refusal(content)
    assert read(content, sheet="south")["y"] == [1.234] * 6


def test_files_under_a_glob_are_stacked_by_name(read):
    swapped = "".join(f"{value};{day}\n" for day, value in zip(DAYS[3:], VALUES[3:], strict=True))
    files = {"p1.csv": "date,y\n" + "".join(LINES[:4]), "p2.csv": "Y;Date\n" + swapped}
    result = read(files=files, path="p*.csv")
    assert result["y"] == VALUES
    assert "Dropped 1 duplicate row (p2.csv line 2)" in result.notes


@pytest.mark.parametrize("last", ["2024-01-19", "2024-0", "2", '2024-01-19,"7.', '2024-01-19,"7.\n\n'])
def test_a_cut_last_line_is_flagged_and_left_out(read, last):
    result = read(PLAIN + last)
    assert (result["y"], result.profile.cut_short) == (VALUES, True)


def test_a_missing_line_end_is_told_from_a_cut(read):
    assert (read(PLAIN.strip()).profile.unterminated, read(PLAIN).profile.unterminated) == (True, False)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "a.csv has no rows"),
        (PLAIN + "\ndate,cost\n2024-01-19,1\n", 'line 9: "date cost" looks like the header of another'),
        ("date,y\n", "a header but no rows"),
        ("<!DOCTYPE html><html>", "is not a table"),
        (gzip.compress(PLAIN.encode())[:-12], "cut short"),
        ("date,sales\n" + BODY, 'no column "y" (data.target). Its columns are "date", "sales"'),
        ("date,y,y\n" + BODY.replace("\n", ",1\n"), 'more than one column called "y"'),
        (PLAIN.replace("30.0", "1,030.0"), "a.csv line 4: 3 fields where the table has 2"),
        ("date,y\n" + BODY.replace(".", ","), '"1,5" under "y" may be one number'),
        (PLAIN.replace("2.25", '"2.25'), "line 3: a quote"),
    ],
)
def test_a_broken_file_is_refused_with_the_cause(refusal, content, message):
    assert message in refusal(content)


@pytest.mark.parametrize(("unit", "most"), [("rows", 5), ("columns", 1), ("bytes", 400)])
def test_limits_hold_after_decompression(refusal, monkeypatch, unit, most):
    monkeypatch.setitem(limits.LIMITS, unit, most)
    assert f"more than {most} {unit}" in refusal(gzip.compress((PLAIN + " " * 1000).encode()))


def test_a_column_for_each_series(read):
    result = read("date,North,South\n2024-01-01,1,\n2024-01-02,2,20\n2024-01-03,3,30\n", wide="series")
    assert list(result.panel["series"]) == ["North"] * 3 + ["South"] * 2
    assert result["y"] == [1, 2, 3, 20, 30]


@pytest.mark.parametrize(
    ("header", "times"),
    [
        ("2020,2021,2022", ["2020-01-01", "2021-01-01", "2022-01-01"]),
        ("1/22/20,1/23/20,1/24/20", ["2020-01-22", "2020-01-23", "2020-01-24"]),
        ("d_1,d_2,d_3", ["0", "1", "2"]),
    ],
)
def test_a_column_for_each_step(read, header, times):
    result = read(f"Title\ncountry,{header}\nChad,1,5,3\nPeru,4,9,6\n", wide="steps")
    assert (result.times, result["y"]) == (times * 2, [1, 5, 3, 4, 9, 6])
    assert list(result.panel["series"].cat.categories) == ["Chad", "Peru"]


@pytest.mark.parametrize("ids", [["Q1", "Q100", "Q101", "Q102"], ["#a", "#b", "c"]])
def test_a_wide_table_keeps_every_series_but_not_its_total(read, ids):
    rows = "".join(f"{name},1,5,3\n" for name in [*ids, "Total"])
    result = read(f"id,2020-01,2020-02,2020-03\n{rows}", wide="steps", series="id")
    assert list(result.panel["series"].cat.categories) == ids


def test_months_as_columns_are_unpivoted_without_the_annual_figure(read):
    months = "Jan,Feb,Mar,Apr,May,Jun,Jul,Aug,Sep,Oct,Nov,Dec"
    rows = "".join(f"{2020 + n},{','.join(str(12 * n + m) for m in range(12))},500\n" for n in range(2))
    result = read(f"Year,{months},Annual\n{rows}")
    assert (result["y"], result.next_time) == (list(range(24)), "2022-01-01")


def test_files_from_two_locales_keep_their_own_decimal_marks(read):
    files = {"b.csv": "date;y;x\n2024-01-19;1,234;0,5\n2024-01-20;7;1\n"}
    assert read(PLAIN, files=files, path=["a.csv", "b.csv"])["y"] == [*VALUES, 1.234, 7]
