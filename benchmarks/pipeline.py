"""Time whole commands: an unchanged run beside an empty Prefect flow, and training on long files.

python benchmarks/pipeline.py [--rows 1000000 10000000] [--parts unchanged plain auto]
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil
from preparation import alone, write_csv

EMPTY_FLOW = "import nightcast.flows; from prefect import flow; flow(lambda: None, name='empty')()"
PLAIN = {"kind": "mlp", "recipe": "plain", "units": [16], "epochs": 1, "batch_size": 1024}
STUDIES = {
    "plain": {"lookback": 168, "models": {"mlp": PLAIN}, "split": {"validation": 0}, "refit": False},
    "auto": {"horizon": 48},
}


def measure(*arguments):
    """A Python command's seconds, and the peak GB of its largest process and of all its processes."""
    started, largest, together = time.perf_counter(), 0, 0
    process = psutil.Popen(
        [sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    while process.poll() is None:
        with suppress(psutil.Error):
            sizes = [each.memory_info().rss / 1e9 for each in (process, *process.children(recursive=True))]
            largest, together = max(largest, *sizes), max(together, sum(sizes))
        with suppress(psutil.TimeoutExpired):
            process.wait(0.2)
            break
    if process.wait():
        sys.exit(f"{arguments} failed")
    return time.perf_counter() - started, largest, together


def run(folder, settings):
    study = {"data": {"path": "rows.csv", "target": "load", "past": "temperature"}, **settings}
    (folder / "study.yaml").write_text(json.dumps(study))
    return measure("-m", "nightcast", "run", folder / "study.yaml", "--artifacts", folder / "artifacts")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[1_000_000, 10_000_000])
    parser.add_argument(
        "--parts", nargs="+", choices=["unchanged", *STUDIES], default=["unchanged", *STUDIES]
    )
    options = parser.parse_args()
    for part in options.parts:
        for rows in [20_000] if part == "unchanged" else options.rows:
            with tempfile.TemporaryDirectory() as name:
                folder = Path(name)
                alone(write_csv, folder / "rows.csv", rows, 1)
                settings = STUDIES.get(part, {"models": ["ridge"]})
                seconds, largest, together = run(folder, settings)
                again = run(folder, settings)[0]
                print(f"{part}, {rows:,} rows: {seconds:.1f} s, then {again:.2f} s unchanged;", end=" ")
                print(f"peak {largest:.2f} GB in one process, {together:.2f} GB in all", flush=True)
                if part == "unchanged":
                    empty = measure("-c", EMPTY_FLOW)[0]
                    print(f"an empty Prefect flow: {empty:.1f} s; ratio {again / empty:.2f}", flush=True)


if __name__ == "__main__":
    main()
