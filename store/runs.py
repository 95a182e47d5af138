"""Published runs: a folder each, behind one link that is switched atomically."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from nightcast.store.files import atomic_write, digest_value, list_digests, read_json, remove, write_json
from nightcast.store.locks import lock

RUNS_KEPT = 5
RECEIPT = "receipt.json"
RECORD = "run.json"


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
            write_json(draft / RECEIPT, {"digest": receipt, "files": _digests_of_run(draft)})

    def is_up_to_date(self, receipt: str) -> bool:
        """Whether `latest` is intact and came from the same study, data, code and libraries."""
        try:
            stored = read_json(self.latest / RECEIPT)
            # Files that someone has added to the folder do no harm.
            return (
                stored["digest"] == receipt
                and stored["files"].items() <= _digests_of_run(self.latest).items()
            )
        except (OSError, ValueError, AttributeError, KeyError, TypeError):
            return False

    def record_unchanged_rerun(self) -> None:
        """Make `latest`'s run.json say that nothing ran. No run is added, so none is removed."""
        if not self.latest.is_symlink():  # the artifacts folder has been copied or zipped
            copied = self.root / "runs" / new_folder_name()
            copied.parent.mkdir(exist_ok=True)
            switch(self.latest, self.latest.rename(copied))
        record = read_json(self.latest / RECORD)
        if "original_steps" not in record:
            cached = {"status": "cached", "reason": "the study, data and code are unchanged", "seconds": 0.0}
            record["original_steps"] = record["steps"]
            record["steps"] = [step | cached for step in record["steps"]]
            write_json(self.latest / RECORD, record, durable=True)


def _digests_of_run(folder: Path) -> dict[str, str]:
    """The digest of each file. That of run.json leaves out the steps, which a rerun rewrites."""
    record = read_json(folder / RECORD)
    lasting = {key: value for key, value in record.items() if key not in ("steps", "original_steps")}
    return list_digests(folder) | {RECORD: digest_value(lasting)}


@contextmanager
def new_folder(parent: Path, link: Path) -> Iterator[Path]:
    """Give an empty folder in `parent`. Once filled, point `link` at it and remove the oldest others."""
    # First, since what a killed writer left may be what fills the disk.
    for draft in [*parent.glob(".draft-*"), *link.parent.glob(".draft-*")]:
        remove(draft)
    folder = parent / new_folder_name()
    with atomic_write(folder, durable=True) as draft:
        draft.mkdir()
        yield draft
    switch(link, folder)
    earlier = sorted((path for path in parent.iterdir() if path != folder), reverse=True)
    for old in earlier[RUNS_KEPT - 1 :]:
        remove(old)


def new_folder_name() -> str:
    return datetime.now(UTC).strftime("%Y%m%dT%H%M%S.%fZ")


def switch(link: Path, folder: Path) -> None:
    """Point `link` at `folder` in one step."""
    if link.is_dir() and not link.is_symlink():
        # Copying or zipping the artifacts folder turns the link into a folder, which a link cannot replace.
        link.rename(folder.with_name(f"0-copied-{new_folder_name()}"))
    with atomic_write(link, durable=True) as draft:
        draft.symlink_to(os.path.relpath(folder, link.parent))
