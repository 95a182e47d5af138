"""Parquet files and folders, as pandas, Arrow and Spark write them."""

import datetime
import decimal
import io
import subprocess
import sys
import uuid

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from nightcast.schemas.data import DataSpec
from nightcast.store.sources import gather_sources

DAYS = pd.date_range("2024-01-01", periods=4)
VALUES = [1.1, 2.5, 3.25, 4.0]
KEYS = [uuid.UUID(int=2**127 + number) for number in (1, 1, 2, 2)]


def parquet(**columns):
    pq.write_table(pa.table({"date": DAYS, "y": VALUES} | columns), buffer := io.BytesIO())
    return buffer.getvalue()


INDEXES = {
    "unnamed times": (DAYS, "2024-01-01", "2024-01-05"),
    "dates": (pd.Index(DAYS.date, name="day"), "2024-01-01", "2024-01-05"),
    "categories": (pd.CategoricalIndex(DAYS, name="day"), "2024-01-01", "2024-01-05"),
    "intervals": (pd.interval_range(DAYS[0], periods=4, name="day"), "2024-01-01", "2024-01-05"),
    "hours": (
        pd.period_range("2024-01-01 05:00", periods=4, freq="h"),
        "2024-01-01 05:00",
        "2024-01-01 09:00",
    ),
    "days": (DAYS.to_period("D"), "2024-01-01", "2024-01-05"),
    "weeks": (pd.period_range("2024-01-03", periods=4, freq="W"), "2024-01-01", "2024-01-29"),
    "months": (pd.period_range("1969-11", periods=4, freq="M", name="month"), "1969-11-01", "1970-03-01"),
    "fiscal quarters": (pd.period_range("2024Q1", periods=4, freq="Q-MAR"), "2023-04-01", "2024-04-01"),
    "years": (pd.period_range("2020", periods=4, freq="Y", name="year"), "2020-01-01", "2024-01-01"),
    "a range of years": (pd.RangeIndex(2020, 2024, name="year"), "2020-01-01", "2024-01-01"),
    "levels": (pd.MultiIndex.from_product([["a"], DAYS.to_period("D")]), "2024-01-01", "2024-01-05"),
}


@pytest.mark.parametrize("kind", INDEXES)
def test_any_pandas_index_gives_the_time(read, kind):
    index, first, following = INDEXES[kind]
    result = read(pd.DataFrame({"y": VALUES}, index).to_parquet())
    assert result["y"] == VALUES
    assert (result.panel["time"][0], pd.Timestamp(result.next_time)) == tuple(
        map(pd.Timestamp, (first, following))
    )


def test_periods_are_read_by_a_process_that_has_written_none(tmp_path):
    # pandas tells Arrow of its types only once it has written or read one.
    pd.DataFrame({"y": VALUES}, pd.period_range("2024-01", periods=4, freq="M")).to_parquet(
        tmp_path / "a.parquet"
    )
    arguments = ["inspect", "a.parquet", "--target", "y", "--panel", "out.parquet"]
    subprocess.run([sys.executable, "-m", "nightcast", *arguments], cwd=tmp_path, check=True)
    times = pd.read_parquet(tmp_path / "out.parquet")["time"]
    assert list(times) == list(pd.date_range("2024-01-01", periods=4, freq="MS"))


UNUSED = {
    "uuid": pa.array([key.bytes for key in KEYS], pa.uuid()),
    "bytes": pa.array([b"\xff\x00", None, b"", b"\x80"]),
    "fixed bytes": pa.array([b"\xff\x00"] * 4, pa.binary(2)),
    "large bytes": pa.array([b"\xff"] * 4, pa.large_binary()),
    "viewed bytes": pa.array([b"\xff"] * 4, pa.binary_view()),
    "coded bytes": pa.array([b"\xff"] * 4).dictionary_encode(),
    "viewed text": pa.array(["a"] * 4, pa.string_view()),
    "json": pa.array(["{}"] * 4, pa.json_()),
    "nulls": pa.nulls(4),
    "lists": pa.array([[1], [], None, [2, 3]]),
    "maps": pa.array([[("a", 1)]] * 4, pa.map_(pa.string(), pa.int8())),
    "structs": pa.array([{"a": 1, "b": {"c": [1]}}, None] * 2),
    "tensors": pa.FixedShapeTensorArray.from_numpy_ndarray(pd.DataFrame([[1, 2]] * 4).to_numpy().copy()),
    "durations": pa.array([1, None, 3, 4], pa.duration("ms")),
    "clocks": pa.array([datetime.time(9, 30)] * 4),
    "halves": pa.array(VALUES).cast(pa.float16()),
    "huge": pa.array([2**64 - 1] * 4, pa.uint64()),
    "truths": pa.array([True, None, False, True]),
    "periods": pa.array(pd.PeriodIndex(["2020-01", None, None, None], freq="M").array),
    "intervals": pa.array(pd.interval_range(0, 4).array),
    "the end of time": pa.array([datetime.date.max] * 4),
}


@pytest.mark.parametrize("kind", UNUSED)
def test_an_unused_column_of_any_type_does_no_harm(read, kind):
    assert read(parquet(other=UNUSED[kind])).raw == read(parquet()).raw


@pytest.mark.parametrize(
    "column",
    [
        pa.array([decimal.Decimal(str(value)) for value in VALUES], pa.decimal128(38, 18)),
        pa.array(VALUES).dictionary_encode(),
        pa.array([str(value).encode() for value in VALUES]),
        pa.array([datetime.timedelta(seconds=value) for value in VALUES]),
    ],
    ids=lambda column: str(column.type),
)
def test_a_target_of_any_type_gives_the_same_numbers(read, column):
    assert read(parquet(y=column))["y"] == VALUES


@pytest.mark.parametrize(
    ("column", "names"),
    [
        (UNUSED["uuid"], list(map(str, KEYS))),
        (pa.array([b"north", b"north", b"south", b"south"]), ["north", "north", "south", "south"]),
        (pa.array([b"\xfe", b"\xfe", b"\xff", b"\xff"]), ["fe", "fe", "ff", "ff"]),
    ],
)
def test_bytes_can_name_series(read, column, names):
    assert list(read(parquet(key=column), series="key").panel["series"]) == names


def test_a_duration_beside_a_date_is_the_time_of_day(read):
    hours = pd.to_timedelta([22, 23, 0, 1], unit="h")
    result = read(parquet(date=DAYS[[0, 0, 1, 1]], time=hours))
    assert list(result.panel["time"]) == list(pd.date_range("2024-01-01 22:00", periods=4, freq="h"))


def test_nested_names_are_joined_and_lists_are_refused(read, refusal):
    assert (
        read(parquet(sales=[{"net": value} for value in VALUES]), target="sales.net")["sales.net"] == VALUES
    )
    levels = pd.DataFrame({("Close", "MA"): VALUES, ("Open", "MA"): 0.5, ("Open", "V"): VALUES}, DAYS)
    result = read(levels.to_parquet(), target="Close", past="Open V")
    assert result["Close"] == result["Open V"] == VALUES
    assert 'column "y" holds lists' in refusal(parquet(y=UNUSED["lists"]))


@pytest.fixture
def partitioned(tmp_path):
    """A folder as Spark leaves it, whose series and times are both only in its folders' names."""
    rows = pd.DataFrame({"store": ["007"] * 4 + ["a/b c"] * 4, "day": list(DAYS.date) * 2, "y": range(8)})
    folder = tmp_path / "sales"
    rows.to_parquet(folder, partition_cols=["store", "day"])
    last = folder / "store=007" / "day=2024-01-04"
    rows[["y"]][:0].to_parquet(last / "part-9.parquet")
    for marker in (folder / "_SUCCESS", last / "_SUCCESS", last / ".part-9.parquet.crc"):
        marker.touch()
    return folder


@pytest.mark.parametrize("pattern", ["", "*/*/*.parquet", "**/*.parquet", "**/*", "store=*"])
def test_a_partitioned_folder_keeps_its_partition_columns(read, partitioned, pattern):
    result = read(path=str(partitioned / pattern), series="store")
    assert list(result.panel["series"]) == ["007"] * 4 + ["a/b c"] * 4
    assert (list(result.panel["time"]), result["y"]) == (list(DAYS) * 2, list(range(8)))


def test_renaming_a_partition_changes_the_digest(partitioned):
    data = DataSpec(path=str(partitioned))
    before = gather_sources(data, partitioned).digest
    (partitioned / "store=007").rename(partitioned / "store=008")
    assert gather_sources(data, partitioned).digest != before


def test_text_files_are_partitioned_too_and_their_own_columns_win(read, tmp_path):
    for folder, day in (("promo=1/y=0", 1), ("promo=__HIVE_DEFAULT_PARTITION__/y=0", 2), ("promo=3/y=0", 3)):
        (tmp_path / "sales" / folder).mkdir(parents=True)
        (tmp_path / "sales" / folder / "000.csv").write_text(f"date,y\n2024-01-0{day},{day}\n")
    result = read(path=str(tmp_path / "sales"), past="promo")
    assert (result["y"], result["promo"]) == ([1, 2, 3], [1, None, 3])


def test_a_folder_that_is_not_one_plain_table_is_refused(refusal, partitioned, tmp_path):
    assert "is a folder. Name a file" in refusal(path=str(tmp_path))
    (partitioned / "_delta_log").mkdir()
    assert "is a Delta table" in refusal(path=str(partitioned))
