"""Time an unchanged run beside an empty Prefect flow, and a plain network on long files.

python benchmarks/pipeline.py [--rows 1000000 10000000]
"""

import argparse
import json
import tempfile
from pathlib import Path

from preparation import alone, write_csv
from timing import time_python

EMPTY_FLOW = "import nightcast.flows; from prefect import flow; flow(lambda: None, name='empty')()"
STUDY = {
    "data": {"path": "rows.csv", "target": "load", "past": "temperature"},
    "split": {"validation": 0},
    "lookback": 168,
    "refit": False,
    "models": {"mlp": {"recipe": "plain", "units": [16], "epochs": 1, "batch_size": 1024}},
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[20_000, 1_000_000, 10_000_000])
    for rows in parser.parse_args().rows:
        with tempfile.TemporaryDirectory() as folder:
            alone(write_csv, Path(folder, "rows.csv"), rows, 1)
            Path(folder, "study.yaml").write_text(json.dumps(STUDY))
            first, again = (time_python("-m", "nightcast", "run", "study.yaml", cwd=folder) for _ in range(2))
        print(f"{rows:,} rows: {first.seconds:.1f} s, then {again.seconds:.2f} s unchanged;", end=" ")
        print(f"peak {first.largest_gb:.2f} GB in one process, {first.total_gb:.2f} GB in all", flush=True)
    print(f"An empty Prefect flow: {time_python('-c', EMPTY_FLOW).seconds:.1f} s")


if __name__ == "__main__":
    main()
