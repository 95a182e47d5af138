"""Time the preparation of a frame, from the call through windows, beside the same rows in a parquet file.

python benchmarks/frames.py --rows 1000000 --series 1 1000
"""

import argparse
import statistics
import tempfile
import time
from pathlib import Path

import pandas as pd
import polars as pl
from preparation import LOOKBACK, alone, prepare, write_csv

import nightcast
import nightcast.reading.tables.frames
from nightcast.flows.arguments import with_snapshots

LOADERS = {"parquet": str, "pandas": pd.read_parquet, "polars": pl.read_parquet}


def time_source(kind: str, path: Path, series: int) -> tuple[float, float]:
    """Seconds on the clock, and of the processor."""
    source, load_study = LOADERS[kind](path), nightcast.load_study
    settings = {"target": "load", "past": "temperature", "series": "meter" if series > 1 else None}
    with tempfile.TemporaryDirectory() as folder:
        wall, cpu = time.perf_counter(), time.process_time()
        study = load_study(source, horizon=24, lookback=LOOKBACK, models=["lstm"], **settings)
        prepare(with_snapshots(study, Path(folder)), Path(folder))
        return time.perf_counter() - wall, time.process_time() - cpu


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--series", type=int, nargs="+", default=[1, 1000])
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    for series in options.series:
        with tempfile.TemporaryDirectory() as folder:
            csv, path = Path(folder) / "rows.csv", Path(folder) / "rows.parquet"
            write_csv(csv, options.rows, series)
            pd.read_csv(csv, parse_dates=["time"]).to_parquet(path)
            rounds = [
                {kind: alone(time_source, kind, path, series) for kind in LOADERS}
                for _ in range(options.repeats)
            ]
        medians = {
            kind: [statistics.median(each[kind][clock] for each in rounds) for clock in (0, 1)]
            for kind in LOADERS
        }
        print(f"{options.rows:,} rows, {series:,} series; the median of {options.repeats}")
        file_wall, file_cpu = medians["parquet"]
        for kind, (wall, cpu) in medians.items():
            print(
                f"  {kind:8} {wall:.2f} s ({wall / file_wall:.2f}x), processor {cpu:.2f} s ({cpu / file_cpu:.2f}x)"
            )


if __name__ == "__main__":
    main()
