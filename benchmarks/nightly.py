"""Replay the last nights of a league case with default settings, and score what was issued.

    python benchmarks/nightly.py LEAGUE CASE [--parts nightly full ...] [--set KEY=VALUE]

Every night's result is saved as it comes, so a stopped replay goes on where it was. The parts:

    nightly   `retrain` every night
    full      `run` from nothing, every night
    shifted   `retrain` every night, with a lasting change in the shape of the season
    timed     a cold run and the night after the first, as commands
"""

import argparse
import json
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from replay import RealFeed, full_run, night
from timing import time_python

from nightcast.store.files import read_json, write_json

PARTS = ("nightly", "full", "shifted", "timed")
SHIFT_NIGHT, SHIFT_SIZE = 5, 0.2


def shifted(feed: RealFeed, nights: int) -> RealFeed:
    """Two new peaks a day, or a week for daily data, which leave the mean as it was."""
    rows, by_series = feed.rows, feed.rows.groupby("id")
    waves = np.cos(4 * np.pi * by_series.cumcount() / (feed.steps_a_night if feed.steps_a_night > 1 else 7))
    is_later = rows["time"] > feed.cutoff(nights - SHIFT_NIGHT)
    change = SHIFT_SIZE * by_series["y"].transform("mean") * waves * is_later
    return replace(feed, rows=rows.assign(y=rows["y"] + change))


def play(part: str, feed: RealFeed, options: argparse.Namespace) -> None:
    work, nights = options.work / options.case, options.nights
    folder, saved = work / part, work / f"{part}.json"
    done = read_json(saved) if saved.exists() else {}
    if part != "full" and not done:
        if not (work / "first/feed/live").exists():
            night(feed.study(work / "first", nights, options.set), work / "first")
        shutil.rmtree(folder, ignore_errors=True)
        shutil.copytree(work / "first", folder, symlinks=True, ignore=shutil.ignore_patterns(".shared"))
    feed = shifted(feed, nights) if part == "shifted" else feed
    for number in range(len(done) + 1, nights + 1):
        study = feed.study(folder, nights - number, options.set)
        if part == "full":
            done[number] = feed.score(full_run(study))
        else:
            result, events = night(study, folder)
            done[number] = feed.score(result.forecast) | {"events": [event.event for event in events]}
        write_json(saved, done)
        print(part, number, json.dumps(done[number]), file=sys.stderr)


def time_commands(feed: RealFeed, options: argparse.Namespace) -> None:
    folder = options.work / options.case / "timed"
    shutil.rmtree(folder, ignore_errors=True)

    def command(name: str, nights_left: int) -> float:
        study = feed.study(folder, nights_left, options.set)
        (folder / "feed.yaml").write_text(study.model_dump_json(exclude_unset=True))
        return time_python("-m", "nightcast", name, "feed.yaml", cwd=folder).seconds

    cold, _, ordinary = command("run", 1), command("retrain", 1), command("retrain", 0)
    print(
        f"As commands: a cold run {cold:.1f} s, an ordinary night {ordinary:.1f} s; ratio {ordinary / cold:.2f}"
    )


def summarise(work: Path) -> None:
    saved = {part: work / f"{part}.json" for part in PARTS}
    parts = {
        part: pd.DataFrame(read_json(path)).T.rename(int) for part, path in saved.items() if path.exists()
    }
    for part, table in parts.items():
        print(f"{part}: MAE {table['mae'].mean():.5g}, 80% cover {table['cover_80'].mean():.1%}")
        if "events" in table:
            events = table["events"].explode().dropna()
            print(
                "  nights of:",
                {name: list(events.index[events == name]) for name in set(events) - {"refitted"}},
            )
    for part, other, first in (("nightly", "full", 1), ("shifted", "nightly", SHIFT_NIGHT + 10)):
        if {part, other} <= parts.keys():
            pair = pd.concat([parts[part]["mae"], parts[other]["mae"]], axis=1).dropna().loc[first:]
            own, rival = pair.mean()
            print(f"{part} over {other}, on {len(pair)} nights from night {first}: {own / rival - 1:+.1%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("league", type=Path)
    parser.add_argument("case")
    parser.add_argument("--work", type=Path, default=Path("artifacts/nightly-benchmark").absolute())
    parser.add_argument("--parts", nargs="*", choices=PARTS, default=PARTS, help="none: only the summary")
    parser.add_argument("--nights", type=int, default=30)
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    options = parser.parse_args()
    feed = RealFeed.named(options.case, options.league)
    for part in options.parts:
        if part == "timed":
            time_commands(feed, options)
        else:
            play(part, feed, options)
    summarise(options.work / options.case)


if __name__ == "__main__":
    main()
