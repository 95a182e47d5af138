import json

import pandas as pd
import pytest

from nightcast.cli.inspect import inspect_command
from nightcast.cli.main import main
from nightcast.schemas.data import DataSpec

# Each file, and the step after its last observed value.
WILD = {
    "investing_en_bitcoin.csv": "2024-05-07",
    "investing_ko_eurkrw.csv": "2022-07-21",
    "excel_serial_dates_bitcoin.csv": None,
    "nasdaq_AAPL.csv": "2020-03-02",
    "yfinance_3row_header_BTC.csv": "2025-08-01",
    "yfinance_mixed_offsets_MA.csv": "2026-07-21",
    "fred_DCOILWTICO.csv": "2019-11-18",
    "binance_klines_noheader_15m.csv": "2021-02-28 17:45:00+00:00",
    "AirQualityUCI.csv": "2005-04-04 15:00:00",
    "noaa_co2_mm_mlo.csv": "2020-10-01",
    "kma_seoul_cp949.csv": "1970-03-02",
    "bmkg_laporan_iklim_harian.xlsx": "2020-12-01",
    "ieso_demand_2023.csv": "2024-01-01",
    "entsoe_dayahead_2018.csv": "2018-10-01 00:00:00+02:00",
    "datamarket_melbourne_min_temp.csv": "1991-01-01",
    "shampoo_1-01.csv": None,
    "nasa_power_monthly_wide.csv": "2026-01-01",
}


def settings_for(real_data, name):
    expected = json.loads((real_data / "wild" / "expected.json").read_bytes())[name]
    settings = {"path": str(real_data / "wild" / name), "target": str(expected["target"])}
    return settings | ({"missing_values": [-200]} if name == "AirQualityUCI.csv" else {}), expected


@pytest.mark.parametrize("name", [name for name in WILD if WILD[name]])
def test_an_export_is_read_as_its_publisher_meant(real_data, tmp_path, capsys, name):
    settings, expected = settings_for(real_data, name)
    inspect_command(DataSpec(**settings), tmp_path / "x.parquet", as_json=True)
    rows = pd.read_parquet(tmp_path / "x.parquet")
    values = rows[settings["target"]]
    last = None if pd.isna(values.iloc[-1]) else values.iloc[-1]
    assert {
        "rows": len(rows),
        "first_timestamp": rows["time"].iloc[0].isoformat(),
        "last_timestamp": rows["time"].iloc[-1].isoformat(),
        "first_value": values.iloc[0],
        "last_value": last,
        "missing_target": values.isna().sum(),
        "target_min": values.min(),
        "target_max": values.max(),
        "duplicate_timestamps": rows["time"].duplicated().sum(),
    }.items() <= expected.items()
    assert json.loads(capsys.readouterr().out)["rows"] == expected["rows"]


@pytest.mark.parametrize("name", [name for name in WILD if WILD[name]])
def test_an_export_continues_on_its_own_calendar(real_data, read, name):
    assert read(**settings_for(real_data, name)[0]).next_time == WILD[name]


@pytest.mark.parametrize(
    ("name", "cause"),
    [("excel_serial_dates_bitcoin.csv", 'line 2: "65.372.9"'), ("shampoo_1-01.csv", 'line 2: "1-01"')],
)
def test_a_damaged_export_is_refused_with_the_cause(real_data, refusal, name, cause):
    assert cause in refusal(**settings_for(real_data, name)[0])


FAULTS = [
    "binary_column.parquet",
    "fiscal_periods.csv",
    "hidden_sheet.xlsx",
    "ids_like_comments.csv",
    "ids_like_dates.csv",
    "new_open_day.csv",
    "order_lines.csv",
    "period_index.parquet",
    "point_thousands.txt",
    "two_whole_times.csv",
]


@pytest.mark.parametrize("name", FAULTS)
def test_a_file_with_a_known_trap_gives_the_right_panel(real_data, tmp_path, capsys, name):
    expected = json.loads((real_data / "faults" / "expected.json").read_bytes())[name]
    settings = [f"--set=data.{key}={value}" for key, value in expected["data"].items()]
    command = ["inspect", str(real_data / "faults" / name), *settings, "--panel", str(tmp_path / "x.parquet")]
    status = main(command)
    if status and expected["may_refuse"]:
        assert "Set data.decimal" in capsys.readouterr().err
        status = main([*command, '--set=data.decimal=","'])
    assert status == 0
    panel = pd.read_parquet(tmp_path / "x.parquet")
    assert {
        "rows": panel["y"].count(),
        "first": str(panel["time"].min()),
        "last": str(panel["time"].max()),
        "total": panel["y"].sum(),
    }.items() <= expected.items()


def test_a_real_sentinel_stops_the_run(real_data, refusal):
    message = refusal(path=str(real_data / "wild" / "AirQualityUCI.csv"), target="CO(GT)", past="NOx(GT)")
    assert 'Column "CO(GT)" has -200 in 1,683 rows' in message
    assert 'Column "NOx(GT)" has -200' in message


def test_quoted_thousands_are_numbers_in_both_google_files(real_data, read):
    train, test = (
        str(real_data / "studies" / f"Google_Stock_Price_{part}.csv") for part in ("Train", "Test")
    )
    result = read(path=train, test_path=test, target="Close", past="Volume")
    assert (len(result.panel), result.profile.test_start) == (1278, 1258)
    assert (max(result["Close"]), result["Volume"][0], result["Volume"][-1]) == (
        1216.83,
        7_380_500,
        2_160_600,
    )
    assert result.layout.calendar.exchange == "XNYS"


def test_beijing_keeps_its_pressure_of_999_and_fills_nothing(real_data, read):
    result = read(path=str(real_data / "studies" / "PRSA*.csv"), target=["pm2.5", "PRES"])
    assert (len(result.panel), result["pm2.5"].count(None)) == (43_824, 2067)
    assert 999 in result["PRES"]
