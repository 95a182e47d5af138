"""The `data` section of a study file."""

from pathlib import Path
from typing import Self

from pydantic import Field

from nightcast.schemas.base import Names, Settings


class DataSpec(Settings):
    path: Names = Field(min_length=1)
    target: Names = Field(min_length=1)
    test_path: Names = ()
    time: Names = ()
    series: Names = ()
    past: Names = ()
    known: Names = ()
    static: Names = ()
    future: Names = ()
    missing_values: tuple[float | str, ...] | dict[str, tuple[float | str, ...]] | None = None
    freq: str | None = None
    calendar: str | None = None
    timezone: str | None = None
    max_gap: int = Field(default=6, ge=0)

    def rooted(self, folder: Path) -> Self:
        """The same settings with every relative path made absolute from `folder`."""

        def root(paths: tuple[str, ...]) -> tuple[str, ...]:
            return tuple(path if "://" in path else str(folder / Path(path).expanduser()) for path in paths)

        return self.model_copy(
            update={key: root(getattr(self, key)) for key in ("path", "test_path", "future")}
        )
