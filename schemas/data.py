"""The `data` section of a study file."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from nightcast.schemas.base import Names, OneOrMany, Settings, Spans
from nightcast.schemas.panel import Role

Merge = Literal["mean", "sum", "min", "max", "first", "last"]
Aggregation = Literal[Merge, "count"]
Markers = Annotated[tuple[float | str, ...], OneOrMany]

FILE_KEYS = ("path", "test_path", "future", "join")
ROW_ORDER = ("row",)
DELAY = re.compile(r"(\d{1,3}) ?(min|minutes?|h|hours?|d|days?|w|weeks?|mo|months?|steps?|)")


class DataSpec(Settings):
    path: Names = Field(min_length=1)
    test_path: Names = ()
    future: Names = ()
    join: Names = ()
    join_delays: Annotated[tuple[str | None, ...], OneOrMany] = ()  # one for each of `join`; None is inferred

    target: Names = ()
    time: Names = ()
    series: Names = ()
    past: Names = ()
    known: Names = ()
    static: Names = ()
    wide: Literal["series", "steps"] | None = None
    rename: dict[str, str] = {}  # from a column's name in the file to its name in the study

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

    duplicates: Literal["refuse"] | Merge = "refuse"
    absent: Literal["missing", "zero"] | None = None  # None: missing, unless the rows suggest zeros
    bounds: dict[str, tuple[float | None, float | None]] = {}
    max_missing: float = Field(default=0.5, ge=0, le=1)
    max_gap: int = Field(default=6, ge=0)
    ignore: dict[str, Spans] | Spans = ()  # for every series, or by series
    screen: bool = True

    @model_validator(mode="before")
    @classmethod
    def _split_joins(cls, settings: Any) -> Any:
        """An entry of `join` may be `{path: ..., delay: ...}`. Its delay goes to `join_delays`."""
        joins = settings.get("join") if isinstance(settings, dict) else None
        listed = joins if isinstance(joins, list | tuple) else [joins]
        if not any(isinstance(entry, dict) for entry in listed):
            return settings
        entries = [entry if isinstance(entry, dict) else {"path": entry} for entry in listed]
        if any("path" not in entry or entry.keys() - {"path", "delay"} for entry in entries):
            raise ValueError("each entry of data.join is a file, or like {path: cpi.csv, delay: 15d}")
        if settings.get("join_delays"):
            raise ValueError("give the delays in data.join or in data.join_delays, not in both")
        paths, delays = ([entry.get(key) for entry in entries] for key in ("path", "delay"))
        return settings | {"join": paths, "join_delays": delays}

    @model_validator(mode="after")
    def _check_delays(self) -> Self:
        if self.join_delays and len(self.join_delays) != len(self.join):
            raise ValueError("data.join_delays needs one entry for each file of data.join")
        for delay in self.join_delays:
            if delay is not None and not DELAY.fullmatch(delay):
                raise ValueError(
                    f'"{delay}" is not a delay for data.join. Give one like 36h, 15d, 6w or 2mo, or a whole '
                    "number of the file's own steps"
                )
        return self

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if self.resample and not self.aggregation:
            raise ValueError(
                "data.resample needs data.aggregation: mean, sum, count, min, max, first or last"
            )
        if self.aggregation and not self.resample:
            raise ValueError("data.aggregation needs data.resample, the frequency to aggregate to")
        names = list(self.roles)
        for name in (*self.target, *self.past, *self.known, *self.static):
            if name not in names:
                raise ValueError(f'"{name}" is listed twice among data.target, past, known and static')
            names.remove(name)
        if both := set(self.target).difference(self.counted) & {*self.series, *self.time}:
            raise ValueError(f'"{min(both)}" cannot be both data.target and data.time or data.series')
        return self

    @property
    def roles(self) -> dict[str, Role]:
        """The role of each column that reaches the panel, in the panel's order."""
        roles: tuple[Role, ...] = ("target", "past", "known", "static")
        return {name: role for role in roles for name in getattr(self, role)}

    @property
    def counted(self) -> tuple[str, ...]:
        """The targets that are the number of rows in each period. The file need not have such a column."""
        if isinstance(self.aggregation, dict):
            counts = {name.casefold() for name, method in self.aggregation.items() if method == "count"}
            return tuple(name for name in self.target if name.casefold() in counts)
        return self.target if self.aggregation == "count" else ()

    @property
    def absent_is_zero(self) -> bool:
        """A period with no rows has a count of zero, unless the study says otherwise."""
        if self.absent is None:
            return bool(self.counted) and self.counted == self.target
        return self.absent == "zero"

    @property
    def target_bounds(self) -> dict[str, tuple[float | None, float | None]]:
        """What `bounds` allows a forecast to be. Of a sum of rows, it can only say the sign."""
        found = {}
        for target in self.target:
            low, high = next(
                (pair for name, pair in self.bounds.items() if name.casefold() == target.casefold()),
                (None, None),
            )
            how = self.aggregation.get(target) if isinstance(self.aggregation, dict) else self.aggregation
            if {how, self.duplicates} & {"sum", "count"}:
                low, high = (
                    (0 if low is not None and low >= 0 else None),
                    (0 if high is not None and high <= 0 else None),
                )
            if (low, high) != (None, None):
                found[target] = low, high
        return found

    def rooted(self, folder: Path) -> Self:
        """The same settings with every relative path made absolute from `folder`."""

        def root(paths: tuple[str, ...]) -> tuple[str, ...]:
            return tuple(path if "://" in path else str(folder / Path(path).expanduser()) for path in paths)

        return self.model_copy(update={key: root(getattr(self, key)) for key in FILE_KEYS})
