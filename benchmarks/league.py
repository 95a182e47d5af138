"""Score and time the default forecast on a league of real cases, beside the peers' recorded scores.

python benchmarks/league.py LEAGUE [--only CASE ...] [--set KEY=VALUE ...] [--against CHECKOUT]
"""

import argparse
import json
import os
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from timing import time_python

from nightcast.store.results import RunResult

QUANTILES = {"lo_80": 0.1, "forecast": 0.5, "hi_80": 0.9}


@dataclass(frozen=True)
class Case:
    name: str
    rows: pd.DataFrame  # id, time, y and the known inputs
    season: int
    horizon: int
    origins: int
    known: list[str]

    @property
    def steps_left(self) -> pd.Series:
        return self.rows.groupby("id").cumcount(ascending=False)

    def write_study(self, folder: Path) -> Path:
        """With one origin the scored values are withheld. With more they are the test period."""
        data = {"path": "rows.csv", "time": "time", "target": "y", "series": "id", "known": self.known}
        study = {"data": data | {"missing_values": []}, "horizon": self.horizon}
        rows, is_history = self.rows, self.steps_left >= self.horizon
        if self.origins > 1:
            study["split"] = {"test": {"steps": self.horizon * self.origins}}
        else:
            rows = rows.assign(y=rows["y"].where(is_history)) if self.known else rows[is_history]
        rows.to_csv(folder / "rows.csv", index=False)
        (folder / "study.yaml").write_text(json.dumps(study))
        return folder / "study.yaml"

    def scored_values(self) -> pd.DataFrame:
        """Each with its `unit`: its series' mean absolute seasonal change up to the origin."""
        ids, left = self.rows["id"], self.steps_left
        changes = self.rows["y"].groupby(ids).ffill().groupby(ids).diff(self.season).abs()
        units = changes.groupby(ids).expanding().mean().droplevel(0)
        scored = self.rows[left < self.horizon * self.origins]
        leads = self.horizon - left[scored.index] % self.horizon
        scored = scored.assign(
            series=scored["id"].astype(str), unit=units.loc[scored.index - leads].to_numpy()
        )
        return scored[(scored["unit"] > 0) & scored["y"].notna()]


def read_cases(league: Path, names: list[str] | None) -> list[Case]:
    listed = pd.read_csv(league / "cases.csv", keep_default_na=False)
    return [
        Case(
            row.case,
            pd.read_parquet(league / f"{row.case}.parquet").sort_values(["id", "time"], ignore_index=True),
            row.season,
            row.horizon,
            row.origins,
            row.known.split(),
        )
        for row in listed.itertuples()
        if not names or row.case in names
    ]


def run(case: Case, settings: list[str], folder: Path, checkout: Path | None = None) -> float:
    """The seconds that a case takes, with the installed Nightcast or with another checkout of it."""
    folder.mkdir(parents=True, exist_ok=True)
    options, environment = [f"--set={setting}" for setting in settings], dict(os.environ)
    if checkout:
        environment["PYTHONPATH"] = str(checkout.absolute().parent)
    command = ("-m", "nightcast", "run", case.write_study(folder), *options)
    return time_python(*command, cwd=folder, env=environment).seconds


def play(case: Case, settings: list[str], folder: Path) -> dict[str, float]:
    seconds = run(case, settings, folder)
    result = RunResult(folder / "artifacts/study/latest")
    made = result.forecast if case.origins == 1 else result.backtest.query("model == @result.selected")
    rows = case.scored_values().merge(
        made.astype({"series": str}), "left", on=["series", "time"], validate="1:1"
    )
    assert rows["forecast"].notna().all(), f"{case.name}: some values have no forecast"
    errors = {level: (rows["y"] - rows[column]) / rows["unit"] for column, level in QUANTILES.items()}
    return {
        "mase": errors[0.5].abs().mean(),
        "sql": 2 * np.mean([error * (level - (error < 0)) for level, error in errors.items()]),
        "cover_80": rows["y"].between(rows["lo_80"], rows["hi_80"]).mean(),
        "seconds": seconds,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "league", type=Path, help="the folder with cases.csv, peers.csv and each case's parquet file"
    )
    parser.add_argument("--only", nargs="+", metavar="CASE")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    parser.add_argument("--against", type=Path, help="another checkout, named nightcast, to time beside this")
    parser.add_argument("--keep", type=Path, help="work here, and keep the runs and their cache")
    options = parser.parse_args()
    played = {}
    with tempfile.TemporaryDirectory() as scratch:
        for case in read_cases(options.league, options.only):
            played[case.name] = play(
                case, options.set, (options.keep or Path(scratch)).absolute() / case.name
            )
            if options.against:
                other = run(case, [], Path(scratch, "other", case.name), options.against)
                played[case.name]["other_seconds"] = other
            print(case.name, pd.Series(played[case.name]).round(3).to_dict(), file=sys.stderr)
    ours = pd.DataFrame(played).T
    peers = pd.read_csv(options.league / "peers.csv", index_col=["peer", "case"])
    ratios = pd.DataFrame(
        {
            f"{measure}/{peer}": ours[measure] / peers.loc[peer, measure].loc[ours.index]
            for peer in ("chronos2", "autogluon")
            for measure in ("mase", "sql")
        }
    )
    print(ours.join(ratios).round(3).to_string())
    print(f"Geometric means:\n{np.exp(np.log(ratios).mean()).round(3).to_string()}")
    print(f"Mean coverage {ours['cover_80'].mean():.1%}, in {ours['seconds'].sum():.0f} s")
    if options.against:
        print(f"The other checkout took {ours['other_seconds'].sum():.0f} s")


if __name__ == "__main__":
    main()
