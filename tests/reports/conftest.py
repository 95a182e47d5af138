"""Published folders, made by the real steps with no server."""

import shutil
import warnings
from dataclasses import dataclass
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from nightcast import InlineRunner
from nightcast.flows import classify, run
from nightcast.flows.retrain import NightOptions, retrain
from nightcast.reports.page import write_report
from nightcast.schemas.loading import load_study
from nightcast.store.files import read_json, write_json
from nightcast.store.registry import Registry
from nightcast.store.results import RunResult
from nightcast.store.sources import gather_sources
from nightcast.tasks.publish import write_files

HOSTILE = ["<script>alert(1)</script>", r"$x^$ \frac", "서울 매장", "../../escape", 'Café "Zoë" {{ 7 }}']


class Page(HTMLParser):
    """The tags, text and tables of a report."""

    def __init__(self, html):
        super().__init__()
        self.tags, self.ids, self.text, self._tables, self._in_cell = set(), set(), "", {}, False
        self.feed(html)
        self.text = " ".join(self.text.split())

    def handle_starttag(self, tag, attributes):
        name = dict(attributes).get("id")
        self.tags.add(tag)
        self.ids.add(name)
        if tag == "table":
            self._rows = self._tables[name] = []
        elif tag == "tr":
            self._rows.append([])
        elif tag in ("td", "th"):
            self._rows[-1].append("")
            self._in_cell = True

    def handle_endtag(self, tag):
        self._in_cell &= tag not in ("td", "th")

    def handle_data(self, data):
        if self.cdata_elem:  # a script or a style
            return
        self.text += data
        if self._in_cell:
            self._rows[-1][-1] += data

    def table(self, name):
        headings, *rows = self._tables[name]
        return pd.DataFrame(rows, columns=headings)


@dataclass(frozen=True)
class Reported(RunResult):
    history: Path | None

    @property
    def page(self):
        return Page(self.report.read_text(encoding="utf-8"))

    @property
    def decision(self):
        return read_json(self.folder / "decision.json")

    def copy(self, folder):
        shutil.copytree(self.folder, folder, ignore=shutil.ignore_patterns("plots", "report.html"))
        return Reported(folder, self.history)

    def write(self):
        with warnings.catch_warnings():
            # matplotlib warns of every glyph that it draws as an empty box.
            warnings.filterwarnings("error", "Glyph")
            write_report(self.folder, self.history)
        return self


@pytest.fixture(scope="session")
def published(tmp_path_factory):
    def make(rows, data, **settings):
        root = tmp_path_factory.mktemp("study")
        rows.to_csv(root / "rows.csv", index=False)
        study = load_study({"name": "shop", "data": {"path": str(root / "rows.csv"), **data}, **settings})
        runner, sources = InlineRunner(root / "steps"), gather_sources(study.data, root / "downloads")
        publication = (classify if study.task == "classify" else run).run(runner, study, sources)
        (root / "run").mkdir()
        steps = [
            {"name": name, "status": "ran", "reason": "not in the cache", "seconds": 0.1}
            for name in runner.outputs
        ]
        write_files(root / "run", publication, study, steps, {})
        return Reported(root / "run", publication.history and publication.history.path).write()

    return make


@pytest.fixture(scope="session")
def hourly(published):
    """One series in a time zone, across a change of the clocks, with a known input and overlapping horizons."""
    random, hours = np.random.default_rng(0), np.arange(1200)
    heat = 20 + 5 * np.sin(hours / 50)
    demand = 4000 + 600 * np.sin(hours * np.pi / 12) + 40 * heat + random.normal(0, 60, len(hours))
    demand[300:303] = demand[-12:] = np.nan
    times = pd.date_range("2024-02-21", periods=len(hours), freq="h", tz="Australia/Melbourne")
    rows = pd.DataFrame({"time": times, "demand": demand.round(1), "heat": heat.round(2)})
    data = {"target": "demand", "known": "heat", "timezone": "Australia/Melbourne"}
    return published(rows, data, horizon=12, models=["ridge"], split={"stride": 5})


@pytest.fixture(scope="session")
def stores(published):
    """500 series and two targets. The largest have hostile names; one stops early and one is new."""
    random, days = np.random.default_rng(1), pd.date_range("2024-01-01", periods=120)
    names = [*HOSTILE, "closed", "new", *(f"store {number}" for number in range(493))]
    levels = np.r_[[900, 800, 700, 600, 500], random.uniform(5, 200, 495)]
    sales = random.poisson(levels[:, None] * (1 + 0.3 * np.sin(np.arange(120) * 2 * np.pi / 7))).ravel()
    rows = pd.MultiIndex.from_product([names, days], names=["store", "day"]).to_frame(index=False)
    rows = rows.assign(**{"매출 <b>": sales, "$cost_$": sales * 1e4})
    rows = rows.query(
        "not (store == 'closed' and day > '2024-04-10' or store == 'new' and day < '2024-04-27')"
    )
    return published(
        rows, {"target": ["매출 <b>", "$cost_$"], "series": "store"}, horizon=7, models=["ridge"]
    )


@pytest.fixture(scope="session")
def classes(published):
    random, labels = np.random.default_rng(2), np.arange(300) % 3
    rows = pd.DataFrame(random.normal(labels[:, None], 0.7, (300, 2)), columns=["width", "<i>height"])
    rows["kind"] = np.array(HOSTILE)[labels]
    return published(rows, {"target": "kind"}, task="classify", models=["logistic"])


@pytest.fixture(scope="session")
def night(hourly, tmp_path_factory):
    """Version 1 issued two forecasts that were 10 too high, and version 2 the rest, 4 too low."""
    live = hourly.copy(tmp_path_factory.mktemp("night") / "live")
    track = live.backtest.query("model == 'ridge' and lead <= 5").tail(40).drop(columns="model")
    track["version"] = np.repeat(["v0001", "v0002"], [10, 30])
    track["forecast"] = track["actual"] + np.where(track["version"] == "v0001", 10, -4)
    for level, width in ((80, 5), (95, 20)):
        track[f"lo_{level}"], track[f"hi_{level}"] = track["forecast"] - width, track["forecast"] + width
    track.to_parquet(live.folder / "details/track.parquet")
    write_json(
        live.folder / "decision.json", {"champion": "v0002", "promoted": True, "reason": "It erred 9% less."}
    )
    signals = [{"name": "recent error", "value": 1.8, "limit": 1.5}]
    events = [
        {
            "time": "2024-04-08T02:00:00+00:00",
            "event": "promoted",
            "version": "v0001",
            "reason": "The first model.",
        },
        {
            "time": "2024-04-09T02:00:00+00:00",
            "event": "promoted",
            "version": "v0002",
            "reason": "It erred 9% less.",
        },
    ]
    drift = {"detected": True, "text": "Recent errors are 1.8 times the backtest's.", "signals": signals}
    write_json(live.folder / "details/nightly.json", {"drift": drift, "history": events})
    return live.write()


@pytest.fixture(scope="session")
def troubled(tmp_path_factory):
    """The second night of twelve stores, five of which have something wrong."""
    root, days = tmp_path_factory.mktemp("troubled"), pd.date_range("2024-01-01", periods=120)
    names = ["garbled", "late/north", "spiked", "new", "closed", *"abcdefg"]
    rows = pd.MultiIndex.from_product([names, days], names=["store", "day"]).to_frame(index=False)
    rows["sales"] = np.random.default_rng(3).poisson(200 + 30 * rows["day"].dt.day_of_week)
    rows = rows.query(
        "not (store == 'closed' and day > '2024-03-20' or store == 'new' and day < '2024-04-29')"
    )
    repeat = rows.query("store == 'garbled'").tail(1).assign(sales=170)
    rows = pd.concat([rows, repeat], ignore_index=True)
    is_last = rows["day"] == days[-1]
    rows.loc[is_last & (rows["store"] == "spiked"), "sales"] = 90_000
    data = {"path": str(root / "rows.csv"), "target": "sales", "series": "store"}
    study = load_study({"name": "shop", "data": data, "horizon": 7, "models": ["ridge"]})
    registry = Registry(root / "shop")
    for number, known in enumerate([rows[~is_last], rows[~(is_last & (rows["store"] == "late/north"))]]):
        known.to_csv(root / "rows.csv", index=False)
        sources, options = gather_sources(study.data, root), NightOptions(str(number), False, False)
        retrain(InlineRunner(root / f"steps-{number}"), study, sources, registry, options)
    return Reported(registry.live.resolve(), None)


@pytest.fixture(scope="session")
def chain(published):
    """Six stores with totals, sums and quantiles. One region is named as the grand total is."""
    random, days = np.random.default_rng(6), pd.date_range("2024-01-01", periods=207)
    keys = {"region": ["North", "all"], "store": list("abc"), "day": days}
    rows = pd.MultiIndex.from_product(keys.values(), names=keys).to_frame(index=False)
    offer, noise = random.integers(0, 2, (2, len(rows)))
    sales = pd.Series(random.poisson(100 + 60 * offer)).where(rows["day"] < days[200])
    rows = rows.assign(sales=sales, noise=noise, **{"<i>offer": offer})
    data = {"target": "sales", "series": ["region", "store"], "known": ["noise", "<i>offer"]}
    adding = {"totals": ["all", "region"], "sums": ["horizon"], "quantiles": [0.975]}
    return published(rows, data, horizon=7, models=["ridge"], **adding)
