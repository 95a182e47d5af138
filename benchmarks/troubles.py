"""Replay nights on a feed with troubles planted in it, on the same feed with none, or on real ones.

python benchmarks/troubles.py planted|clean
python benchmarks/troubles.py real LEAGUE CASE ...
"""

import argparse
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
from replay import RealFeed, night

import nightcast

HISTORY, YEAR, HORIZON = 400, 365, 7
STORES = [f"s{number:02d}" for number in range(20)]
CHEAP = ["models=[ridge]", "effort=low"]
ALARMS = {"warning", "drift", "failed"}


@dataclass
class Export:
    """What one night is given. A trouble changes it."""

    sales: pd.DataFrame
    weather: pd.DataFrame | str | None
    today: pd.Timestamp
    settings: list[str] = field(default_factory=list)

    def at(self, store: str | None, first: pd.Timestamp, last: pd.Timestamp | None = None) -> pd.Series:
        rows = self.sales
        return rows["day"].between(first, last or self.today) & ((rows["store"] == store) | (store is None))

    def set(self, column: str, where: pd.Series, value: object) -> None:
        self.sales.loc[where, column] = value

    def scale(self, where: pd.Series, factor: float) -> None:
        self.sales.loc[where, "kg"] *= factor

    def drop(self, where: pd.Series) -> None:
        self.sales = self.sales[~where]


@dataclass(frozen=True)
class Planted:
    name: str
    change: Callable[[Export, pd.Timestamp], object]  # given the day on which it began
    nights: int = YEAR  # until it is put right
    outcome: str = "warning"  # once; or "refused", every night; or "nothing"
    harms: tuple[str, ...] = ()  # the stores that may go without a forecast


def _rename(export: Export, day: pd.Timestamp) -> None:
    export.sales = export.sales.rename(columns={"celsius": "temp"})
    export.settings += ["data.rename={temp: celsius}"] * (export.today > day)


def _open_a_store(export: Export, day: pd.Timestamp) -> None:
    export.sales = pd.concat([export.sales, export.sales[export.at("s00", day)].assign(store="new")])


def _cut_off(export: Export, day: pd.Timestamp) -> None:
    export.drop(export.at(None, day - pd.Timedelta(days=200)))


MONTH = pd.Timedelta(days=30)
TROUBLES = [
    Planted("five times the usual", lambda e, day: e.scale(e.at("s01", day, day), 5)),
    Planted("a tenth of the usual", lambda e, day: e.scale(e.at("s02", day, day), 0.1)),
    Planted("0.2 degrees", lambda e, day: e.set("celsius", e.at(None, day, day), 0.2), outcome="nothing"),
    Planted("-999", lambda e, day: e.set("kg", e.at("s03", day, day), -999)),
    Planted("a store dropped", lambda e, day: e.drop(e.sales["store"] == "s04"), nights=5),
    Planted("a store late", lambda e, day: e.drop(e.at("s05", day)), nights=3),
    Planted("a row with no store", lambda e, day: e.set("store", e.at("s06", day, day), "")),
    Planted("a row a month ahead", lambda e, day: e.set("day", e.at("s07", day, day), day + MONTH), nights=6),
    Planted(
        "a day a month ahead",
        lambda e, day: e.set("day", e.at(None, day, day), day + MONTH),
        1,
        harms=(*STORES,),
    ),
    Planted("the last week only", lambda e, day: e.drop(~e.at(None, e.today - MONTH / 5)), 6, "nothing"),
    Planted("the last day only", lambda e, day: e.drop(~e.at(None, e.today)), 6, "nothing"),
    Planted("no weather file", lambda e, day: setattr(e, "weather", None), nights=3),
    Planted("an empty weather file", lambda e, day: setattr(e, "weather", ""), nights=1),
    Planted("weather a day short", lambda e, day: setattr(e, "weather", e.weather[:-1]), nights=2),
    Planted("pounds in one store", lambda e, day: e.scale(e.at("s08", day), 2.20462), nights=8),
    Planted("pounds everywhere", lambda e, day: e.scale(e.at(None, day), 2.20462), nights=6),
    Planted("a passing peak", lambda e, day: e.scale(e.at(None, day, day + MONTH / 15), 4)),
    Planted("a truncated file", _cut_off, nights=1, outcome="refused", harms=(*STORES,)),
    Planted("grams throughout", lambda e, day: e.scale(e.sales["kg"] > 0, 1000), 1, "refused", (*STORES,)),
    Planted("a store closed for good", lambda e, day: e.drop(e.at("s09", day)), harms=("s09",)),
    Planted("a new store", _open_a_store),
    Planted("a renamed column", _rename),
]


def generate(seed: int) -> pd.DataFrame:
    rng, days = np.random.default_rng(seed), pd.date_range("2023-01-01", periods=HISTORY + YEAR + HORIZON)
    celsius = 14 - 7 * np.cos(2 * np.pi * days.day_of_year / 365) + rng.normal(0, 2, len(days))
    stores = []
    for store in STORES:
        week = 1 + rng.uniform(0.05, 0.3) * np.sin(2 * np.pi * (days.day_of_week + rng.integers(7)) / 7)
        wandering = np.exp(rng.normal(0, 0.004, len(days)).cumsum() + rng.normal(0, 0.06, len(days)))
        kg = rng.uniform(50, 500) * week * wandering * (1 + 0.015 * (celsius - 14))
        stores.append(
            pd.DataFrame({"day": days, "store": store, "celsius": celsius.round(1), "kg": kg.round(1)})
        )
    return pd.concat(stores, ignore_index=True)


def replay(folder: Path, troubles: list[Planted], nights: int = YEAR, seed: int = 0) -> pd.DataFrame:
    """A row a night: the trouble that began last, the alarms, and the healthy stores that got no forecast."""
    rows, record = generate(seed), []
    days = rows["day"].unique()[HISTORY - 1 :]
    begins = {nights * (place + 1) // (len(troubles) + 1): each for place, each in enumerate(troubles)}
    for number in range(nights + 1):
        today = days[number]
        ahead = rows[(rows["store"] == STORES[0]) & (rows["day"] > today)].head(HORIZON)
        export, healthy = (
            Export(rows[rows["day"] <= today].copy(), ahead[["day", "celsius"]], today),
            set(STORES),
        )
        for begin, trouble in begins.items():
            if begin <= number < begin + trouble.nights:
                trouble.change(export, days[begin])
                healthy -= set(trouble.harms)
        latest = begins.get(max((begin for begin in begins if begin <= number), default=0))
        record.append(
            {"after": latest.name if latest else "", **_play(folder, export, healthy, ahead["day"])}
        )
    return pd.DataFrame(record)


def _play(folder: Path, export: Export, healthy: set[str], ahead: pd.Series) -> dict[str, object]:
    export.sales.to_csv(folder / "sales.csv", index=False)
    (folder / "weather.csv").unlink(missing_ok=True)
    if export.weather is not None:
        (folder / "weather.csv").write_text(
            "" if isinstance(export.weather, str) else export.weather.to_csv(index=False)
        )
    data = {
        "path": "sales.csv",
        "future": "weather.csv",
        "target": "kg",
        "series": "store",
        "known": "celsius",
    }
    study = nightcast.load_study({"data": data, "horizon": HORIZON}, CHEAP + export.settings, folder)
    try:
        result, events = night(study, folder)
    except nightcast.InputError as error:
        return {"alarms": ["refused"], "text": str(error), "unserved": healthy}
    days = result.forecast[result.forecast["forecast"] > 0].groupby("series")["time"].agg(list)
    alarms = [event for event in events if event.event in ALARMS]
    return {
        "alarms": [event.event for event in alarms],
        "text": " ".join(event.reason for event in alarms),
        "unserved": {store for store in healthy if days.get(store) != list(ahead)},
    }


def alarms_by_trouble(record: pd.DataFrame) -> dict[str, list[str]]:
    return record.groupby("after", sort=False)["alarms"].sum().to_dict()


def replay_real(folder: Path, feed: RealFeed, nights: int = 90) -> None:
    for left in range(nights, -1, -1):
        for event in night(feed.study(folder, left, CHEAP), folder)[1]:
            if event.event in ALARMS:
                print(f"  {feed.cutoff(left)} {event.event}: {event.reason[:200]}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("feed", choices=["planted", "clean", "real"])
    parser.add_argument("league", type=Path, nargs="?")
    parser.add_argument("cases", nargs="*")
    parser.add_argument("--nights", type=int, default=YEAR)
    options = parser.parse_args()
    for case in options.cases:
        print(f"The alarms of 90 nights of {case}:")
        with tempfile.TemporaryDirectory() as folder:
            replay_real(Path(folder), RealFeed.named(case, options.league))
    if options.feed != "real":
        with tempfile.TemporaryDirectory() as folder:
            record = replay(Path(folder), TROUBLES if options.feed == "planted" else [], options.nights)
        for number, row in record[record["alarms"].map(bool) | record["unserved"].map(bool)].iterrows():
            print(f"night {number}, after {row['after']!r}: {row['alarms']} {row['text'][:240]}")
        print(f"Alarms: {alarms_by_trouble(record)}")
        print(
            f"Nights on which a healthy store had no forecast: {list(record.index[record['unserved'].map(bool)])}"
        )


if __name__ == "__main__":
    main()
