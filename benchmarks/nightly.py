"""Replay the last nights of Victoria's half-hourly demand, a day ahead, with known temperature and holidays.

    python benchmarks/nightly.py DATA_FOLDER [--parts nightly never ...] [--full-every 5] [--set models=[ridge]]

Every night's result is saved as it comes, so a stopped replay goes on where it was. The parts:

    nightly         `retrain` every night
    never           the first night's model, never retrained
    full            `run` from nothing, every `--full-every` nights
    shifted         `retrain` every night, with a lasting change of daily shape
    shifted-never   the first night's model on the same

The cold run and the first warm night are timed as commands, with all their start-up. Other nights share one
process and its workers.
"""

import argparse
import json
import os
import shutil
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from timing import time_python

import nightcast
from nightcast.flows.launch import launch_run
from nightcast.flows.launch_night import launch_retrain
from nightcast.runtime.session import Session
from nightcast.store.files import read_json, write_json
from nightcast.store.registry import Registry

PARTS = ("nightly", "never", "full", "shifted", "shifted-never")
DAY, SHIFT_NIGHT, SHIFT_SIZE = 48, 5, 0.2
STUDY = {
    "data": {
        "path": "demand.csv",
        "time": "Time",
        "timezone": "Australia/Melbourne",
        "target": "Demand",
        "known": ["Temperature", "Holiday"],
    },
    "horizon": DAY,
}


class Replay:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options, self.work = options, options.work.absolute()
        self.rows = pd.read_csv(next(options.data.rglob("vic_electricity.csv")))
        self.file, self.saved = self.work / "demand.yaml", self.work / "results.json"
        write_json(self.file, STUDY)
        self.study = nightcast.load_study(self.file, options.set)
        settings = {"nights": options.nights, "set": options.set}
        self.results = read_json(self.saved) if self.saved.exists() else {"settings": settings}
        if self.results["settings"] != settings:
            sys.exit(f"{self.work} holds a replay with other settings. Remove it, or give another --work.")

    def feed(self, night: int, shifted: bool = False) -> np.ndarray:
        """Write the rows up to a night, and the next day's inputs. Gives that day's demand."""
        start = len(self.rows) - DAY * (self.options.nights + 1)
        end, rows = start + DAY * night, self.rows.copy()
        if shifted:
            # Two new peaks a day, which leave the daily mean as it was.
            later = np.arange(start + DAY * SHIFT_NIGHT, len(rows))
            rows.loc[later, "Demand"] += SHIFT_SIZE * rows["Demand"].mean() * np.cos(4 * np.pi * later / DAY)
        actual = rows["Demand"][end : end + DAY].to_numpy(copy=True)
        rows.loc[end:, "Demand"] = np.nan
        rows[: end + DAY].to_csv(self.work / "demand.csv", index=False)
        return actual

    def command(self, name: str, artifacts: Path) -> float:
        overrides = [f"--set={override}" for override in self.options.set]
        return time_python("-m", "nightcast", name, self.file, "--artifacts", artifacts, *overrides).seconds

    def begin(self) -> None:
        """The first night, which every part but `full` starts from."""
        if "cold" not in self.results:
            shutil.rmtree(self.work / "first", ignore_errors=True)
            self.feed(0)
            seconds = self.command("run", self.work / "first")
            self.command("retrain", self.work / "first")
            self.results["cold"] = seconds
            write_json(self.saved, self.results)

    def play(self, part: str) -> None:
        folder, done = self.work / part, self.results.setdefault(part, {})
        if part in ("nightly", "shifted") and not done:
            shutil.rmtree(folder, ignore_errors=True)
            shutil.copytree(self.work / "first", folder, symlinks=True)
        every = self.options.full_every if part == "full" else 1
        session = Session([self.study], folder)
        for night in range(every, self.options.nights + 1, every):
            if str(night) not in done:
                actual, started = self.feed(night, "shifted" in part), time.perf_counter()
                forecast, facts = self.night(part, night, session)
                facts = {"seconds": time.perf_counter() - started} | facts
                done[str(night)] = facts | {"mae": float(np.abs(forecast["forecast"] - actual).mean())}
                write_json(self.saved, self.results)
                print(part, night, json.dumps(done[str(night)]), file=sys.stderr)
        with session.open():
            pass  # which ends its workers

    def night(self, part: str, night: int, session: Session) -> tuple[pd.DataFrame, dict]:
        if part.endswith("never"):
            return nightcast.predict(self.study, artifacts=self.work / "first"), {}
        if part == "full":
            shutil.rmtree(session.cache.root, ignore_errors=True)
            return launch_run(session, self.study).forecast, {}
        registry = Registry(session.folder(self.study).root)
        known = len(registry.state().history)
        if (part, night) == ("nightly", 1):
            self.results["warm"] = self.command("retrain", session.artifacts)
        result = launch_retrain(session, self.study)
        session.cache.prune()
        events = result.state.history[known:]
        trained = [registry.version(event.version).training for event in events if event.event == "trained"]
        kept = megabytes(registry.root / "registry")
        return result.forecast, {
            "training": trained[0] if trained else "none",
            "events": [event.event for event in events],
            "registry_mb": kept,
            "other_mb": round(megabytes(session.artifacts) - kept, 1),
        }


def megabytes(folder: Path) -> float:
    return round(sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) / 1e6, 1)


def summarise(results: dict) -> None:
    parts = {part: pd.DataFrame.from_dict(results[part], "index") for part in PARTS if results.get(part)}
    parts = {part: table.set_axis(table.index.astype(int)).sort_index() for part, table in parts.items()}
    if "warm" in results:
        cold, warm = results["cold"], results["warm"]
        print(f"As commands: a cold run {cold:.1f} s, a warm night {warm:.1f} s; ratio {warm / cold:.2f}")
    if (nightly := parts.get("nightly")) is not None:
        seconds = nightly[1:].groupby("training")["seconds"].median().round(1).to_dict()
        print(f"In one process, median seconds a night by training: {seconds}")
        for rival in (name for name in ("never", "full") if name in parts):
            pair = pd.concat([nightly["mae"], parts[rival]["mae"]], axis=1).dropna()
            own, other = pair.mean()
            print(
                f"MAE over {len(pair)} nights: nightly {own:.1f}, {rival} {other:.1f}; {own / other - 1:+.1%}"
            )
        disk = nightly[["other_mb", "registry_mb"]].iloc[4::5]
        print(f"Megabytes by night:\n{disk.T.to_string()}")
    if "full" in parts:
        print(f"In one process, median seconds a full run: {parts['full']['seconds'].median():.1f}")
    for part in (name for name in ("nightly", "shifted") if name in parts):
        events = parts[part]["events"].explode()
        nights = {name: events.index[events == name].tolist() for name in ("drift", "promoted", "rejected")}
        print(f"{part}, nights of: {nights}")
    if "shifted" in parts:
        errors = pd.DataFrame({part: table["mae"] for part, table in parts.items() if part != "full"})
        table = errors.groupby(errors.index // 5 * 5).mean().round(1).T
        print(
            f"MAE by five nights; night {SHIFT_NIGHT} forecasts the first shifted day:\n{table.to_string()}"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, help="a folder with vic_electricity.csv in or below it")
    parser.add_argument("--work", type=Path, default=Path("artifacts/nightly-benchmark"))
    parser.add_argument("--parts", nargs="*", choices=PARTS, default=PARTS, help="none: only the summary")
    parser.add_argument("--nights", type=int, default=30)
    parser.add_argument("--full-every", type=int, default=1)
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    replay = Replay(parser.parse_args())
    os.environ["PREFECT_HOME"] = str(replay.work / "prefect")
    for part in replay.options.parts:
        if part != "full":
            replay.begin()
        replay.play(part)
    summarise(replay.results)


if __name__ == "__main__":
    main()
