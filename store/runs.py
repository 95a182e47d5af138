"""Published runs: immutable folders behind one link that is switched atomically."""

import os
import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from nightcast.store.files import aside, flush, list_digests, read_json, remove, write_json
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
        runs = self.root / "runs"
        run = runs / new_folder_name()
        with aside(run) as draft:
            draft.mkdir()
            yield draft
            write_json(draft / RECEIPT, {"digest": receipt, "files": list_digests(draft)})
            flush(draft)
        switch(self.latest, run)
        others = sorted(path for path in runs.iterdir() if path != run and not path.name.startswith("."))
        for old in [*others[: 1 - RUNS_KEPT], *runs.glob(".draft-*"), *self.root.glob(".draft-*")]:
            remove(old)

    def answers(self, receipt: str) -> bool:
        """Whether `latest` is intact and came from the same study, data, code and libraries."""
        try:
            stored = read_json(self.latest / RECEIPT)
            return stored["digest"] == receipt and stored["files"] == {
                name: digest for name, digest in list_digests(self.latest).items() if name in stored["files"]
            }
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


def new_folder_name() -> str:
    return datetime.now(UTC).strftime("%Y%m%dT%H%M%S.%fZ")


def switch(link: Path, folder: Path) -> None:
    """Point `link` at `folder` in one step."""
    if link.is_dir() and not link.is_symlink():
        # Copying or zipping the artifacts folder turns the link into a folder, which a link cannot replace.
        link.rename(folder.with_name(f"0-copied-{new_folder_name()}"))
    with aside(link) as draft:
        draft.symlink_to(os.path.relpath(folder, link.parent))
