"""Backtest totals, sums and quantiles on league cases, with default settings.

python benchmarks/totals.py LEAGUE [CASE ...]
python benchmarks/totals.py --cost
"""

import argparse
import tempfile
from pathlib import Path

import pandas as pd
from commands import INPUTS, Project
from replay import Unattended

import nightcast
from nightcast.flows import run
from nightcast.store.sources import gather_sources

# The totals of each case, and the horizons in its test period.
CASES = {
    "walmart": (["all"], 3),
    "tourism": (["all", "region", "purpose"], 4),
    "hospital": (["all"], 3),
    "car_parts": ([], 0),
}


def play(league: Path, case: str, folder: Path) -> None:
    horizon, known = pd.read_csv(league / "cases.csv", index_col="case", keep_default_na=False).loc[
        case, ["horizon", "known"]
    ]
    (totals, horizons), rows, series = CASES[case], pd.read_parquet(league / f"{case}.parquet"), ["id"]
    if "region" in totals:
        series = ["region", "purpose"]
        rows[series] = rows["id"].str.rsplit("/", n=1, expand=True)
    is_withheld = (rows.groupby("id").cumcount(ascending=False) < horizon) & (not horizons)
    rows[~is_withheld].to_parquet(folder / "rows.parquet")
    data = {"path": "rows.parquet", "time": "time", "target": "y", "series": series, "known": known.split()}
    settings = {"data": data | {"missing_values": []}, "horizon": int(horizon), "quantiles": 0.9}
    if horizons:
        settings |= {
            "totals": totals,
            "sums": "horizon",
            "split": {"test": {"steps": horizons * int(horizon)}},
        }
    study, steps = nightcast.load_study(settings, data_dir=folder), Unattended(folder)
    forecast = run.run(steps, study, gather_sources(study.data, folder)).forecast.table
    if not horizons:
        print(
            f"{case}: the means add up to {forecast['mean'].sum() / rows.loc[is_withheld, 'y'].sum():.1%} of what sold"
        )
        return
    evaluation = steps.outputs["evaluate"]
    levels = pd.DataFrame(evaluation.metrics["levels"])
    print(
        f"{case}:\n{levels.assign(over_summed=levels['mae'] / levels['summed_mae']).round(3).to_string(index=False)}"
    )
    tables = {
        "series": pd.read_parquet(evaluation / "backtest.parquet", filters=[("model", "==", "ensemble")])
    }
    tables |= {
        name: pd.read_parquet(evaluation / f"details/{name}_backtest.parquet") for name in ("totals", "sums")
    }
    for name, table in tables.items():
        scored = table.dropna(subset="actual")
        held, under = (
            scored["actual"].between(scored["lo_80"], scored["hi_80"]),
            scored["actual"] <= scored["q90"],
        )
        print(f"  {name}: the 80% interval held {held.mean():.1%}, and {under.mean():.1%} lay under q90")


def time_cost(folder: Path) -> None:
    """A cold run of 5,000 series without and with the settings, in turn."""
    project = Project(folder, INPUTS["series-5k"])
    project.write_study()
    asked = ["--set=totals=all", "--set=sums=horizon", "--set=quantiles=[0.1, 0.9]"]
    for number, options in enumerate([[], asked] * 2):
        seconds = project.command("run", f"--artifacts=artifacts{number}", *options).seconds
        print(f"{'with' if options else 'without'} totals, sums and quantiles: {seconds:.1f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("league", type=Path, nargs="?")
    parser.add_argument("cases", nargs="*", default=list(CASES))
    parser.add_argument("--cost", action="store_true", help="time what the settings add to a run")
    options = parser.parse_args()
    if options.cost:
        with tempfile.TemporaryDirectory() as folder:
            time_cost(Path(folder))
        return
    for case in options.cases:
        with tempfile.TemporaryDirectory() as folder:
            play(options.league, case, Path(folder))


if __name__ == "__main__":
    main()
