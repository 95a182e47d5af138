import io
import json
import re
from pathlib import Path

import pandas as pd
import pytest

from nightcast.cli.main import main
from nightcast.schemas.data import DataSpec
from nightcast.schemas.limits import LIMITS
from nightcast.schemas.loading import load_study

CONTENT = """\
Date;No;Sales;Price;Promo;[bold]Note
15.01.2024;3;1.250,5;2,5;0;x
14.01.2024;2;;2,25;1;y
13.01.2024;1;990;3;0;x
"""


@pytest.fixture(autouse=True)
def sales(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "sales.csv").write_text(CONTENT)


def test_inspect_writes_the_rows_as_read_oldest_first(capsys):
    assert main(["inspect", "sales.csv", "--target", "Sales", "--out", "x.parquet"]) == 0
    rows = pd.read_parquet("x.parquet")
    assert list(rows) == ["time", "Date", "No", "Sales", "Price", "Promo", "[bold]Note"]
    assert list(rows["time"]) == list(pd.date_range("2024-01-13", periods=3))
    assert list(rows["Sales"].fillna(-1)) == [990, -1, 1250.5]
    shown = capsys.readouterr().out
    assert all(text in shown for text in ("[bold]Note", "semicolons", "day first", "The calendar is daily"))


def test_inspect_writes_the_panel_after_merging_and_resampling(tmp_path):
    sales = [("b", "01", 1), ("b", "01", 2), ("b", "02", 4), ("a", "01", 8), ("a", "02", 16), ("a", "02", 32)]
    lines = [f"{shop},2024-01-{day},{units},fair" for shop, day, units in sales]
    (tmp_path / "log.csv").write_text("\n".join(["shop,day,Units,series", *lines, ""]))
    settings = ["--set", "data.resample=D", "--set", "data.aggregation=sum", "--set", "data.static=series"]
    arguments = ["log.csv", "--target", "Units", "--series", "shop", *settings, "--panel", "p.parquet"]
    assert main(["inspect", *arguments]) == 0
    assert list(pd.read_parquet("p.parquet").to_dict("list").items()) == [
        ("series", ["a", "a", "b", "b"]),
        ("time", list(pd.date_range("2024-01-01", periods=2)) * 2),
        ("Units", [8, 48, 3, 4]),
        ("series (as written)", ["fair"] * 4),
    ]


@pytest.mark.parametrize("option", ["--out", "--panel"])
def test_inspect_never_writes_over_the_data(tmp_path, capsys, option):
    content = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=3), "y": [1, 2, 3]}).to_parquet()
    (tmp_path / "a.parquet").write_bytes(content)
    assert main(["inspect", "a.parquet", "--target", "y", option, "a.parquet"]) == 2
    assert "one of the data files" in capsys.readouterr().err
    assert (tmp_path / "a.parquet").read_bytes() == content


def test_inspect_needs_no_target(capsys):
    assert main(["inspect", "sales.csv", "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert (found["rows"], found["freq"], found["columns"][2]["max"]) == (3, "D", 1250.5)


def test_inspect_shows_the_reading_and_then_the_problems(capsys):
    assert main(["inspect", "sales.csv", "--target", "Sales", "--set", "data.bounds={Sales: [0, 1000]}"]) == 2
    shown = capsys.readouterr()
    assert "3 rows" in shown.out and 'sales.csv line 2: "1250.5"' in shown.err


def test_inspect_shows_any_name_on_a_terminal_that_knows_only_ascii(tmp_path, monkeypatch):
    (tmp_path / "sales.csv").write_text(CONTENT.replace("Price", "가격"), encoding="utf-8")
    monkeypatch.setattr("sys.stdout", terminal := io.TextIOWrapper(io.BytesIO(), "ascii", write_through=True))
    assert main(["inspect", "sales.csv"]) == 0
    assert rb"\uac00\uaca9" in terminal.buffer.getvalue()


def test_inspect_needs_no_time_to_classify(tmp_path):
    (tmp_path / "iris.csv").write_text("width,kind\n1.5,a\n2.5,b\n")
    assert (
        main(["inspect", "iris.csv", "--target", "kind", "--set", "task=classify", "--out", "x.parquet"]) == 0
    )
    assert pd.read_parquet("x.parquet").to_dict("list") == {"width": [1.5, 2.5], "kind": ["a", "b"]}


def test_init_writes_a_study_that_loads_and_never_overwrites(tmp_path):
    arguments = ["init", "sales.csv", "--target", "Sales", "--horizon", "2"]
    assert main(arguments) == 0
    path = tmp_path / "sales-sales.yaml"
    study, text = load_study(path), path.read_text()
    assert (study.data, study.horizon) == (DataSpec(path=str(tmp_path / "sales.csv"), target="Sales"), 2)
    assert main(arguments) == 2 and path.read_text() == text
    path.write_text(text.replace("  # past", "  past").replace("  # known", "  known"))
    assert (load_study(path).data.past[0], load_study(path).data.known) == ("Price", ("Promo",))


@pytest.mark.parametrize(
    "settings",
    [
        ["holidays=DE-BY"],
        ["name=Shop one", "lookback=2", "metric=mae", "seed=0", "refit=false", "horizon=48h"],
        ["split.test=2024-01-15", "split.validation={steps: 1}", "nightly.keep=2", "data.missing_values=[]"],
        ["models=[ridge, lstm]", "models.lstm.epochs=3"],
        ["task=classify", "data.past=[Price]", "seed=3"],
    ],
)
def test_init_writes_every_setting_that_it_is_given(tmp_path, settings):
    assert main(["init", "sales.csv", "--target", "Promo", *(f"--set={text}" for text in settings)]) == 0
    defaults = [
        "data.target=Promo",
        "name=sales-promo",
        *([] if "task=classify" in settings else ["horizon=7"]),
    ]
    assert load_study(tmp_path / "sales-promo.yaml") == load_study("sales.csv", [*defaults, *settings])


def test_the_manual_lists_every_setting_and_limit():
    page = (Path(__file__).parents[2] / "docs" / "your-data.md").read_text(encoding="utf-8")
    table = page.partition("## Settings")[2]
    assert set(re.findall(r"^\| `(\w+)` \|", table, re.MULTILINE)) == set(DataSpec.model_fields)
    limits = (f"{LIMITS['bytes'] >> 30} GiB", f"{LIMITS['rows']:,}", f"{LIMITS['columns']:,}")
    assert all(f"| {limit} |" in table for limit in limits)
