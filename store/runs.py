"""Published runs: immutable folders behind one link that is switched atomically."""

import os
import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from nightcast.store.files import atomic_write, flush, list_digests, read_json, remove, write_json
from nightcast.store.locks import lock

RUNS_KEPT = 5
RECEIPT = "receipt.json"


@dataclass(frozen=True)
class StudyFolder:
    """`<artifacts>/<name>`. Whoever writes here holds `writing()`."""

    root: Path

    @property
    def latest(self) -> Path:
        return self.root / "latest"

    def writing(self) -> AbstractContextManager[bool]:
        return lock(self.root / ".lock")

    @contextmanager
    def publishing(self, receipt: str | None) -> Iterator[Path]:
        """Give an empty folder, and make it `latest` once it is filled."""
        with new_folder(self.root / "runs", self.latest) as draft:
            yield draft
            write_json(draft / RECEIPT, {"digest": receipt, "files": list_digests(draft)})

    def answers(self, receipt: str) -> bool:
        """Whether `latest` is intact and came from the same study, data, code and libraries."""
        try:
            stored = read_json(self.latest / RECEIPT)
            if stored["digest"] != receipt:
                return False
            found = list_digests(self.latest)
            return stored["files"] == {name: found[name] for name in stored["files"]}
        except (OSError, ValueError, KeyError, TypeError):
            return False

    def republish(self, receipt: str) -> None:
        """Publish the same files again with a run.json that says nothing ran."""
        record = read_json(self.latest / "run.json")
        unchanged = {"status": "cached", "reason": "the study, data and code are unchanged", "seconds": 0.0}
        record["steps"] = [step | unchanged for step in record["steps"]]
        with self.publishing(receipt) as draft:
            for name in read_json(self.latest / RECEIPT)["files"]:
                (draft / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(self.latest / name, draft / name)
            write_json(draft / "run.json", record)


@contextmanager
def new_folder(parent: Path, link: Path) -> Iterator[Path]:
    """Give an empty folder in `parent`. Once filled, point `link` at it and remove the oldest others."""
    # First, since what a killed writer left may be what fills the disk.
    for draft in [*parent.glob(".draft-*"), *link.parent.glob(".draft-*")]:
        remove(draft)
    folder = parent / new_folder_name()
    with atomic_write(folder) as draft:
        draft.mkdir()
        yield draft
        flush(draft)
    switch(link, folder)
    for old in sorted(path for path in parent.iterdir() if path != folder)[: 1 - RUNS_KEPT]:
        remove(old)


def new_folder_name() -> str:
    return datetime.now(UTC).strftime("%Y%m%dT%H%M%S.%fZ")


def switch(link: Path, folder: Path) -> None:
    """Point `link` at `folder` in one step."""
    if link.is_dir() and not link.is_symlink():
        # Copying or zipping the artifacts folder turns the link into a folder, which a link cannot replace.
        link.rename(folder.with_name(f"0-copied-{new_folder_name()}"))
    with atomic_write(link) as draft:
        draft.symlink_to(os.path.relpath(folder, link.parent))
