"""The `data` section of a study file."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from nightcast.schemas.base import Names, OneOrMany, Settings
from nightcast.schemas.panel import Role

Aggregation = Literal["mean", "sum", "min", "max", "first", "last"]
Markers = Annotated[tuple[float | str, ...], OneOrMany]

FILE_KEYS = ("path", "test_path", "future", "join")
ROW_ORDER = ("row",)


class DataSpec(Settings):
    path: Names = Field(min_length=1)
    test_path: Names = ()
    future: Names = ()
    join: Names = ()

    target: Names = ()
    time: Names = ()
    series: Names = ()
    past: Names = ()
    known: Names = ()
    static: Names = ()
    wide: Literal["series", "steps"] | None = None

    encoding: str | None = None
    delimiter: str | None = Field(default=None, min_length=1, max_length=1)
    sheet: str | None = None
    header: int | None = Field(default=None, ge=0)
    decimal: Literal[".", ","] | None = None
    date_format: str | None = None
    missing_values: dict[str, Markers] | Markers | None = None

    freq: str | None = None
    calendar: str | None = None
    timezone: str | None = None
    resample: str | None = None
    aggregation: Aggregation | dict[str, Aggregation] | None = None

    duplicates: Literal["refuse"] | Aggregation = "refuse"
    absent: Literal["missing", "zero"] | None = None  # None: missing, unless the rows suggest zeros
    bounds: dict[str, tuple[float | None, float | None]] = {}
    max_missing: float = Field(default=0.5, ge=0, le=1)
    max_gap: int = Field(default=6, ge=0)

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if self.resample and not self.aggregation:
            raise ValueError("data.resample needs data.aggregation: mean, sum, min, max, first or last")
        if self.aggregation and not self.resample:
            raise ValueError("data.aggregation needs data.resample, the frequency to aggregate to")
        names = list(self.roles)
        for name in (*self.target, *self.past, *self.known, *self.static):
            if name not in names:
                raise ValueError(f'"{name}" is listed twice among data.target, past, known and static')
            names.remove(name)
        if both := set(self.target) & {*self.series, *self.time}:
            raise ValueError(f'"{min(both)}" cannot be both data.target and data.time or data.series')
        return self

    @property
    def roles(self) -> dict[str, Role]:
        """The role of each column that reaches the panel, in the panel's order."""
        roles: tuple[Role, ...] = ("target", "past", "known", "static")
        return {name: role for role in roles for name in getattr(self, role)}

    def rooted(self, folder: Path) -> Self:
        """The same settings with every relative path made absolute from `folder`."""

        def root(paths: tuple[str, ...]) -> tuple[str, ...]:
            return tuple(path if "://" in path else str(folder / Path(path).expanduser()) for path in paths)

        return self.model_copy(update={key: root(getattr(self, key)) for key in FILE_KEYS})
