"""The `data` section of a study file."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from nightcast.schemas import urls
from nightcast.schemas.base import Names, OneOrMany, Settings, Spans
from nightcast.schemas.frames import label_in
from nightcast.schemas.panel import Role

Merge = Literal["mean", "sum", "min", "max", "first", "last"]
Aggregation = Literal[Merge, "count"]
Markers = Annotated[tuple[float | str, ...], OneOrMany]

FILE_KEYS = ("path", "test_path", "future", "join")
QUERY_KEYS = ("query", "future_query", "join_queries")
ROW_ORDER = ("row",)
DELAY = re.compile(r"(\d{1,3}) ?(min|minutes?|h|hours?|d|days?|w|weeks?|mo|months?|steps?|)")


class DataSpec(Settings):
    path: Names = Field(min_length=1)
    test_path: Names = ()
    future: Names = ()
    join: Names = ()
    join_delays: Annotated[tuple[str | None, ...], OneOrMany] = ()  # one for each of `join`; None is inferred
    query: str | None = None  # for the databases among `path` and `test_path`
    future_query: str | None = None
    join_queries: Annotated[tuple[str | None, ...], OneOrMany] = ()  # one for each of `join`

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
        """An entry of `join` may be `{path: ..., delay: ..., query: ...}`. Each part goes to its own list."""
        joins = settings.get("join") if isinstance(settings, dict) else None
        listed = joins if isinstance(joins, list | tuple) else [joins]
        if not any(isinstance(entry, dict) for entry in listed):
            return settings
        entries = [
            _with_database(entry, settings) if isinstance(entry, dict) else {"path": entry}
            for entry in listed
        ]
        if any("path" not in entry or entry.keys() - {"path", "delay", "query"} for entry in entries):
            raise ValueError(
                "each entry of data.join is a file, or like {path: cpi.csv, delay: 15d}, "
                "or like {path: URL, query: SQL}"
            )
        split = {"join": [entry["path"] for entry in entries]}
        for part, key in (("delay", "join_delays"), ("query", "join_queries")):
            if any(part in entry for entry in entries):
                if settings.get(key):
                    raise ValueError(f"give each {part} in data.join or in data.{key}, not in both")
                split[key] = [entry.get(part) for entry in entries]
        return settings | split

    @model_validator(mode="before")
    @classmethod
    def _split_future(cls, settings: Any) -> Any:
        """`future` may be `{path: ..., query: ...}`."""
        future = settings.get("future") if isinstance(settings, dict) else None
        if not isinstance(future, dict):
            return settings
        future = _with_database(future, settings)
        if future.keys() != {"path", "query"}:
            raise ValueError("data.future is a file, a list of files, or like {path: URL, query: SQL}")
        return settings | {"future": future["path"], "future_query": future["query"]}

    @model_validator(mode="after")
    def _check_queries(self) -> Self:
        """A query that no database is asked would be passed over in silence."""
        if self.join_queries and len(self.join_queries) != len(self.join):
            raise ValueError("data.join_queries needs one entry for each of data.join")
        asked = [("path", self.query, self.path), ("future", self.future_query, self.future)]
        asked += [
            ("join", query, (entry,)) for query, entry in zip(self.join_queries, self.join, strict=False)
        ]
        for key, query, entries in asked:
            if query and not any(urls.is_database(each) or urls.PLACEHOLDER.search(each) for each in entries):
                raise ValueError(
                    f"data.{key} has a query, so it needs a database's URL, such as sqlite:///sales.db"
                )
        return self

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

    def query_for(self, key: str, number: int) -> str | None:
        """What to ask the entry of one of `FILE_KEYS` at that position, if it is a database."""
        if key == "join":
            return self.join_queries[number] if self.join_queries else None
        return self.future_query if key == "future" else self.query

    @property
    def depends_on_row_order(self) -> bool:
        methods = self.aggregation.values() if isinstance(self.aggregation, dict) else [self.aggregation]
        return self.time == ROW_ORDER or bool({self.duplicates, *methods} & {"first", "last"})

    def rooted(self, folder: Path) -> Self:
        """The same settings with every relative path made absolute from `folder`."""
        return self._with_entries(lambda entry: urls.rooted(entry, folder))

    def redacted(self) -> Self:
        """The same settings without the secrets that are written out in its URLs, or where a frame's snapshot is."""
        return self._with_entries(lambda entry: label_in(entry) or urls.redacted(entry))

    def _with_entries(self, change: Callable[[str], str]) -> Self:
        return self.model_copy(update={key: tuple(map(change, getattr(self, key))) for key in FILE_KEYS})


def _with_database(entry: dict[str, Any], settings: dict[str, Any]) -> dict[str, Any]:
    """A query that names no database is put to that of `data.path`."""
    return {"path": settings.get("path")} | entry if "query" in entry else entry
