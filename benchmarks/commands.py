"""Time every command, the Python API and a deployment, with default settings on generated files.

    python benchmarks/commands.py [--inputs small rows-1M ...]

Each large input has a sibling a tenth of its size, so that the growth between them shows.
"""

import argparse
import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from timing import Timing, time_python


@dataclass(frozen=True)
class Shape:
    steps: int
    minutes: int  # the length of a step
    horizon: int
    series: int = 1
    inputs: int = 1


INPUTS = {
    "small": Shape(1_000, 1440, 14),
    "rows-1M": Shape(1_000_000, 5, 48),
    "rows-10M": Shape(10_000_000, 5, 48),
    "series-500": Shape(730, 1440, 14, series=500),
    "series-5k": Shape(730, 1440, 14, series=5_000),
    "columns-20": Shape(20_000, 60, 24, inputs=20),
    "columns-200": Shape(20_000, 60, 24, inputs=200),
}
SIBLINGS = {"rows-10M": "rows-1M", "series-5k": "series-500", "columns-200": "columns-20"}


class Project:
    """A folder with one input, used as an analyst would use it."""

    def __init__(self, folder: Path, shape: Shape) -> None:
        self.folder, self.shape, self.steps = folder, shape, 0
        self.add_rows(shape.steps)

    def add_rows(self, steps: int) -> None:
        shape, rng = self.shape, np.random.default_rng(self.steps)
        step, series = np.divmod(
            np.arange(self.steps * shape.series, (self.steps + steps) * shape.series), shape.series
        )
        days, noise = step * shape.minutes / 1440, rng.normal(size=(1 + shape.inputs, len(step)))
        cycles = 0.2 * np.sin(2 * np.pi * days) + 0.2 * np.sin(2 * np.pi * (days + series) / 7)
        table = {
            "time": np.datetime64("1925-01-01", "s") + step * 60 * shape.minutes,
            "y": ((100 + series) * (1 + cycles + 0.05 * noise[0])).round(2),
            **{f"x{n}": values.round(2) for n, values in enumerate(noise[1:])},
        }
        if shape.series > 1:
            table["item"] = pa.array([f"item{n}" for n in range(shape.series)]).take(series)
        with (self.folder / "rows.csv").open("ab") as file:
            style = pyarrow.csv.WriteOptions(include_header=not self.steps, quoting_style="none")
            pyarrow.csv.write_csv(pa.table(table), file, style)
        self.steps += steps

    def write_study(self) -> None:
        """In place of the one that `init` wrote. With trials of one night, every night trains a challenger."""
        data = {"path": "rows.csv", "target": "y", "past": [f"x{n}" for n in range(self.shape.inputs)]}
        data["series"] = ["item"] * (self.shape.series > 1)
        study = {"data": data, "horizon": self.shape.horizon, "nightly": {"min_origins": 1}}
        (self.folder / "rows-y.yaml").write_text(json.dumps(study))

    def python(self, *arguments: str) -> Timing:
        return time_python(*arguments, cwd=self.folder)

    def command(self, name: str, *options: str) -> Timing:
        return self.python("-m", "nightcast", name, "rows-y.yaml", *options)

    def call(self, function: str) -> Timing:
        return self.python("-c", f"import nightcast; nightcast.{function}('rows-y.yaml')")

    def deployment(self, flow: str, name: str) -> Timing:
        return self.python(
            "-m",
            "prefect",
            "deployment",
            "run",
            f"nightcast-{flow}/rows-y-{name}",
            "--watch",
            "--watch-interval=1",
        )

    @contextmanager
    def served(self) -> Iterator[None]:
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        command = [sys.executable, "-m", "nightcast", "serve", "--json", f"--port={port}"]
        with subprocess.Popen(
            command, cwd=self.folder, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        ) as server:
            try:
                server.stdout.readline()
                os.environ["PREFECT_API_URL"] = f"http://127.0.0.1:{port}/api"
                yield
            finally:
                os.environ.pop("PREFECT_API_URL", None)
                server.terminate()


def use(project: Project) -> Iterator[tuple[str, float]]:
    """Each figure as it is measured: seconds, unless its name says otherwise."""
    horizon = project.shape.horizon
    columns = ["--target=y", *["--series=item"] * (project.shape.series > 1)]
    yield "init", project.python("-m", "nightcast", "init", "rows.csv", *columns).seconds
    project.write_study()
    yield "inspect", project.command("inspect").seconds
    run = project.command("run", "--json")
    yield "run", run.seconds
    yield "run: the report, % of it", 100 * json.loads(run.output)["steps"][-1]["seconds"] / run.seconds
    yield "run: peak GB, all processes", run.total_gb
    yield "run, unchanged", project.command("run").seconds
    yield "predict", project.command("predict").seconds
    yield "tune, 2 trials a model", project.command("tune", "--trials=2").seconds

    # A baseline reigns first, so that the next model is promoted and there is one to roll back to.
    project.command("retrain", "--set=models=[naive]")
    project.command("retrain")
    project.add_rows(horizon)
    yield "retrain", project.command("retrain").seconds
    yield "retrain, unchanged", project.command("retrain").seconds
    project.add_rows(horizon)
    yield "Python: retrain", project.call("retrain").seconds
    yield "Python: predict", project.call("predict").seconds
    project.add_rows(horizon)
    with project.served():
        yield "deployment: retrain", project.deployment("retrain", "nightly").seconds
    for name in ("history", "rollback", "prune"):
        yield name, project.command(name).seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--inputs", nargs="+", choices=INPUTS, default=list(INPUTS))
    figures: dict[str, dict[str, float]] = {}
    with tempfile.TemporaryDirectory(prefix="nightcast-commands-") as scratch:
        os.environ["PREFECT_HOME"] = f"{scratch}/prefect"
        os.environ.pop("PREFECT_API_URL", None)
        for name in parser.parse_args().inputs:
            (folder := Path(scratch, name)).mkdir()
            for what, figure in use(Project(folder, INPUTS[name])):
                figures.setdefault(name, {})[what] = figure
                print(f"{name}: {what}: {figure:.1f}", file=sys.stderr, flush=True)
            shutil.rmtree(folder)
    table = pd.DataFrame(figures)
    growth = {
        f"{large} growth": table[large] / table[small]
        for large, small in SIBLINGS.items()
        if {large, small} <= set(table)
    }
    print(table.assign(**growth).round(1).to_string())


if __name__ == "__main__":
    main()
