"""References: all that passes between steps."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, Self

from nightcast.store.files import digest_value, list_digests


@dataclass(frozen=True)
class Written:
    folder: Path
    digest: str

    def wait(self) -> "Written":
        return self


class Promise(Protocol):
    def wait(self) -> Written:
        """Return once the step has run, or raise what made it fail."""


class Ref:
    """A folder of files that a step writes. Later steps are keyed on its content, not on its place.

    The step may still be running. Reading the folder waits for it, and so does a step that is handed it.
    """

    def __init__(self, promise: Promise) -> None:
        self.promise = promise

    @classmethod
    def of(cls, folder: Path) -> Self:
        return cls(Written(folder, digest_value(list_digests(folder))))

    @property
    def folder(self) -> Path:
        return self.promise.wait().folder

    @property
    def digest(self) -> str:
        return self.promise.wait().digest

    def wait(self) -> Self:
        self.promise.wait()
        return self

    def __truediv__(self, name: str) -> Path:
        return self.folder / name

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.promise.wait(),)
