"""Time ingest through windows on a clean CSV, beside `pandas.read_csv` with date parsing.

python benchmarks/preparation.py --rows 1000000 10000000 --series 1
"""

import argparse
import multiprocessing
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from nightcast.schemas.data import DataSpec
from nightcast.schemas.plan import PlanSettings
from nightcast.schemas.study import Study
from nightcast.store.sources import gather_sources
from nightcast.tasks.cut import cut
from nightcast.tasks.index import build_index
from nightcast.tasks.ingest import ingest
from nightcast.tasks.scale import scale
from nightcast.tasks.split import split
from nightcast.tasks.validate import validate
from nightcast.tasks.window import window

LOOKBACK = 168


def write_csv(path: Path, rows: int, series: int) -> None:
    steps, names = np.divmod(np.arange(rows), series)
    noise = np.random.default_rng(0).normal(size=(2, rows))
    table = {
        "time": np.datetime64("2000-01-01", "s") + steps * (60 if series == 1 else 3600),
        "load": (500 + 80 * np.sin(steps / 229) + 9 * noise[0]).round(2),
        "temperature": (12 + 6 * noise[1]).round(1),
    }
    if series > 1:
        table["meter"] = pa.array([f"m{number}" for number in range(series)]).take(names)
    pyarrow.csv.write_csv(pa.table(table), path, pyarrow.csv.WriteOptions(quoting_style="none"))


def time_pandas(path: Path) -> tuple[float, float]:
    wall, cpu = time.perf_counter(), time.process_time()
    pd.read_csv(path, parse_dates=["time"])
    return time.perf_counter() - wall, time.process_time() - cpu


def time_steps(path: Path, series: int) -> tuple[dict[str, float], float, float]:
    """Each step's seconds, the processor seconds in all, and the peak memory in GB."""
    data = DataSpec(path=str(path), target="load", past="temperature", series="meter" if series > 1 else ())
    study = Study(name="preparation", data=data, horizon=24, lookback=LOOKBACK, models=["lstm"])
    cpu = time.process_time()
    seconds = prepare(study, path.parent)
    return seconds, time.process_time() - cpu, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def prepare(study: Study, folder: Path) -> dict[str, float]:
    """Run the steps from hashing the data through windows, and give each one's seconds."""
    seconds, data = {}, study.data

    def timed(name, function, *arguments):
        start = time.perf_counter()
        result = function(*arguments)
        seconds[name] = time.perf_counter() - start
        return result

    def run(step, *arguments):
        return timed(step.name, step, folder / step.name, *arguments)

    sources = timed("hash", gather_sources, data, folder)
    panel = run(validate, run(build_index, run(ingest, sources, data), data), data)
    plan = run(split, panel, PlanSettings.of(study)).plan
    history = run(cut, panel, plan.train.first, plan.train.last)
    run(window, run(scale, history, study.scaler), plan.final.problem, LOOKBACK, "auto")
    return seconds


def alone(function, *arguments):
    """Run in a new process, so that its memory and its warm caches are its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[1_000_000, 10_000_000])
    parser.add_argument("--series", type=int, default=1)
    options = parser.parse_args()
    for rows in options.rows:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "clean.csv"
            alone(write_csv, path, rows, options.series)
            wall, cpu = alone(time_pandas, path)
            seconds, own_cpu, memory = alone(time_steps, path, options.series)
        total = sum(seconds.values())
        print(f"{rows:,} rows, {options.series:,} series: pandas {wall:.2f} s, Nightcast {total:.2f} s")
        print(f"  ratio {total / wall:.2f} (processor time: {own_cpu / cpu:.2f}); peak {memory:.2f} GB")
        print("  " + ", ".join(f"{name} {value:.2f}" for name, value in seconds.items()))


if __name__ == "__main__":
    main()
