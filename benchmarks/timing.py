"""Time a command in a process of its own, and watch its memory."""

import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from typing import NamedTuple

import psutil


class Timing(NamedTuple):
    seconds: float
    largest_gb: float  # the peak of any one process
    total_gb: float  # the peak of all of them together
    output: str


def time_python(*arguments: object, **options: object) -> Timing:
    """Run Python with these arguments. If it fails, so does the benchmark."""
    command, largest, total = [sys.executable, *map(str, arguments)], 0.0, 0.0
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        started = time.perf_counter()
        process = psutil.Popen(command, stdout=output, stderr=errors, **options)
        while True:
            with suppress(subprocess.TimeoutExpired, psutil.TimeoutExpired):
                status = process.wait(0.2)
                break
            with suppress(psutil.Error):
                family = (process, *process.children(recursive=True))
                sizes = [each.memory_info().rss / 1e9 for each in family]
                largest, total = max(largest, *sizes), max(total, sum(sizes))
        seconds = time.perf_counter() - started
        output.seek(0)
        errors.seek(0)
        if status:
            sys.exit(f"{' '.join(command)} failed:\n{output.read()}{errors.read()}")
        return Timing(seconds, largest, total, output.read())
