"""Find the columns that decide whether a line is data: those of the time and of the targets.

A line with a readable time and target is data, whatever its other cells look like. A series may be called
"Total", "#2 pencil" or "Q100", so a series' name never makes a line a footer, a comment or a title.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

from nightcast.reading.tables.vocabulary import is_time_name, name_key, shape
from nightcast.schemas.data import ROW_ORDER, DataSpec
from nightcast.schemas.layout import TableFormat


def study_names(data: DataSpec, form: TableFormat) -> list[str]:
    """Every column name that the study, or an earlier night's reading of it, mentions."""
    return list(dict.fromkeys([*data.roles, *data.series, *_time_names(data, form)]))


def _time_names(data: DataSpec, form: TableFormat) -> list[str]:
    stated = () if data.time == ROW_ORDER else data.time
    stored = form.time.columns.values() if form.time else ()
    return [*stated, *stored]


@dataclass(frozen=True)
class StudyColumns:
    """The study's column names, each as its `name_key`."""

    in_header: frozenset[str]  # all of them, except numbers that stand for a column's position
    time: frozenset[str]
    series: frozenset[str]
    targets: frozenset[str]

    @classmethod
    def of(cls, data: DataSpec, form: TableFormat) -> Self:
        def in_file(names: Iterable[str]) -> frozenset[str]:
            keys = _keys(names)
            return keys | _keys(old for old, new in data.rename.items() if name_key(new) in keys)

        return cls(
            in_header=in_file(name for name in study_names(data, form) if not name.isdecimal()),
            time=in_file(_time_names(data, form)),
            series=in_file(data.series),
            targets=in_file(data.target) - _keys(data.counted),
        )

    def count_in(self, cells: Iterable[str]) -> int:
        """How many of the study's columns these cells name."""
        return len(self.in_header & _keys(cells))


@dataclass(frozen=True)
class KeyColumns:
    """Where one table's time, series and targets are, by position. Any of them may be unknown."""

    time: dict[int, str]  # with the shape of each column's cells
    series: list[int]
    targets: list[int]

    @classmethod
    def find(cls, names: Sequence[str], shapes: dict[int, str], study: StudyColumns) -> Self:
        keys = [name_key(name or str(column)) for column, name in enumerate(names)]
        series = [column for column, key in enumerate(keys) if key in study.series]
        targets = [column for column, key in enumerate(keys) if key in study.targets]
        spare = [column for column in shapes if column not in series + targets]
        stated = [column for column in spare if keys[column] in study.time]
        dates = [column for column in spare if shapes[column] == "date"]
        named = [column for column in spare if is_time_name(names[column])]
        time = stated or dates or named
        if not time and not targets:
            # In a wide table, the headings are the times and every column of numbers holds the target.
            targets = [column for column in spare if shapes[column] == "number"]
        return cls({column: shapes[column] for column in time}, series, targets)

    def has_time(self, row: Sequence[str]) -> bool:
        """One whole date is enough. Parts, such as a year and a month, must all be there."""
        if "date" in self.time.values():
            return any(shape_at(row, column) == usual == "date" for column, usual in self.time.items())
        return bool(self.time) and all(shape_at(row, column) == usual for column, usual in self.time.items())

    def is_data(self, row: Sequence[str]) -> bool:
        """Whether a row has a time beside targets that are numbers or missing, or else a target alone."""
        targets = {shape_at(row, column) for column in self.targets}
        if "word" in targets:
            return False
        return self.has_time(row) if self.time else "number" in targets


def shape_at(row: Sequence[str], column: int) -> str:
    return shape(row[column]) if column < len(row) else ""


def _keys(names: Iterable[str]) -> frozenset[str]:
    return frozenset(map(name_key, names))
