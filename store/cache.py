"""The content-addressed cache on disk.

steps/KEY/files/   what a step wrote, with its digest in steps/KEY/digest
results/KEY        Prefect's record of the task's result
uses/LOG/RUN       a line for each step of a run: its label, its key and what the key was made of
"""

import json
import os
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nightcast.store.files import atomic_write, remove
from nightcast.store.locks import lock
from nightcast.store.refs import Ref

DEFAULT_GIGABYTES = 10.0
RUNS_KEPT = 8


@dataclass(frozen=True)
class Cache:
    root: Path

    @property
    def results(self) -> Path:
        return self.root / "results"

    @property
    def downloads(self) -> Path:
        return self.root / "downloads"

    def in_use(self) -> AbstractContextManager[bool]:
        """Keep `prune` away for as long as this is held."""
        return lock(self.root / "lock", shared=True)

    def ref(self, key: str) -> Ref:
        entry = self.root / "steps" / key
        return Ref(entry / "files", (entry / "digest").read_text(errors="replace"))

    def holds(self, key: str) -> bool:
        try:
            return self.ref(key).is_intact()
        except OSError:
            return False

    def forget(self, key: str) -> None:
        remove(self.results / key)
        remove(self.root / "steps" / key)

    def store(self, key: str, write: Callable[[Path], Ref]) -> None:
        try:
            with atomic_write(self.root / "steps" / key) as draft:
                digest = write(draft / "files").digest
                (draft / "digest").write_text(digest)
        except OSError:
            # Another run may have stored the same step first, and may be reading it now.
            if not self.holds(key):
                raise

    def open_log(self, name: str) -> Path:
        """Start the record of one run's steps; runs that share a name are compared with each other."""
        log = self.root / "uses" / name / f"{time.time_ns():020d}"
        log.parent.mkdir(parents=True, exist_ok=True)
        log.touch()
        return log

    def prune(self) -> None:
        """Keep what each study's recent runs used, newest first, up to the size limit. Yields to any run."""
        room = float(os.environ.get("NIGHTCAST_CACHE_GB", DEFAULT_GIGABYTES)) * 1e9
        with lock(self.root / "lock", wait=False) as held:
            if not held:
                return
            for folder in self.root.glob("uses/*"):
                for log in sorted(folder.iterdir())[:-RUNS_KEPT]:
                    remove(log)
            logs = sorted(self.root.glob("uses/*/*"), key=lambda log: log.name, reverse=True)
            kept = set()
            for key in dict.fromkeys(use["key"] for log in logs for use in read_log(log)):
                room -= sum(path.stat().st_size for path in (self.root / "steps" / key).rglob("*"))
                if room >= 0:
                    kept.add(key)
            for path in [*self.root.glob("steps/*"), *self.root.glob("results/*")]:
                if path.name not in kept:
                    remove(path)
            remove(self.downloads)


def append_log(log: Path, use: dict[str, Any]) -> None:
    with log.open("ab", buffering=0) as file:
        file.write(json.dumps(use).encode() + b"\n")


def read_log(log: Path) -> list[dict[str, Any]]:
    uses = []
    for line in log.read_bytes().splitlines():
        with suppress(ValueError):  # a killed run leaves half a line
            uses.append(json.loads(line))
    return uses
