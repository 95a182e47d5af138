"""The content-addressed cache on disk.

steps/KEY/DIGEST/  what a step wrote; steps/KEY/digest names the latest
results/KEY        Prefect's record of the task's result
uses/LOG/RUN       a line for each step of a run: its label, its key and what the key was made of
"""

import json
import os
import time
import uuid
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nightcast.store.files import DISK_FULL, atomic_write, remove
from nightcast.store.locks import lock
from nightcast.store.refs import Ref, Written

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

    def find(self, key: str) -> Written:
        digest = (self.root / "steps" / key / "digest").read_text(errors="replace")
        return Written(self.root / "steps" / key / digest, digest)

    def holds(self, key: str) -> bool:
        try:
            return _is_intact(self.find(key))
        except (OSError, ValueError):
            return False

    def store(self, key: str, write: Callable[[Path], Ref]) -> None:
        """What the key held before stays until `prune`, since another run may be reading it."""
        entry = self.root / "steps" / key
        draft = entry / f".draft-{uuid.uuid4().hex}"
        try:
            digest = write(draft).digest
            stored = Written(entry / digest, digest)
            if stored.folder.exists() and not _is_intact(stored):
                remove(stored.folder)
            try:
                draft.rename(stored.folder)
            except OSError:
                if not _is_intact(stored):  # if it is, an earlier or another run wrote the same files
                    raise
        except OSError as error:
            if error.errno in DISK_FULL and error.filename is None:
                error.filename = str(entry)
            raise
        finally:
            remove(draft)
        with atomic_write(entry / "digest") as pointer:
            pointer.write_text(digest)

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
                self._remove_superseded(key)
                room -= sum(path.stat().st_size for path in (self.root / "steps" / key).rglob("*"))
                if room >= 0:
                    kept.add(key)
            for path in [*self.root.glob("steps/*"), *self.root.glob("results/*")]:
                if path.name not in kept:
                    remove(path)
            remove(self.downloads)

    def _remove_superseded(self, key: str) -> None:
        with suppress(OSError):  # a step that failed has stored nothing
            latest = self.find(key).folder
            for path in latest.parent.iterdir():
                if path.is_dir() and path != latest:
                    remove(path)


def _is_intact(written: Written) -> bool:
    return written.folder.is_dir() and Ref.of(written.folder).digest == written.digest


def append_log(log: Path, use: dict[str, Any]) -> None:
    with log.open("ab", buffering=0) as file:
        file.write(json.dumps(use).encode() + b"\n")


def read_log(log: Path) -> list[dict[str, Any]]:
    uses = []
    for line in log.read_bytes().splitlines():
        with suppress(ValueError):  # a killed run leaves half a line
            uses.append(json.loads(line))
    return uses
