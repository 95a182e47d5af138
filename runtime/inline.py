"""Run a flow's steps one after another in this process, with no Prefect and no cache."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from nightcast.runtime.runner import StepRunner
from nightcast.store.refs import Promise, Ref, Written
from nightcast.tasks.step import Call


class InlineRunner(StepRunner):
    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.folder = folder
        self.outputs: dict[str, Ref] = {}  # by label

    @classmethod
    @contextmanager
    def temporary(cls) -> Iterator[Self]:
        """One whose files are removed afterwards."""
        with tempfile.TemporaryDirectory(prefix="nightcast-") as folder:
            yield cls(Path(folder))

    def _start(self, call: Call[..., Any], arguments: dict[str, Any], in_worker: bool) -> Promise:
        self.folder.mkdir(parents=True, exist_ok=True)
        out = Path(tempfile.mkdtemp(prefix=f"{call.step.name}-", dir=self.folder))
        try:
            self.outputs[call.label] = call.step(out, **arguments)
        except Exception as error:
            return _Failure(error)
        return self.outputs[call.label].promise


@dataclass(frozen=True)
class _Failure:
    error: Exception

    def wait(self) -> Written:
        raise self.error
