"""Time ingest through windows on rows from PostgreSQL, beside the same rows from parquet.

python benchmarks/postgresql.py --rows 1000000 --series 1

It starts a server of its own. The query's own time is that of the driver fetching the rows and dropping them.
"""

import argparse
import statistics
import tempfile
import time
from pathlib import Path

import pandas as pd
from adbc_driver_postgresql import dbapi
from preparation import LOOKBACK, alone, prepare, write_csv

import nightcast.store.queries
from nightcast.tests.connections.servers import PostgreSQL

QUERY = "select * from readings"


def time_query(url: str) -> tuple[float, float]:
    wall, cpu = time.perf_counter(), time.process_time()
    with dbapi.connect(url) as connection, connection.cursor() as cursor:
        cursor.execute(QUERY)
        for _ in cursor.fetch_record_batch():
            pass
    return time.perf_counter() - wall, time.process_time() - cpu


def time_preparation(series: int, source: dict[str, str]) -> tuple[float, float]:
    data = source | {"target": "load", "past": "temperature", "series": "meter" if series > 1 else None}
    study = nightcast.load_study({"data": data}, horizon=24, lookback=LOOKBACK, models=["lstm"])
    with tempfile.TemporaryDirectory() as folder:
        cpu = time.process_time()
        return sum(prepare(study, Path(folder)).values()), time.process_time() - cpu


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--series", type=int, default=1)
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, PostgreSQL.running() as server:
        csv, parquet = Path(folder) / "rows.csv", Path(folder) / "rows.parquet"
        write_csv(csv, options.rows, options.series)
        rows = pd.read_csv(csv, parse_dates=["time"])
        rows.to_parquet(parquet)
        meter = ", meter text" if options.series > 1 else ""
        server.execute(f"create table readings (time timestamp, load float8, temperature float8{meter})")
        server.append("readings", rows)
        server.execute("vacuum readings")
        rounds = [
            (
                alone(time_preparation, options.series, {"path": str(parquet)}),
                alone(time_preparation, options.series, {"path": server.url(), "query": QUERY}),
                alone(time_query, server.url()),
            )
            for _ in range(options.repeats)
        ]
    print(f"{options.rows:,} rows, {options.series:,} series; medians of {options.repeats}")
    for position, clock in enumerate(("wall", "processor")):
        file, database, query = (
            statistics.median(timing[position] for timing in timings) for timings in zip(*rounds, strict=True)
        )
        print(
            f"  {clock} seconds: parquet {file:.2f}, PostgreSQL {database:.2f}, of which the query {query:.2f}; "
            f"ratio {(database - query) / file:.2f}"
        )


if __name__ == "__main__":
    main()
