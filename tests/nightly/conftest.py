"""A generated feed that grows a day at a time, and the command line to run on it."""

import json
import os
import shutil
import subprocess
import sys
import uuid
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest

import nightcast
from nightcast.store.files import list_digests
from nightcast.store.registry import Registry


class Feed:
    """Hourly load that follows the temperature, with the next day's temperatures in a file of their own."""

    def __init__(self, folder: Path, start: str = "2021-01-04", zone: str | None = None) -> None:
        folder.mkdir(exist_ok=True)
        self.folder, self.study, self.days = folder, folder / "load.yaml", 0
        self.registry = Registry(folder / "artifacts" / "load")
        self.mark = uuid.uuid4().hex
        rng, hours = np.random.default_rng(0), np.arange(100 * 24)
        daily = 10 + 3 * np.abs(rng.choice([-1, 1], 100).cumsum() % 6 - 3)  # up or down by 3 every day
        temperature = np.repeat(daily, 24) + rng.normal(0, 0.5, len(hours))
        load = 500 + 80 * np.sin(hours * np.pi / 12) + 6 * temperature + rng.normal(0, 4, len(hours))
        times = pd.date_range(start, periods=len(hours), freq="h", tz=zone).tz_localize(None)
        self.rows = pd.DataFrame({"time": times, "temperature": temperature.round(2), "load": load.round(2)})
        data = {"path": "load.csv", "future": "weather.csv", "target": "load", "known": ["temperature"]}
        settings = {"data": data | {"timezone": zone}, "horizon": 24, "lookback": 48, "models": ["ridge"]}
        self.study.write_text(json.dumps(settings))

    def write(self, days: int | None = None) -> "Feed":
        self.days = days or self.days
        end = 24 * self.days
        self.rows[:end].to_csv(self.folder / "load.csv", index=False)
        self.rows[end : end + 24].drop(columns="load").to_csv(self.folder / "weather.csv", index=False)
        return self

    def retrain(self, *overrides, **options):
        return nightcast.retrain(
            self.study, overrides=overrides, artifacts=self.folder / "artifacts", **options
        )

    def next_night(self, *overrides, **options):
        return self.write(self.days + 1).retrain(*overrides, **options)

    def predict(self, data=None):
        return nightcast.predict(self.study, data, artifacts=self.folder / "artifacts")

    def issued(self) -> pd.DataFrame:
        """A row for each issued forecast."""
        return pd.DataFrame([pd.read_parquet(path).iloc[0] for path in self.registry.records()])

    def live(self) -> dict[str, str]:
        return list_digests(self.registry.live.resolve())

    def environment(self, **env) -> dict[str, str]:
        return os.environ | {"NIGHTCAST_TEST_MARK": self.mark} | env

    def start(self, *arguments, module="nightcast", stdout=subprocess.PIPE, **env) -> subprocess.Popen:
        return subprocess.Popen(
            [sys.executable, "-m", module, *arguments],
            cwd=self.folder,
            env=self.environment(**env),
            stdout=stdout,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def command(self, *arguments, status=0, **options) -> str:
        process = self.start(*arguments, **options)
        output = process.communicate(timeout=400)[0]
        assert process.returncode == status, output
        return output

    def processes(self, patience: float = 20) -> list[psutil.Process]:
        """Those started from this feed, directly or not, that do not end by themselves."""
        found = [
            process
            for process in psutil.process_iter(["environ"])
            if (process.info["environ"] or {}).get("NIGHTCAST_TEST_MARK") == self.mark
        ]
        alive = psutil.wait_procs(found, patience)[1]
        return [process for process in alive if process.status() != psutil.STATUS_ZOMBIE]


@pytest.fixture
def make_feed(tmp_path):
    feeds = []

    def make(name="project", **options) -> Feed:
        feeds.append(Feed(tmp_path / name, **options))
        return feeds[-1]

    yield make
    left = [process for feed in feeds for process in feed.processes()]
    for process in left:
        process.kill()
    assert not left


@pytest.fixture
def feed(make_feed) -> Feed:
    return make_feed().write(40)


@pytest.fixture(scope="session")
def first_night(tmp_path_factory) -> Path:
    first = Feed(tmp_path_factory.mktemp("first")).write(40)
    first.retrain()
    return first.folder / "artifacts"


@pytest.fixture
def live_feed(feed, first_night) -> Feed:
    """A feed whose first night is done."""
    shutil.copytree(first_night, feed.folder / "artifacts", symlinks=True)
    return feed
