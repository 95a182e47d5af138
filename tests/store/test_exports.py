import os
from datetime import datetime

import openpyxl
import pandas as pd
import pytest

from nightcast import InputError
from nightcast.cli.main import main
from nightcast.store.exports import export


def exported_cells(table, folder):
    export(folder / "out.XLSX", table)
    with (folder / "out.XLSX").open("rb") as file:
        columns = openpyxl.load_workbook(file).active.iter_cols()
    return {column[0].value: column[1:] for column in columns}


def values(cells):
    return [cell.value for cell in cells]


def test_a_workbook_holds_numbers_and_dates_as_such(tmp_path):
    table = pd.DataFrame({"time": pd.to_datetime(["2024-02-29", "2024-03-01"]), "forecast": [-1.5, None]})
    cells = exported_cells(table, tmp_path)
    assert values(cells["time"]) == [datetime(2024, 2, 29), datetime(2024, 3, 1)]
    assert cells["time"][0].number_format == "yyyy-mm-dd"
    assert values(cells["forecast"]) == [-1.5, None]


def test_text_stays_text_in_a_workbook(tmp_path):
    names = ["=1+1", "{=A1}", "007", "-x", "#N/A", "http://example.com", "<r>a & b</r>", "2024-01-01", "東京"]
    cells = exported_cells(pd.DataFrame({"=series": pd.Categorical(names)}), tmp_path)["=series"]
    assert values(cells) == names
    assert {(cell.data_type, cell.hyperlink) for cell in cells} == {("s", None)}


def test_a_workbook_tells_the_repeated_hour_apart_by_its_offset(tmp_path):
    times = pd.date_range("2024-10-27 00:00", periods=2, freq="h", tz="UTC").tz_convert("Europe/Berlin")
    cells = exported_cells(pd.DataFrame({"time": times}), tmp_path)
    assert values(cells["time"]) == [datetime(2024, 10, 27, 2)] * 2
    assert values(cells["time_utc_offset"]) == ["+02:00", "+01:00"]


def test_dates_before_excels_calendar_are_written_as_text(tmp_path):
    cells = exported_cells(pd.DataFrame({"time": pd.to_datetime(["1871-01-01"])}), tmp_path)
    assert values(cells["time"]) == ["1871-01-01"]


def test_more_rows_than_a_worksheet_holds_are_refused(tmp_path):
    with pytest.raises(InputError, match="holds 1,048,575 rows, and there are 1,048,576"):
        export(tmp_path / "out.xlsx", pd.DataFrame({"forecast": range(2**20)}))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("out", "message"),
    [
        ("sqlite:///f.db", "not a sqlite:// URL"),
        ("s3://me:hunter2@bucket/f.csv", "not a s3:// URL"),
        ("f.xls", "End it in .csv, .parquet or .xlsx"),
        ("forecast", "End it in .csv, .parquet or .xlsx"),
        (".", "is a folder"),
        ("Sales.CSV", "among the study's own files"),
        ("linked.csv", "among the study's own files"),
    ],
)
def test_predict_refuses_a_bad_out_before_it_looks_for_a_model(tmp_path, monkeypatch, capsys, out, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "sales.csv").write_text("day,sales\n")
    os.link("sales.csv", "linked.csv")
    assert main(["predict", "sales.csv", "--target", "sales", "--out", out]) == 2
    error = capsys.readouterr().err
    assert message in error and "hunter2" not in error
    assert sorted(path.name for path in tmp_path.iterdir()) == ["linked.csv", "sales.csv"]
