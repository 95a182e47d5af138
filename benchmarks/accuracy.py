"""Score and time the default forecast on real series, beside AutoGluon if its environment is given.

python benchmarks/accuracy.py DATA [--autogluon PYTHON] [--only PART ...]
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from cases import CASES

EXAMPLES = Path(__file__).parents[1] / "examples"
# Zero-shot on 2,048 steps of context, under the same protocol; measured once, and not run here.
CHRONOS_2 = {"pressure": 0.493, "pm25": 0.905, "victoria": 0.398, "tourism": 1.014, "m4": 0.811}
ETT_COLUMNS = ["HUFL", "HULL", "MUFL", "MULL", "LUFL", "LULL", "OT"]


def timed(command, log):
    started = time.perf_counter()
    with log.open("w") as file:
        subprocess.run(list(map(str, command)), stdout=file, stderr=subprocess.STDOUT, check=True)
    return time.perf_counter() - started


def run(name, study, scratch, *options):
    """Seconds for the whole process from an empty cache, the metrics, and the selected model's backtest."""
    file, artifacts = scratch / f"{name}.yaml", Path(tempfile.mkdtemp(dir=scratch))
    file.write_text(study if isinstance(study, str) else json.dumps(study))
    command = [sys.executable, "-m", "nightcast", "run", file, "--artifacts", artifacts, *options]
    seconds, latest = timed(command, scratch / f"{name}.log"), artifacts / name / "latest"
    metrics = json.loads((latest / "metrics.json").read_text())
    return (
        seconds,
        metrics,
        pd.read_parquet(latest / "backtest.parquet", filters=[("model", "==", metrics["selected"])]),
    )


def score_case(name, data, scratch, autogluon):
    case = CASES[name]
    tidy = case.tidy(data, scratch)
    seconds, metrics, rows = run(name, case.study(data, scratch), scratch)
    rows["series"] = rows["series"].replace("", "all")
    rows["time"] = pd.to_datetime(rows["time"], utc=True).dt.tz_localize(None)
    test = metrics["models"][metrics["selected"]]["test"]
    result = {"selected": metrics["selected"], "mase": case.mase(tidy, rows), "seconds": seconds}
    result |= {"cover 80": test["coverage_80"], "cover 95": test["coverage_95"], "chronos-2": CHRONOS_2[name]}
    if autogluon:
        command = [autogluon, Path(__file__).with_name("autogluon_peer.py"), name, data, scratch]
        result["autogluon seconds"] = timed(command, scratch / f"autogluon-{name}.log")
        result["autogluon"] = case.mase(
            tidy, pd.read_csv(scratch / f"autogluon-{name}.csv", parse_dates=["time"])
        )
    print(name, result, flush=True)
    return result


def summarise(table):
    print(table.round(3).to_string())
    for peer in (peer for peer in ("autogluon", "chronos-2") if peer in table):
        print(f"MASE over {peer}'s, geometric mean: {np.exp(np.log(table['mase'] / table[peer]).mean()):.3f}")
    if "autogluon" in table:
        print(f"Time over AutoGluon's: {table['seconds'].sum() / table['autogluon seconds'].sum():.2f}")
    print(f"Mean coverage: {table['cover 80'].mean():.1%} and {table['cover 95'].mean():.1%}")


def score_etth1(data, scratch):
    frame = pd.read_csv(data / "bench/ETTh1.csv")
    validation, test, end = frame["date"][[8640, 11520, 14399]]
    study = {
        "data": {"path": str(data / "bench/ETTh1.csv"), "target": ETT_COLUMNS},
        "split": {"validation": validation, "test": test, "end": end, "stride": 1},
        **{"horizon": 96, "metric": "rmse", "refit": False},
    }
    seconds, metrics, rows = run("etth1", study, scratch)
    assert len(rows) == 2785 * 96 * 7
    errors = (rows["forecast"] - rows["actual"]) / rows["target"].map(frame[ETT_COLUMNS][:8640].std(ddof=0))
    print(f"ETTh1: {metrics['selected']}, z-scored MSE {(errors**2).mean():.4f}, {seconds:.0f} s", flush=True)


def score_studies(data, scratch):
    """The tutorials' test periods, with everything else left at its default."""
    defaults = [
        "models=auto",
        "split.validation=null",
        "lookback=null",
        "refit=true",
        "metric=mase",
        "seed=0",
    ]
    for name in ("mastercard", "google", "bitcoin", "beijing", "iris"):
        options = ["--data-dir", data / "studies", *(f"--set={setting}" for setting in defaults)]
        seconds, metrics, _ = run(name, (EXAMPLES / f"{name}.yaml").read_text(), scratch, *options)
        measure = "accuracy" if name == "iris" else "rmse"
        figure = metrics["models"][metrics["selected"]]["test"][measure]
        print(f"{name}: {metrics['selected']}, {measure} {figure:.4f}, {seconds:.0f} s", flush=True)


def score_walks(scratch, runs=10, steps=1000):
    """How often skill is claimed on random walks, bare and with a weekly pattern planted in them."""
    for planted in (0, 1):
        files = []
        for seed in range(runs):
            values = 100 + np.random.default_rng(seed).normal(size=steps).cumsum()
            values += planted * 3 * np.sin(2 * np.pi * np.arange(steps) / 7)
            files.append(scratch / f"walk{planted}{seed}.csv")
            pd.DataFrame({"day": pd.date_range("2020-01-01", periods=steps), "y": values}).to_csv(
                files[-1], index=False
            )
        artifacts = Path(tempfile.mkdtemp(dir=scratch))
        timed(
            [sys.executable, "-m", "nightcast", "run", *files, "--target=y", "--artifacts", artifacts],
            scratch / "walks.log",
        )
        claims = sum(
            json.loads(path.read_text())["skilful"] for path in artifacts.glob("*/latest/metrics.json")
        )
        print(
            f"Random walks {'with' if planted else 'without'} a signal: skill claimed in {claims} of {runs}",
            flush=True,
        )


def main():
    parts = [*CASES, "etth1", "studies", "walks"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "data", type=lambda text: Path(text).absolute(), help="the folder with bench/ and studies/"
    )
    parser.add_argument("--autogluon", metavar="PYTHON", help="a Python that has autogluon.timeseries")
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    options = parser.parse_args()
    scratch = Path(tempfile.mkdtemp(prefix="nightcast-accuracy-"))
    print(f"Logs and results: {scratch}", flush=True)
    if cases := [name for name in CASES if name in options.only]:
        summarise(
            pd.DataFrame(
                [score_case(name, options.data, scratch, options.autogluon) for name in cases], cases
            )
        )
    if "etth1" in options.only:
        score_etth1(options.data, scratch)
    if "studies" in options.only:
        score_studies(options.data, scratch)
    if "walks" in options.only:
        score_walks(scratch)


if __name__ == "__main__":
    main()
