"""A frame of any shape gives the panel that a tidy CSV of its rows gives."""

from datetime import date, datetime
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import nightcast
from nightcast.flows.arguments import with_snapshots
from nightcast.flows.run import read_panel
from nightcast.schemas.limits import LIMITS
from nightcast.store.sources import gather_sources

BY_STORE = {"target": "units", "series": "store"}


@pytest.fixture
def read(tmp_path_factory):
    def panel(source, **settings):
        steps = nightcast.InlineRunner(tmp_path_factory.mktemp("steps"))
        study = with_snapshots(nightcast.load_study(source, **settings), steps.folder)
        return read_panel(steps, gather_sources(study.data, steps.folder), study.data).read()

    return panel


def assert_holds(panel, stores):
    assert list(panel["series"]) == list(stores["store"])
    assert list(panel["time"]) == list(stores["day"])
    assert list(panel["target:units"]) == list(stores["units"])


def with_day(change):
    return lambda rows: rows.assign(day=change(rows["day"]))


def unnamed(*levels):
    return lambda rows: rows.set_index(list(levels)).rename_axis([None] * len(levels))


SHAPES = {
    "columns": lambda rows: rows,
    "shuffled": lambda rows: rows.sample(frac=1, random_state=0),
    "row numbers like years": lambda rows: rows.set_axis(range(1800, 1800 + len(rows))),
    "index": lambda rows: rows.set_index("day"),
    "index and column": lambda rows: rows.set_index(["store", "day"], drop=False),
    "unnamed index": unnamed("day"),
    "unnamed levels": unnamed("day", "store"),
    "unnamed levels of text": lambda rows: unnamed("day", "store")(rows.astype({"day": str})),
    "periods": lambda rows: rows.set_index("day").to_period("D"),
    "dates": with_day(lambda days: days.dt.date),
    "timestamps as objects": with_day(lambda days: days.astype(object)),
    "dates among text": with_day(lambda days: days.dt.date.where(days.index % 2 == 0, days.astype(str))),
    "categories": lambda rows: rows.astype("category"),
    "nullable": lambda rows: rows.convert_dtypes(),
    "arrow types": lambda rows: rows.convert_dtypes(dtype_backend="pyarrow"),
    "objects": lambda rows: rows.astype(object),
    "sparse": lambda rows: rows.astype({"units": "Sparse[float]"}),
    "decimals": lambda rows: rows.assign(units=rows["units"].astype(str).map(Decimal)),
    "odd bystanders": lambda rows: rows.assign(a=[[1], {}, object()] * 120, b=1j, c=[2**70] * 360, d=None),
    "polars": pl.from_pandas,
    "polars categories": lambda rows: pl.from_pandas(rows).cast({"store": pl.Categorical, "day": pl.Date}),
    "arrow": pa.table,
    "arrow stream": lambda rows: pa.table(rows).to_reader(max_chunksize=50),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_a_frame_is_read_whatever_its_shape_and_is_left_as_it_was(read, stores, shape):
    frame = SHAPES[shape](stores)
    before = frame.copy() if isinstance(frame, pd.DataFrame) else None
    assert_holds(read(frame, **BY_STORE), stores)
    if before is not None:
        pd.testing.assert_frame_equal(frame, before)


def test_a_series_gives_its_target_and_a_multiindex_its_series(read, stores):
    units = stores.set_index(["store", "day"])["units"]
    assert_holds(read(units), stores)
    assert_holds(read(units, time="day"), stores)
    assert_holds(read(units.rename(None).rename_axis([None, None]), target="units", time="when"), stores)


def test_levels_that_are_part_of_the_time_or_an_input_are_no_series(read):
    levels = {"date": pd.date_range("2024-01-01", periods=3), "hour": range(24), "plant": ["a"]}
    load = pd.Series(np.arange(72.0), pd.MultiIndex.from_product(levels.values(), names=levels))
    panel = read(load, static="plant")
    assert list(panel["time"]) == list(pd.date_range("2024-01-01", periods=72, freq="h"))
    assert set(panel["series"]) == {""}


@pytest.mark.parametrize(
    ("index", "times"),
    [
        (pd.period_range("2020-01", periods=30, freq="M"), pd.date_range("2020-01", periods=30, freq="MS")),
        (pd.RangeIndex(1990, 2020), pd.date_range("1990", periods=30, freq="YS")),
        2 * (pd.date_range("2024-10-26 12:00", periods=30, freq="h", tz="Europe/Berlin"),),
    ],
)
def test_months_years_and_zoned_hours_in_an_unnamed_index_are_the_time(read, index, times):
    panel = read(pd.Series(np.arange(30) ** 2, index))
    assert list(map(str, panel["time"])) == list(map(str, times))


@pytest.mark.parametrize("in_utc", [0, 10])
def test_zoned_times_held_as_objects_keep_their_instants(read, in_utc):
    hours = pd.date_range("2024-10-26 12:00", periods=30, freq="h", tz="Europe/Berlin")
    times = [*hours[:in_utc].tz_convert("UTC").to_pydatetime(), *hours[in_utc:].to_pydatetime()]
    frame = pd.DataFrame({"time": pd.Series(times, dtype=object), "load": np.arange(30) ** 2})
    assert list(read(frame, target="load")["time"]) == list(hours)


def test_times_listed_with_dates_keep_their_hour(read):
    times = [date(2024, 1, 1), *(datetime(2024, 1, 1, hour) for hour in range(1, 24))]
    panel = read(pd.DataFrame({"time": times, "load": np.arange(24) ** 2}), target="load")
    assert list(panel["time"].dt.hour) == list(range(24))


def test_column_names_need_not_be_text(read, stores):
    numbered = stores.set_axis(range(4), axis="columns")
    assert list(read(numbered, target=2, series=0, time=np.int64(1))["target:2"]) == list(stores["units"])
    wide = stores.pivot(index="store", columns="day", values="units")
    assert_holds(read(wide, wide="steps", **BY_STORE), stores)
    levels = stores.pivot(index="day", columns="store", values=["units"])
    assert list(read(levels, target="units store 2")["target:units store 2"]) == list(
        stores["units"][120:240]
    )


def test_mixed_cells_and_missing_values_are_read_as_in_a_file(read, stores, tmp_path):
    stores = stores.astype({"units": object})
    stores.loc[1:5, "units"] = ["1,234.5", None, pd.NA, "n/a", 7]
    stores.to_csv(tmp_path / "stores.csv", index=False)
    panel = read(stores, **BY_STORE)
    np.testing.assert_array_equal(panel["target:units"][1:6], [1234.5, np.nan, np.nan, np.nan, 7])
    pd.testing.assert_frame_equal(panel, read(tmp_path / "stores.csv", **BY_STORE))


def test_future_and_joined_inputs_may_be_frames(read, stores, tmp_path):
    one = stores[:120].assign(price=1.0)
    future = pl.DataFrame({"day": [date(2024, 4, 30), date(2024, 5, 1)], "price": [2.0, 3.0]})
    heat = pd.Series(np.arange(120.0), pd.DatetimeIndex(one["day"]), name="heat")
    heat.rename("rain").to_csv(tmp_path / "rain.csv")
    joins = [{"path": heat, "delay": "1"}, tmp_path / "rain.csv"]
    panel = read(one, target="units", known="price", past=["heat", "rain"], future=future, join=joins)
    assert list(panel["known:price"][-3:]) == [1, 2, 3]
    assert (panel["past:heat"][50], panel["past:rain"][50]) == (49, 50)


def test_a_frame_may_stand_in_a_mapping_or_replace_a_study_files_data(read, stores, tmp_path):
    (tmp_path / "shop.yaml").write_text(
        "data: {path: 'sqlite:///shop.db', query: select 1, target: units, series: store}"
    )
    assert_holds(read(tmp_path / "shop.yaml", data=stores), stores)
    assert_holds(read({"data": {"path": stores, **BY_STORE}}), stores)
    assert_holds(read(stores, data=BY_STORE), stores)


def test_a_loaded_study_holds_its_own_copy_of_the_frame(read, stores, make_stores):
    study = nightcast.load_study(stores, **BY_STORE)
    stores["units"] = 0
    assert (study.name, study.data.path) == ("frame-units", ("<frame>",))
    assert_holds(read(study, horizon=3), make_stores())
    assert_holds(read(study, path=make_stores(130)), make_stores(130))
    with pytest.raises(nightcast.InputError, match="Pass it again"):
        nightcast.load_study(study.model_dump())


def test_only_a_change_of_content_changes_the_snapshot(stores, tmp_path):
    def snapshot(frame):
        return with_snapshots(nightcast.load_study(frame, **BY_STORE), tmp_path).data.path

    first = snapshot(stores)
    assert snapshot(pd.concat([stores[:100], stores[100:]])) == first
    stores.loc[200, "units"] += 0.1
    assert snapshot(stores) != first


def test_the_issue_time_may_be_a_timestamp(stores):
    study = nightcast.load_study(stores, as_of=pd.Timestamp("2024-04-01 06:00"), **BY_STORE)
    assert study.as_of == "2024-04-01T06:00:00"


def test_keywords_are_settings_and_outweigh_overrides():
    settings = {"horizon": np.int64(14), "past": pd.Index(["a", "b"]), "future": Path("/plans.csv")}
    study = nightcast.load_study("sales.csv", ["horizon=3", "seed=5"], target="units", **settings)
    assert (study.name, study.horizon, study.seed) == ("sales-units", 14, 5)
    assert (study.data.past, study.data.future) == (("a", "b"), ("/plans.csv",))


@pytest.mark.parametrize(
    ("change", "settings", "message"),
    [
        (None, {"horizn": 3}, 'unknown setting "horizn". Did you mean "horizon"?'),
        (None, {"worker": 1}, 'Did you mean "workers"?'),
        (None, {"test": 14}, 'Did you mean split={"test": ...}?'),
        (None, {"target": "unit"}, '<frame> has no column "unit" (data.target).'),
        (lambda rows: rows[:0], {}, "<frame> has no rows."),
        (lambda rows: rows.iloc[[0, 0, *range(1, 360)]].assign(units=range(361)), {}, "<frame> line 1"),
        (lambda rows: rows.iloc[:, [0, 1, 2, 2]], {}, '<frame> has more than one column called "units"'),
        (lambda rows: rows.to_numpy(), {}, "This ndarray is not a study, a file's name or a frame."),
        (lambda rows: pl.from_pandas(rows).lazy(), {}, "Call its collect() first."),
        (lambda rows: pl.Series(rows["units"]), {}, "<frame> cannot be read as a table"),
    ],
)
def test_a_mistake_is_explained_with_no_path(read, stores, tmp_path_factory, change, settings, message):
    with pytest.raises(nightcast.InputError) as refusal:
        read(change(stores) if change else stores, **BY_STORE | settings)
    assert message in str(refusal.value) and str(tmp_path_factory.getbasetemp()) not in str(refusal.value)


def test_a_frame_needs_a_target(stores):
    with pytest.raises(nightcast.InputError, match='as in target="sales"'):
        nightcast.run(stores)


def test_an_endless_stream_is_refused_at_the_limit(stores, monkeypatch):
    monkeypatch.setitem(LIMITS, "rows", 1000)
    batch = pa.RecordBatch.from_pandas(stores)
    endless = pa.RecordBatchReader.from_batches(batch.schema, iter(lambda: batch, None))
    with pytest.raises(nightcast.InputError, match="<frame> has more than 1,000 rows"):
        nightcast.run(endless, **BY_STORE)
