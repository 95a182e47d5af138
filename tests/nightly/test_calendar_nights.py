"""Nights across a change of calendar. Belongs in tests/nightly."""

import json
from dataclasses import replace

import exchange_calendars
import numpy as np
import pandas as pd
import pytest

import nightcast
from nightcast.schemas import exchanges
from nightcast.store.registry import STATE, Registry

pytestmark = pytest.mark.slow


class DailyFeed:
    def __init__(self, folder, days, **data):
        self.folder, self.study = folder, folder / "shop.yaml"
        self.registry = Registry(folder / "artifacts" / "shop")
        noise = np.random.default_rng(0).normal(0, 2, len(days))
        self.rows = pd.DataFrame({"day": days, "sales": (100 + 5 * days.day_of_week + noise).round(2)})
        data = {"path": "shop.csv", "target": "sales"} | data
        self.study.write_text(json.dumps({"data": data, "horizon": 7, "lookback": 14, "models": ["ridge"]}))

    def night(self, last):
        """Retrain on the rows up to a day, check that all of them were accepted, and give the forecast's days."""
        rows = self.rows[self.rows["day"] <= last]
        rows.to_csv(self.folder / "shop.csv", index=False)
        nightcast.retrain(self.study, artifacts=self.folder / "artifacts")
        assert list(self.stored_steps()) == list(rows["day"])
        state = self.registry.state()
        assert state.layout.calendar.times(np.array([state.origin]))[0] == rows["day"].max()
        return list(pd.read_csv(self.registry.live / "forecast.csv", parse_dates=["time"])["time"])

    def predicted_days(self):
        return list(nightcast.predict(self.study, artifacts=self.folder / "artifacts")["time"])

    def stored_steps(self):
        panel = pd.read_parquet(self.registry.live / "state" / "panel.parquet").dropna(subset="target:sales")
        return dict(zip(panel["time"], panel["step"], strict=True))

    def rewrite_calendar(self, change):
        path = self.registry.live / STATE
        state = json.loads(path.read_text())
        state["layout"]["calendar"] = change(state["layout"]["calendar"])
        path.write_text(json.dumps(state))


def without_record(calendar):
    """As format 1 stored it."""
    return {
        key: calendar[key] for key in calendar.keys() - {"observed_until", "day_record", "earlier", "since"}
    }


def sessions(exchange, first, last):
    return exchange_calendars.get_calendar(exchange, start=first, end=last).sessions


@pytest.mark.parametrize("stored_as", [dict, without_record])
def test_a_shop_opens_on_sundays(tmp_path, stored_as):
    days = pd.date_range("2023-01-02", "2023-12-31")
    feed = DailyFeed(tmp_path, days[(days.day_of_week < 6) | (days >= "2023-12-03")])
    assert pd.Timestamp("2023-12-03") not in feed.night("2023-11-30")
    before = feed.stored_steps()
    feed.rewrite_calendar(stored_as)

    assert feed.night("2023-12-11") == list(pd.date_range("2023-12-12", periods=7)) == feed.predicted_days()
    assert feed.night("2023-12-16")[0] == pd.Timestamp("2023-12-17")
    assert before.items() <= feed.stored_steps().items()


def test_an_exchange_moves_its_week(tmp_path):
    days = sessions("XTAE", "2025-01-01", "2026-02-28")
    feed = DailyFeed(tmp_path, days, calendar="XTAE")
    for last in ("2025-12-30", "2026-01-09"):
        assert feed.night(last) == list(days[days > last][:7])


@pytest.mark.parametrize("stored_as", [dict, without_record])
def test_a_newer_library_renumbers_no_stored_step(tmp_path, monkeypatch, stored_as):
    days = sessions("XNYS", "2023-01-01", "2024-02-29")
    feed = DailyFeed(tmp_path, days)
    feed.night("2024-01-30")
    before = feed.stored_steps()
    feed.rewrite_calendar(stored_as)

    # The steps that read must run in this process to see the change.
    load, opened = exchanges._load_sessions, np.array(["2023-07-04", "2023-12-25"], "M8[D]").astype(int)
    monkeypatch.setattr(
        exchanges,
        "_load_sessions",
        lambda *key: replace(load(*key), days=np.union1d(load(*key).days, opened)),
    )
    assert feed.night("2024-01-31") == list(days[days > "2024-01-31"][:7])
    assert before.items() <= feed.stored_steps().items()
