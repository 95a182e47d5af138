"""Any long table that pandas writes reads back as pandas reads it, whatever its series are called."""

import csv
import io
import os
import random

import pandas as pd
import pytest

CASES = int(os.environ.get("NIGHTCAST_ROUND_TRIPS", 120))
IDS = {
    "plain": ["Q1", "Q10", "Flour", "north east", "Zürich", "서울"],
    "like dates": ["Q100", "Q101", "Q2024", "2024-01-05", "1/2/2020", "Mar 12", "18-24", "2020W1", "MAY5"],
    "like clocks": ["10:30", "7am", "9h15", "12:00:01"],
    "like comments": ["#2 pencil", "# of units", "#", "#12", "#N/A", "//server", "#a", "## b"],
    "like totals": ["Total", "Grand total", "Sum", "Average", "Count", "Source: us", "Subtotal A"],
    "like missing": ["NA", "null", "None", "nan", "N/A", "-", "?", ".", "---", "*"],
    "like numbers": ["007", "7", "0070", "1.50", "1.5", "1e5", "20240101", "-3", "1,234", "$5", "2021"],
    "quoted": ['5" disk', '"best"', "O'Neil", "'90s", "'a'", '"', 'a, "b"', '="1"', "back\\"],
    "delimited": ["a,b", "a;b;c;d", "a|b|c|d", "a\tb", "x, y; z", ",", ";", "two\nlines"],
    "like the header": ["id", "y", "when", "Date", "time", "sep=;", "<html>"],
}
TIME_FORMATS = {
    "D": ["%Y-%m-%d", "%Y-%m-%d", "%Y%m%d", "%b %d, %Y"],
    "h": ["%Y-%m-%d %H:%M:%S"],
    "MS": ["%Y-%m-%d", "%b %Y"],
}


def write(rng):
    """The text of a random long table, its delimiter, and its time column's name and format."""
    kinds = rng.sample(list(IDS), rng.choice([1, 1, 2, 3]))
    pool = [name for kind in kinds for name in IDS[kind]] + rng.choice([[], ["Salt"]])
    ids = rng.sample(pool, rng.randint(1, min(len(pool), 8)))
    freq = rng.choice(list(TIME_FORMATS))
    times = pd.date_range("2023-03-01", periods=rng.choice([4, 9, 30]), freq=freq)
    time_name, time_format = rng.choice(["Date", "time", "when"]), rng.choice(TIME_FORMATS[freq])

    table = pd.MultiIndex.from_product([ids, times], names=["id", time_name]).to_frame(index=False)
    table["y"] = [round(rng.uniform(-20, 80), 2) for _ in range(len(table))]
    if rng.random() < 0.3:
        table.loc[table[time_name] == times[rng.choice([0, 1, -1])], "y"] = None
    if rng.random() < 0.3:
        table["remark"] = [rng.choice(pool) for _ in range(len(table))]
    order = rng.choice([table.index, table.index[::-1], table.sort_values(time_name, kind="stable").index])
    table = table.loc[order, rng.sample(list(table), table.shape[1])]
    delimiter = rng.choice(",,,;\t|")
    text = table.to_csv(
        sep=delimiter,
        index=rng.random() < 0.2,
        date_format=time_format,
        quoting=rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_MINIMAL, csv.QUOTE_NONNUMERIC]),
    )
    return text, delimiter, time_name, time_format


@pytest.mark.parametrize("seed", range(CASES))
def test_a_long_table_reads_back_as_pandas_reads_it(read, seed):
    text, delimiter, time_name, time_format = write(random.Random(seed))
    expected = pd.read_csv(io.StringIO(text), sep=delimiter, dtype=str, keep_default_na=False)
    valued = expected[expected["y"] != ""]
    times = pd.to_datetime(valued[time_name], format=time_format)

    # Where another column may hold dates too, only the user can say which is the time.
    result = read(text, series="id", time=time_name if "remark" in expected else ())

    panel = result.panel.dropna()
    assert result.profile.rows == len(expected)
    assert sorted(zip(panel["series"], panel["time"], panel["target:y"], strict=True)) == sorted(
        zip(valued["id"], times, valued["y"].astype(float), strict=True)
    )
