"""What the three reading steps learn about the files, and pass on beside the rows."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal, NoReturn, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from pydantic import Field

from nightcast.schemas.base import Document
from nightcast.schemas.calendar import Calendar
from nightcast.schemas.errors import InputError
from nightcast.schemas.layout import TableFormat
from nightcast.schemas.reading import DataProfile, Note
from nightcast.schemas.troubles import ROW_KEY, LastNight, Trouble
from nightcast.store.files import digest_value
from nightcast.store.refs import Ref

BOOKKEEPING = ("__file", "__line", "__test")
EXAMPLES = 3
MOST_KEYS = 200


class IngestLog(Document):
    profile: DataProfile = Field(default_factory=lambda: DataProfile(rows=0, head=[], columns=[], notes=[]))
    tables: dict[str, TableFormat] = {}
    series: tuple[str, ...] = ()  # the columns that tell series apart
    series_parts: dict[str, tuple[str, ...]] = {}  # as in the layout
    keys: dict[str, list[str]] = {}  # by table: the series columns that it has
    calendar: Calendar | None = None
    # Problems wait until validation, so that the user hears of them all at once.
    problems: list[str] = []
    text_targets: list[str] = []  # targets that are text: a problem for a forecast, but not for a classifier
    repeat_hints: dict[str, str] = {}  # by table: what would explain its repeated times
    is_lenient: bool = False  # as on a night: a few bad rows, or a bad file of inputs, must not stop the rest
    last_night: LastNight | None = None

    @classmethod
    def load(cls, ref: Ref) -> Self:
        return cls.read(ref / "log.json")

    def save(self, out: Path) -> None:
        self.write(out / "log.json")

    def note(self, kind: Literal["inferred", "repair", "warning"], text: str) -> None:
        if (note := Note(kind=kind, text=text)) not in self.profile.notes:
            self.profile.notes.append(note)

    def set_aside(self, rows: pa.Table | pd.DataFrame, where: np.ndarray, text: str, cure: str) -> bool:
        """Whether these bad rows may be passed over. If not, they are among the problems."""
        positions = np.flatnonzero(where) if where.dtype == bool else where
        if not self.is_lenient or len(positions) == len(rows):
            self.problems.append(f"{text} {cure}")
            return False
        some = rows.take(positions[-MOST_KEYS:])
        cells = (some.to_pandas() if isinstance(some, pa.Table) else some).map(as_written)
        series = cells["__series"] if "__series" in cells else _joined(cells, self.series)
        # By series and time, since rows move down a file as it grows.
        times = [name for form in self.tables.values() if form.time for name in form.time.columns.values()]
        contents = zip(series, _joined(cells, (*dict.fromkeys(times), "__tick")), strict=True)
        trouble = Trouble(
            kind="bad rows",
            text=f"{text} It is set aside.",
            cure=cure,
            keys=[f"{ROW_KEY} {digest_value(row)[:16]}" for row in contents],
            series=sorted(set(series)),
        )
        self.profile.troubles.append(trouble)
        return True

    def go_without(self, what: str, text: str, cure: str) -> None:
        self.profile.troubles.append(
            Trouble(kind="missing input", text=text, cure=cure, keys=[f"input {what}"])
        )

    @contextmanager
    def reading(self, key: str) -> Iterator[None]:
        """If lenient, a table of inputs that turns out to be unusable is dropped from `tables`."""
        if not self.is_lenient or key == "data":
            yield
            return
        earlier, self.problems = self.problems, []
        try:
            yield
            self.raise_problems()
        except InputError as error:
            self.tables.pop(key, None)
            self.go_without(key, "The night went on without a file of inputs.", str(error))
        finally:
            self.problems = earlier

    def refuse(self, *last: str) -> NoReturn:
        problems = [*self.problems, *last]
        if len(problems) > 1:
            problems = [f"The data has {len(problems)} problems:", *(f"- {text}" for text in problems)]
        raise InputError("\n".join(problems))

    def raise_problems(self) -> None:
        if self.problems:
            self.refuse()


def _joined(cells: pd.DataFrame, keys: tuple[str, ...]) -> list[str]:
    return ["/".join(row) for row in cells.reindex(columns=list(keys), fill_value="").to_numpy()]


def cite(rows: pa.Table | pd.DataFrame, where: np.ndarray, values: Any = None) -> str:
    """Point at the first few rows of a mask or of positions: `a.csv line 4: "x", line 9: "y" and 2 more`."""
    positions = np.flatnonzero(where) if where.dtype == bool else where
    places, last_file = [], None
    for position in positions[:EXAMPLES].tolist():
        file = str(rows["__file"][position])
        place = f"line {rows['__line'][position]}"
        if file != last_file:
            place = f"{file} {place}"
        places.append(place if values is None else f"{place}: {quote(values[position])}")
        last_file = file
    more = len(positions) - len(places)
    return ", ".join(places) + (f" and {more:,} more" if more else "")


def as_written(value: object) -> str:
    if pd.isna(value):
        return ""
    return f"{value:.15g}" if isinstance(value, float) else str(value)


def quote(value: Any) -> str:
    """A user's value for a message: short, on one line, and with no control characters."""
    value = value.as_py() if isinstance(value, pa.Scalar) else value
    text = "".join(letter if letter.isprintable() else " " for letter in as_written(value)[:81])
    return f'"{text}"' if len(text) <= 80 else f'"{text[:77]}..."'


def quote_all(values: Any, most: int = 12) -> str:
    listed = list(values)
    more = f" and {len(listed) - most:,} more" if len(listed) > most else ""
    return ", ".join(map(quote, listed[:most])) + more


def count(number: int | np.integer, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
