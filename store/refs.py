"""References: all that passes between steps."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from nightcast.store.files import digest_value, list_digests


@dataclass(frozen=True)
class Ref:
    """A folder of files that a step wrote. Later steps are keyed on its content, not on its place."""

    folder: Path
    digest: str

    @classmethod
    def of(cls, folder: Path) -> Self:
        return cls(folder, digest_value(list_digests(folder)))

    def __truediv__(self, name: str) -> Path:
        return self.folder / name

    def is_intact(self) -> bool:
        return self.folder.is_dir() and self.of(self.folder).digest == self.digest
