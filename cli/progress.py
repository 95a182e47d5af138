"""Progress while models train: bars on a terminal, plain lines when piped."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from nightcast.cli.output import say
from nightcast.runtime.session import Listener

LINE_EVERY_SECONDS = 15


@contextmanager
def showing_progress() -> Iterator[Listener]:
    with _bars() if sys.stderr.isatty() else _lines() as listener:
        yield listener


@contextmanager
def _lines() -> Iterator[Listener]:
    # When each fit began, and when it was last told of.
    times: dict[tuple[str, str], tuple[float, float]] = {}
    lock = threading.Lock()

    def listen(study: str, step: str, fraction: float | None) -> None:
        if not step.startswith("train:"):
            return
        with lock:
            now = time.monotonic()
            began, told = times.setdefault((study, step), (now, now))
            if fraction is None:
                say(f"{study}: {step} took {now - began:.1f} s", error=True)
                del times[study, step]
            elif fraction and now - told > LINE_EVERY_SECONDS:
                times[study, step] = began, now
                left = (now - began) * (1 - fraction) / fraction
                say(f"{study}: {step} {fraction:.0%}, about {left:.0f} s left", error=True)

    yield listen


@contextmanager
def _bars() -> Iterator[Listener]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, SpinnerColumn, TaskID, TextColumn, TimeRemainingColumn

    columns = (
        SpinnerColumn(),
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TimeRemainingColumn(),
    )
    bars: dict[tuple[str, str], TaskID] = {}
    with Progress(*columns, console=Console(stderr=True), transient=True, refresh_per_second=4) as progress:
        overall = progress.add_task("Starting, and reading the data", total=None)

        def listen(study: str, step: str, fraction: float | None) -> None:
            if fraction is None:
                if (study, step) in bars:
                    progress.remove_task(bars.pop((study, step)))
                return
            if (study, step) not in bars:
                progress.update(overall, description="Working")
                bars[study, step] = progress.add_task(f"{study} {step}", total=1)
            progress.update(bars[study, step], completed=fraction)

        yield listen
