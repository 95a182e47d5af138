"""Time Chronos-2 here beside its own package, on the same inputs and cores. Run it on an otherwise idle machine.

python benchmarks/pretrained.py PYTHON [--cores N] [--repeats N]

PYTHON is an interpreter that has chronos-forecasting. Loading is not timed, and the best repeat counts.
"""

import argparse
import os
import runpy
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from statistics import geometric_mean

import numpy as np

cases = runpy.run_path(str(Path(__file__).resolve().parents[1] / "tests" / "models" / "chronos_cases.py"))
make_case = cases["make_case"]
WORKLOADS = {
    "256 series of 30-130": make_case(0, np.linspace(30, 130, 256, dtype=int), range(256), 12),
    "32 series of 512": make_case(1, [512] * 32, range(32), 24),
    "4 groups of 3 x 2,048": make_case(
        2, [2048] * 12, np.arange(12) // 3, 24, known=np.flatnonzero(np.arange(12) % 3)
    ),
}


def load_engine(name: str, cores: int):
    if name == "package":
        import torch

        torch.set_num_threads(cores)
        return partial(cases["forecast_with_package"], cases["load_package"]())

    from nightcast.models import worker
    from nightcast.models.chronos.forecasting import forecast_quantiles
    from nightcast.models.chronos.weights import find_weights

    worker.cores, worker.owns_process = cores, True
    return partial(forecast_quantiles, find_weights(), precision=name)


def measure(engine: str, cores: int, repeats: int, output: Path) -> None:
    forecast, results = load_engine(engine, cores), {}
    forecast(**cases["CASES"]["groups"])
    for name, workload in WORKLOADS.items():
        seconds = []
        for _ in range(repeats):
            started = time.perf_counter()
            results[name] = forecast(**workload)
            seconds.append(time.perf_counter() - started)
        results[f"{name} seconds"] = min(seconds)
    np.savez(output, **results)


def compare(python: str, cores: int, repeats: int) -> None:
    from nightcast.runtime.workers import KEEP_BUFFERS

    results = {}
    # Both sides get the allocator settings of Nightcast's workers.
    environment = os.environ | KEEP_BUFFERS | {"HF_HUB_DISABLE_TELEMETRY": "1", "TF_CPP_MIN_LOG_LEVEL": "3"}
    with tempfile.TemporaryDirectory() as folder:
        for engine, interpreter in {
            "package": python,
            "float32": sys.executable,
            "auto": sys.executable,
        }.items():
            output = Path(folder, f"{engine}.npz")
            options = [f"--cores={cores}", f"--repeats={repeats}", f"--engine={engine}", f"--output={output}"]
            subprocess.run([interpreter, __file__, python, *options], env=environment, check=True)
            results[engine] = dict(np.load(output))

    package = results.pop("package")
    for precision, ours in results.items():
        print(f"\n{precision:24}package     here   ratio   error in standard deviations: mean, largest")
        ratios = []
        for name, workload in WORKLOADS.items():
            theirs, seconds = package[f"{name} seconds"], ours[f"{name} seconds"]
            deviation = np.nanstd(workload["context"][workload["wanted"]], axis=1)[:, None, None]
            error = abs(ours[name] - package[name]) / deviation
            ratios.append(theirs / seconds)
            print(
                f"{name:24}{theirs:6.2f}s {seconds:7.2f}s {ratios[-1]:6.2f}x   {error.mean():.1e}, {error.max():.1e}"
            )
        print(f"{'geometric mean':41}{geometric_mean(ratios):6.2f}x")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python")
    parser.add_argument("--cores", type=int, default=os.cpu_count())
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--engine", help=argparse.SUPPRESS)
    parser.add_argument("--output", type=Path, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.engine:
        measure(arguments.engine, arguments.cores, arguments.repeats, arguments.output)
    else:
        compare(arguments.python, arguments.cores, arguments.repeats)
