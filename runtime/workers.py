"""The worker processes that run heavy steps. They never import Prefect, and one that dies is replaced."""

import gc
import importlib
import itertools
import os
import sys
import tempfile
import threading
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import wait
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from loky import BrokenProcessPool, ProcessPoolExecutor, cpu_count

from nightcast.models import worker
from nightcast.runtime.garbage import collect_seldom
from nightcast.schemas.errors import TrainingError

T = TypeVar("T")

# glibc would hand a training step's large buffers back, and fault them in again for the next.
KEEP_BUFFERS = {"MALLOC_MMAP_THRESHOLD_": str(2**25), "MALLOC_TOP_PAD_": str(2**26)}

warnings.filterwarnings("ignore", "A worker was restarted|A worker stopped", module="loky")


class _Ticket(NamedTuple):
    rank: float
    arrival: int
    is_resident: bool


class Workers:
    """A fixed number of processes that share the cores. The costliest waiting job goes first.

    Resident jobs all run in the first process, which alone imports `resident_preload`.
    """

    def __init__(self, count: int, preload: Sequence[str] = (), resident_preload: Sequence[str] = ()) -> None:
        self.count = count
        self._threads = max(1, cpu_count() // count)
        self._preloads = _preloads(count, preload, resident_preload)
        self._environment = dict(os.environ)
        self._executors = [self._start(number) for number in range(count)]
        self._idle = set(range(count))
        self._waiting: list[_Ticket] = []
        self._tickets = itertools.count()
        self._changed = threading.Condition()
        self._closed = False

    def call(
        self,
        function: Callable[..., T],
        *args: Any,
        cost: float,
        on_progress: Callable[[float], None],
        is_resident: bool = False,
    ) -> T:
        with (
            self._turn(cost, is_resident) as number,
            tempfile.NamedTemporaryFile("rb", buffering=0) as progress,
        ):
            on_progress(0.0)
            try:
                future = self._executors[number].submit(_run, Path(progress.name), function, *args)
                while not wait([future], timeout=0.25).done:
                    # The worker appends a byte, the percentage done, so a read is never torn.
                    if done := progress.read():
                        on_progress(done[-1] / 100)
                return future.result()
            except BrokenProcessPool:
                with self._changed:
                    if not self._closed:
                        self._executors[number] = self._start(number)
                raise TrainingError("its worker process died, as happens when memory runs out") from None

    def preload(self, module: str) -> None:
        """In the process that the next short job goes to, once no job waits."""

        def load() -> None:
            # The run may end first. If not, the step that needs the module reports any fault.
            with suppress(Exception):
                self.call(_import, [module], cost=0, on_progress=lambda _: None)

        threading.Thread(target=load, daemon=True).start()

    def resume(
        self, preload: Sequence[str], resident_preload: Sequence[str], outdated: Sequence[str]
    ) -> None:
        """Ready idle workers for another run. They follow this process, and forget the `outdated` modules."""
        before, self._environment = self._environment, dict(os.environ)
        changes = {
            name: self._environment.get(name)
            for name in (before | self._environment).keys() - self._settings().keys()
            if before.get(name) != self._environment.get(name)
        }
        self._preloads = _preloads(self.count, preload, resident_preload)
        for number, executor in enumerate(self._executors):
            try:
                executor.submit(_follow, Path.cwd(), sys.path, changes, outdated).result()
                executor.submit(_import, self._preloads[number])
            except BrokenProcessPool:  # it died while it was idle
                self._executors[number] = self._start(number)

    @property
    def is_closed(self) -> bool:
        return self._closed

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()
        for executor in self._executors:
            executor.shutdown(wait=True, kill_workers=True)

    def _settings(self) -> dict[str, str]:
        return {
            "OMP_NUM_THREADS": str(self._threads),
            "OPENBLAS_NUM_THREADS": "1",
            "KERAS_BACKEND": "tensorflow",  # whatever keras.json says
            # TensorFlow never frees compiled programs, so loky replaces a worker that has grown this much.
            "LOKY_MAX_MEMORY_LEAK_SIZE": "1.5e9",
            **KEEP_BUFFERS,
        }

    def _start(self, number: int) -> ProcessPoolExecutor:
        # An executor for each process, since one death breaks a whole executor.
        executor = ProcessPoolExecutor(
            1, initializer=_prepare, initargs=(os.getpid(), self._threads), env=self._settings()
        )
        executor.submit(_import, self._preloads[number])
        return executor

    @contextmanager
    def _turn(self, cost: float, is_resident: bool) -> Iterator[int]:
        with self._changed:
            ticket = _Ticket(-cost, next(self._tickets), is_resident)
            self._waiting.append(ticket)
            self._changed.wait_for(lambda: self._closed or ticket in self._assign())
            if self._closed:
                raise TrainingError("the run was stopped")
            number = self._assign()[ticket]
            self._waiting.remove(ticket)
            self._idle.remove(number)
            self._changed.notify_all()
        try:
            yield number
        finally:
            with self._changed:
                self._idle.add(number)
                self._changed.notify_all()

    def _assign(self) -> dict[_Ticket, int]:
        """The waiting jobs that can start now, each with its process. Other jobs take the first process last."""
        idle, assigned = sorted(self._idle), {}
        for ticket in sorted(self._waiting, key=lambda ticket: (not ticket.is_resident, ticket)):
            if idle and (idle[0] == 0 or not ticket.is_resident):
                assigned[ticket] = idle.pop(0 if ticket.is_resident else -1)
        return assigned


def _preloads(count: int, preload: Sequence[str], resident_preload: Sequence[str]) -> list[tuple[str, ...]]:
    return [(*preload, *resident_preload), *[tuple(preload)] * (count - 1)]


def _prepare(parent: int, threads: int) -> None:
    worker.cores, worker.threads, worker.owns_process = cpu_count(), threads, True
    collect_seldom()
    # Out of the terminal's process group, so that Ctrl-C reaches the parent alone.
    os.setpgrp()
    if not os.environ.get("NIGHTCAST_DEBUG"):
        quiet = os.open(os.devnull, os.O_WRONLY)
        os.dup2(quiet, 1)
        os.dup2(quiet, 2)

    def die_with_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=die_with_parent, daemon=True).start()


def _follow(
    folder: Path, path: list[str], environment: dict[str, str | None], outdated: Sequence[str]
) -> None:
    os.chdir(folder)
    sys.path[:] = dict.fromkeys([*path, *sys.path])
    for name, value in environment.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
    for module in outdated:
        sys.modules.pop(module, None)
    importlib.invalidate_caches()


def _import(modules: Sequence[str]) -> None:
    for module in modules:
        importlib.import_module(module)
    gc.freeze()  # or the collection after each model would walk through all of TensorFlow


def _run(progress: Path, function: Callable[..., T], *args: Any) -> T:
    with progress.open("ab", buffering=0) as file:

        def report_progress(fraction: float) -> None:
            file.write(bytes([int(100 * fraction)]))

        worker.report_progress = report_progress
        return function(*args)
