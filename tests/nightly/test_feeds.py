"""Nights on feeds that go wrong as real ones do. They run in this process, by the benchmarks' replay."""

import importlib
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import nightcast
from nightcast.flows.predict import predict_to_file
from nightcast.runtime.session import study_folder
from nightcast.store.files import list_digests
from nightcast.store.registry import Registry


@pytest.fixture
def benchmarks(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    return importlib.import_module


@pytest.fixture
def play(benchmarks, tmp_path):
    """One night on a table. Gives its result, and the names of its events."""

    def night(table, *overrides, accept=False, **data):
        table.to_csv(tmp_path / "rows.csv", index=False)
        settings = {"name": "feed", "data": {"path": "rows.csv", "target": "sales"} | data, "horizon": 7}
        night.study = nightcast.load_study(settings, ["models=[ridge]", *overrides], tmp_path)
        result, events = benchmarks("replay").night(night.study, tmp_path, accept)
        return result, [event.event for event in events]

    return night


@pytest.mark.slow
def test_each_planted_trouble_is_raised_once_and_every_healthy_store_is_served(benchmarks, tmp_path):
    troubles = benchmarks("troubles")
    record = troubles.replay(tmp_path, troubles.TROUBLES, nights=8 * (len(troubles.TROUBLES) + 1))
    assert not record["unserved"].map(bool).any()
    found = troubles.alarms_by_trouble(record)
    assert sum(alarms.count("drift") for alarms in found.values()) <= len(record) / 30
    assert {name: [alarm for alarm in alarms if alarm != "drift"] for name, alarms in found.items()} == {
        "": []
    } | {each.name: [] if each.outcome == "nothing" else [each.outcome] for each in troubles.TROUBLES}


def test_accepting_a_true_peak_trains_nothing_and_closes_its_warning(play, daily):
    table = daily(302)
    table.loc[300, "sales"] *= 5
    play(table[:300])
    peak, events = play(table[:301])
    assert events == ["warning"] and peak.decision.series == {"sales": "suspect"}
    assert [warning.kind for warning in peak.decision.warnings] == ["suspect"]
    accepted, events = play(table[:301], accept=True)
    assert (events, accepted.decision.champion, accepted.decision.warnings) == (["accepted"], "v0001", [])
    assert accepted.forecast["forecast"].max() < 1.3 * table["sales"][:300].max()


def test_a_series_that_sold_nothing_last_night_still_gets_its_future_inputs(play, daily, tmp_path):
    table = pd.concat(daily(210, n).assign(item=item) for n, item in enumerate("abc"))
    table["offer"] = np.random.default_rng(0).integers(0, 2, len(table))
    table["sales"] += 40 * table["offer"]
    data = {"series": "item", "known": "offer", "future": "offers.csv", "absent": "zero"}
    for rows, last in ((table[table.index < 200], 206), (table[table.index == 200][1:], 207)):
        table.loc[table.index <= last, ["day", "item", "offer"]].to_csv(tmp_path / "offers.csv", index=False)
        result, _ = play(rows, **data)
    assert "no future inputs" not in [warning.kind for warning in result.decision.warnings]
    assert result.forecast.groupby("series")["time"].min().to_dict() == dict.fromkeys(
        "abc", pd.Timestamp("2021-07-21")
    )


def test_one_blank_target_among_many_holds_up_no_other(play, daily):
    table = pd.DataFrame({"day": daily(202)["day"]} | {f"t{n}": daily(202, n)["sales"] for n in range(6)})
    targets = list(table.columns[1:])
    play(table[:200], target=targets)
    for rows, alarms in ((201, ["warning"]), (202, [])):
        result, events = play(table[:rows].assign(t3=None), target=targets)
        assert [event for event in events if event != "refitted"] == alarms
        assert result.decision.series == dict.fromkeys(targets, "ok") | {"t3": "late"}
        assert set(result.forecast.groupby("target")["time"].min()) == {
            table["day"][0] + pd.Timedelta(days=rows)
        }


def test_a_mistyped_date_is_not_published_and_its_correction_is_taken(play, daily):
    table = daily(304)
    typed = table.assign(day=table["day"].mask(table.index == 300, table["day"][300] + pd.Timedelta(days=6)))
    play(table[:300])
    for rows, origin, is_warned in ((301, 299, True), (304, 303, False)):
        result, events = play(typed[:rows])
        assert (result.forecast["origin"][0], "warning" in events) == (table["day"][origin], is_warned)
    result, _ = play(table)
    assert result.forecast["origin"][0] == table["day"][303] and not result.decision.warnings


def test_a_feed_that_resumes_after_a_gap_is_believed_from_its_second_row(play, daily):
    table = daily(312).drop(range(300, 310))
    play(table[:300])
    assert play(table[:301])[0].forecast["origin"][0] == table["day"][299]
    assert play(table)[0].forecast["origin"][0] == table["day"][311]


@pytest.mark.parametrize("settings", [{}, {"timezone": "Europe/Berlin"}])
def test_hours_with_no_zone_go_on_through_their_first_autumn_clock_change(play, settings):
    times = pd.date_range("2021-09-20", "2021-11-01 23:00", freq="h", tz="Europe/Berlin").tz_localize(None)
    noise = np.random.default_rng(0).normal(0, 2, len(times))
    table = pd.DataFrame({"time": times, "sales": 100 + 20 * np.sin(times.hour * np.pi / 12) + noise})
    play(table[times < "2021-10-30"])
    result, events = play(table, **settings)
    assert "warning" not in events and result.forecast["time"][0] == pd.Timestamp("2021-11-02")
    stored = pd.read_parquet(result.folder / "state/panel.parquet").set_index("time")["target:sales"]
    np.testing.assert_allclose(stored, table.groupby("time")["sales"].mean())


def test_a_changed_time_column_is_read_and_a_renamed_target_can_be_repaired(play, daily, tmp_path):
    table = daily(302).assign(booked=lambda rows: rows["day"] - pd.Timedelta(days=400))
    play(table[:300], time="day")
    moved = table.rename(columns={"day": "shipped"}).assign(day=table["booked"])
    assert play(moved[:301], time="shipped")[0].forecast["origin"][0] == table["day"][300]
    with pytest.raises(nightcast.InputError, match=r'no column "sales".*data\.rename'):
        play(moved.rename(columns={"sales": "Units"}), time="shipped")
    result, _ = play(moved.rename(columns={"sales": "Units"}), time="shipped", rename={"Units": "sales"})
    assert result.forecast["origin"][0] == table["day"][301]


def test_predict_goes_on_from_the_accepted_history_when_the_export_is_recent_rows(play, daily, tmp_path):
    play(daily(301)[:300])
    result, _ = play(daily(301)[299:])
    predicted = nightcast.predict(play.study, artifacts=tmp_path)
    np.testing.assert_allclose(predicted[["forecast", "hi_80"]], result.forecast[["forecast", "hi_80"]])


@pytest.mark.slow
def test_intervals_widen_when_weather_forecasts_prove_worse_than_the_actual_weather(play):
    rng, days = np.random.default_rng(0), pd.date_range("2022-01-01", periods=450)
    actual = pd.DataFrame({"day": days, "heat": rng.normal(15, 4, len(days))})
    actual["sales"] = 200 + 5 * actual["heat"] + rng.normal(0, 3, len(days))
    held = []
    for end in range(400, 440):
        outlook = actual[end : end + 7].assign(
            sales=None, heat=lambda rows: rows["heat"] + rng.normal(0, 1.5, 7)
        )
        forecast = play(pd.concat([actual[:end], outlook]), known="heat")[0].forecast
        held.append(actual["sales"][end : end + 7].between(*forecast[["lo_80", "hi_80"]].to_numpy().T).mean())
    assert np.mean(held[:7]) < 0.6 and 0.66 < np.mean(held[-14:]) < 0.92


@pytest.mark.slow
def test_a_registry_of_the_first_format_goes_on_with_nothing_lost(benchmarks, tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("format1.tar.xz"), tmp_path, filter="data")
    registry, rows = Registry(tmp_path / "sales"), pd.read_csv(tmp_path / "sales.csv", parse_dates=["day"])
    stored, history = list_digests(registry.root / "registry"), registry.state().history
    last = rows.dropna(subset="sales")["day"].max()
    week_before = rows[rows["day"].between(last - pd.Timedelta(days=6), last - pd.Timedelta(days=3))]
    new = week_before.assign(day=week_before["day"] + pd.Timedelta(days=7))
    new.loc[new["day"] > new["day"].min(), ["sales", "visits"]] = np.nan
    new.to_csv(tmp_path / "sales.csv", index=False)
    study = nightcast.load_study(tmp_path / "sales.yaml", ["nightly.hold=true"])

    result, _ = benchmarks("replay").night(study, tmp_path)
    assert set(result.forecast["origin"]) == {new["day"].min()}
    assert stored.items() < list_digests(registry.root / "registry").items()
    assert result.state.history[: len(history)] == history and len(pd.read_parquet(registry.issued)) == 12
    accepted = pd.read_parquet(result.folder / "state/panel.parquet")["target:sales"]
    assert accepted.count() == rows["sales"].count() + 2
    assert json.loads((result.folder / "decision.json").read_text())["series"] == {"a": "ok", "b": "ok"}


def test_a_late_feed_still_gets_tomorrows_forecast_with_an_event_and_wider_intervals(play, daily):
    table, widths = daily(304), []
    for day, rows, is_late in ((28, 300, False), (29, 301, False), (30, 301, True), (31, 301, False)):
        result, events = play(table[:rows], "horizon=tomorrow", f"as_of=2021-10-{day} 06:00")
        assert list(result.forecast["time"]) == [pd.Timestamp(2021, 10, day) + pd.Timedelta(days=1)]
        assert ("warning" in events, result.state.revision) == (is_late, 0)
        widths.append((result.forecast["hi_80"] - result.forecast["lo_80"]).item())
    assert widths[3] > 1.2 * widths[1] and result.decision.warnings[0].kind == "late feed"
    assert result.forecast["forecast"].item() == pytest.approx(daily(305)["sales"][304], abs=6)
    with pytest.raises(nightcast.InputError, match="too long before the issue time"):
        play(table[:301], "horizon=tomorrow", "as_of=2021-12-01 06:00")


def test_nights_and_predict_give_totals_and_sums(play, daily, tmp_path):
    table = pd.concat(daily(302, seed).assign(shop=f"s{seed}") for seed in range(3))
    for rows in (300, 301):
        result, _ = play(table[table.index < rows], "totals=all", "sums=horizon", series="shop")
    totals, sums = (pd.read_csv(result.folder / f"{name}.csv") for name in ("totals", "sums"))
    np.testing.assert_allclose(totals["mean"], result.forecast.groupby("time")["mean"].sum())
    assert len(sums) == 4 and (result.folder / "drivers.csv").exists()
    predict_to_file(play.study, study_folder(play.study, tmp_path), None, tmp_path / "plan.csv", [])
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "plan.totals.csv"), totals)
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "plan.sums.csv"), sums)
