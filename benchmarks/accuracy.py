"""Score the default forecast on ETTh1, on the studies' test rows and on random walks.

python benchmarks/accuracy.py DATA [--only PART ...]
"""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from timing import time_python

EXAMPLES = Path(__file__).parents[1] / "examples"
ETT_COLUMNS = ["HUFL", "HULL", "MUFL", "MULL", "LUFL", "LULL", "OT"]


def run(name, study, scratch, *options):
    """Seconds for the whole process from an empty cache, the metrics, and the selected model's backtest."""
    file, artifacts = scratch / f"{name}.yaml", Path(tempfile.mkdtemp(dir=scratch))
    file.write_text(study if isinstance(study, str) else json.dumps(study))
    seconds = time_python("-m", "nightcast", "run", file, "--artifacts", artifacts, *options).seconds
    latest = artifacts / name / "latest"
    metrics = json.loads((latest / "metrics.json").read_text())
    return (
        seconds,
        metrics,
        pd.read_parquet(latest / "backtest.parquet", filters=[("model", "==", metrics["selected"])]),
    )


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
        time_python("-m", "nightcast", "run", *files, "--target=y", "--artifacts", artifacts)
        claims = sum(
            json.loads(path.read_text())["skilful"] for path in artifacts.glob("*/latest/metrics.json")
        )
        print(
            f"Random walks {'with' if planted else 'without'} a signal: skill claimed in {claims} of {runs}",
            flush=True,
        )


def main():
    parts = ["etth1", "studies", "walks"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "data", type=lambda text: Path(text).absolute(), help="the folder with bench/ and studies/"
    )
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    options = parser.parse_args()
    scratch = Path(tempfile.mkdtemp(prefix="nightcast-accuracy-"))
    print(f"Results: {scratch}", flush=True)
    if "etth1" in options.only:
        score_etth1(options.data, scratch)
    if "studies" in options.only:
        score_studies(options.data, scratch)
    if "walks" in options.only:
        score_walks(scratch)


if __name__ == "__main__":
    main()
