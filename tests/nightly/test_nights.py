"""Whole nights, through the Python interface and the command line."""

import json
from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
import pytest

from nightcast import InputError, NightcastError
from nightcast.cli.main import main
from nightcast.store.files import list_digests
from nightcast.store.registry import STATE

slow = pytest.mark.slow
QUICK = "nightly.min_origins=1"


def cli(feed, command, *arguments):
    return main([command, str(feed.study), "--artifacts", str(feed.folder / "artifacts"), *arguments])


def fits(result):
    return [step["name"] for step in result.record["steps"] if step["name"].startswith("train:")]


def live_trained_to(feed):
    return pd.Timestamp(feed.registry.version(feed.registry.state().champion).trained_to)


def test_the_first_model_goes_live_and_predicts_from_recent_rows_alone(live_feed):
    live = live_feed.registry.live
    decision = json.loads((live / "decision.json").read_text())
    assert (decision["champion"], decision["promoted"]) == ("v0001", True)
    forecast, actual = pd.read_csv(live / "forecast.csv"), live_feed.rows[960:984]
    assert list(pd.to_datetime(forecast["time"])) == list(actual["time"])
    assert np.abs(forecast["forecast"].to_numpy() - actual["load"]).mean() < 10
    assert "v0001" in (live / "report.html").read_text()

    recent = live_feed.folder / "recent.csv"
    live_feed.rows[860:960].to_csv(recent, index=False)
    np.testing.assert_allclose(live_feed.predict(recent)["forecast"], forecast["forecast"], rtol=1e-6)
    live_feed.rows[860:960].drop(columns="load").to_csv(recent, index=False)
    with pytest.raises(InputError, match='"load"'):
        live_feed.predict(recent)
    live_feed.rows[960:970].drop(columns="load").to_csv(live_feed.folder / "weather.csv", index=False)
    with pytest.raises(InputError, match='Future values of "temperature" are missing from 2021-02-13 10:00'):
        live_feed.predict()


def test_nothing_new_does_nothing_until_the_forecast_has_run_out(live_feed, capsys):
    before = live_feed.live()
    assert cli(live_feed, "retrain") == 0
    assert "Nothing new" in capsys.readouterr().out
    assert live_feed.live() == before

    state = live_feed.registry.state()
    state.model_copy(update={"runs_out": datetime.now(UTC) - timedelta(hours=1)}).write(
        live_feed.registry.live / STATE
    )
    assert cli(live_feed, "retrain") == 2
    assert "feed is silent" in capsys.readouterr().err


def test_a_truncated_file_issues_nothing(live_feed, capsys):
    before, path = live_feed.live(), live_feed.write(41).folder / "load.csv"
    whole = path.read_bytes()
    for size, cause in ((len(whole) // 2, "truncated"), (-5, "no line end"), (-14, "cut short")):
        path.write_bytes(whole[:size])
        assert cli(live_feed, "retrain") == 2
        error = capsys.readouterr().err
        assert cause in error and "--accept" in error
    assert live_feed.live() == before and len(live_feed.issued()) == 1


def test_revised_weather_reissues_without_training(live_feed):
    first = live_feed.registry.records()[0].read_bytes()
    live_feed.rows.loc[960:, "temperature"] += 2
    result = live_feed.write().retrain()
    assert not fits(result)
    issued = live_feed.issued()
    assert list(issued["revision"]) == [0, 1] and issued["origin"].nunique() == 1
    assert live_feed.registry.records()[0].read_bytes() == first
    rise = result.forecast["forecast"] - pd.read_parquet(live_feed.registry.records()[0])["forecast"]
    assert rise.mean() == pytest.approx(2 * 6, rel=0.3)


def test_weather_that_falls_short_is_used_where_it_reaches_and_told_of(live_feed):
    whole = pd.read_csv(live_feed.registry.live / "forecast.csv")
    live_feed.rows[960:970].drop(columns="load").to_csv(live_feed.folder / "weather.csv", index=False)
    result = live_feed.retrain()
    assert list(result.forecast["model"] == "ridge") == [True] * 10 + [False] * 14
    np.testing.assert_allclose(result.forecast["forecast"][:10], whole["forecast"][:10], rtol=0.02)
    assert "Future inputs were missing" in result.decision.reason
    assert result.decision.series == {"load": "no future inputs"}
    (event,) = [event for event in result.state.history if event.event == "fallback"]
    assert '"temperature" are missing from 2021-02-13 10:00' in event.reason


def test_another_target_is_refused(live_feed):
    with pytest.raises(InputError, match=r'started with data.target "load".*another name'):
        live_feed.retrain("data.target=temperature", "data.known=[]", "data.future=[]")


def test_a_damaged_or_changed_version_is_never_used(live_feed):
    folder = live_feed.registry.versions / "v0001"
    sample = pd.read_parquet(folder / "sample/forecast.parquet")
    sample.assign(forecast=sample["forecast"] + 5).to_parquet(folder / "sample/forecast.parquet")
    with pytest.raises(InputError, match="v0001 is damaged"):
        live_feed.predict()
    version = live_feed.registry.version("v0001")
    version.files = {name: digest for name, digest in list_digests(folder).items() if name in version.files}
    version.write(folder / "version.json")
    with pytest.raises(InputError, match="no longer repeats its sample prediction"):
        live_feed.predict()
    (folder / "version.json").write_text('{"format": 99}')
    with pytest.raises(InputError, match="newer Nightcast"):
        live_feed.predict()


def test_promotion_rollback_and_prune(feed, capsys):
    feed.retrain("models=[naive]")
    second = feed.next_night(QUICK)
    assert (second.decision.champion, second.decision.challenger) == ("v0001", "v0002")
    assert list(second.forecast["forecast"]) == list(feed.rows["load"][960:984])  # the seasonal baseline's

    third = feed.next_night(QUICK)
    assert "v0002 is promoted" in third.decision.reason
    assert (third.decision.champion, third.decision.promoted, third.decision.challenger) == (
        "v0003",
        True,
        None,
    )
    assert live_trained_to(feed) == feed.rows["time"][1007]
    assert fits(third) == ["train:ridge"]
    assert json.loads((feed.registry.versions / "v0003/model/members/ridge/fit.json").read_text())["warm"]
    track = pd.read_parquet(third.folder / "details/track.parquet").dropna(subset="actual")
    assert list(track["actual"]) == list(feed.rows["load"][960:1008])

    assert cli(feed, "rollback", "--to", "v0001") == 0
    assert list(pd.read_csv(feed.registry.live / "forecast.csv")["forecast"]) == list(
        feed.rows["load"][984:1008]
    )
    assert not feed.retrain(QUICK).changed
    assert list(feed.issued()["version"]) == ["v0001", "v0001", "v0003", "v0001"]
    assert cli(feed, "rollback") == 2
    assert cli(feed, "prune") == 0
    capsys.readouterr()
    assert cli(feed, "history", "--json") == 0
    history = json.loads(capsys.readouterr().out)
    assert [(version["name"], version["role"]) for version in history["versions"]] == [("v0001", "champion")]
    assert [event["event"] for event in history["events"][-2:]] == ["rolled back", "reissued"]
    assert feed.next_night(QUICK).decision.champion == "v0001"


@slow
def test_a_worse_challenger_is_rejected_and_a_failed_one_leaves_the_champion_forecasting(live_feed):
    for _ in range(2):
        result = live_feed.next_night("models=[naive]", QUICK)
    assert "ridge" in set(result.forecast["model"]) and "v0002 is rejected" in result.decision.reason
    with pytest.raises(NightcastError, match=r"Training failed.*v0003 has issued") as failure:
        live_feed.next_night("split.test=2030-01-01")
    assert failure.value.exit_status == 1
    assert live_feed.issued()["origin"].iloc[-1] == live_feed.rows["time"][43 * 24 - 1]
    assert live_feed.retrain().decision.challenger and len(live_feed.issued()) == 4


@slow
def test_a_split_rescales_the_champion_and_its_old_forecasts(live_feed):
    before = pd.read_parquet(live_feed.registry.records()[0])["forecast"]
    live_feed.rows["load"] /= 10
    result = live_feed.write().retrain()
    np.testing.assert_allclose(result.forecast["forecast"], before / 10, rtol=1e-4)
    np.testing.assert_allclose(live_feed.predict()["forecast"], before / 10, rtol=1e-4)
    assert live_feed.registry.version("v0002").training == "full"

    live_feed.rows["load"] *= 0.995
    track = pd.read_parquet(live_feed.next_night().folder / "details/track.parquet").dropna(subset="actual")
    np.testing.assert_allclose(track["forecast"], before * 0.0995, rtol=1e-4)


@slow
def test_a_change_of_unit_or_horizon_needs_accepting_and_no_rollback_crosses_it(live_feed, capsys):
    live_feed.rows["load"] *= 1000
    with pytest.raises(InputError, match="changed unit"):
        live_feed.next_night()
    result = live_feed.retrain(accept=True)
    assert (result.decision.champion, result.decision.promoted) == ("v0002", True)
    np.testing.assert_allclose(result.forecast["forecast"], live_feed.rows["load"][984:1008], rtol=0.05)
    assert (
        cli(live_feed, "rollback") == 2 and "before the change that was accepted" in capsys.readouterr().err
    )
    with pytest.raises(InputError, match=r"horizon of 24.*--accept"):
        live_feed.retrain("horizon=12")
    assert len(live_feed.retrain("horizon=12", accept=True).forecast) == 12
    assert cli(live_feed, "rollback", "--to", "v0002") == 2
    assert live_feed.registry.state().champion == "v0003"


@slow
@pytest.mark.parametrize(("start", "hours"), [("2021-02-15", 23), ("2021-09-20", 25)])
def test_nights_go_on_through_a_clock_change_and_fixed_dates_roll(make_feed, start, hours):
    feed = make_feed(start=start, zone="Europe/Berlin").write(41)
    split = f"split.test={feed.rows['time'][35 * 24].date()}", "nightly.full_every=1"
    first, second = feed.retrain(*split), feed.next_night(*split)
    times = pd.concat([first.forecast, second.forecast])["time"]
    assert set(times.diff().dropna()) == {pd.Timedelta("1h")}
    assert hours in times.dt.date.value_counts().to_numpy()
    track = pd.read_parquet(second.folder / "details/track.parquet").dropna(subset="actual")
    assert list(track["actual"]) == list(feed.rows["load"][984:1008])
    tests = [feed.registry.version(name).plan["test"] for name in ("v0001", "v0002")]
    assert tests[1] == {key: step + 24 for key, step in tests[0].items()}
