"""A file's cells below its header, all still text."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
import pyarrow as pa

from nightcast.reading.tables.header import Header
from nightcast.schemas.limits import check_limit

BATCH_ROWS = 50_000


@dataclass
class Grid:
    header: Header
    columns: list[pa.ChunkedArray]
    lines: np.ndarray
    fields: np.ndarray | None = None  # how many each row has, where rows may differ

    @classmethod
    def of_rows(cls, file: str, header: Header, rows: Iterable[tuple[int, Sequence[str]]]) -> "Grid":
        """Gather numbered rows of any length. Short ones are padded; long ones show in `fields`."""
        width = len(header.names)
        chunks: list[list[pa.Array]] = [[] for _ in range(width)]
        lines: list[int] = []
        fields: list[int] = []
        rows = iter(rows)
        while batch := list(islice(rows, BATCH_ROWS)):
            lines += [line for line, _ in batch]
            check_limit(file, len(lines), "rows")
            fields += [_count_fields(row, width) for _, row in batch]
            even = [row if len(row) == width else _pad_or_cut(row, width) for _, row in batch]
            for column, cells in zip(chunks, zip(*even, strict=True), strict=True):
                column.append(pa.array(cells, pa.string()))
        columns = [pa.chunked_array(column, pa.string()) for column in chunks]
        return cls(header, columns, np.array(lines, np.int64), np.array(fields, np.int64))

    def row(self, position: int) -> list[str]:
        return [column[position].as_py().strip() for column in self.columns]

    def cells(self, column: int, positions: np.ndarray) -> pa.ChunkedArray:
        """A column's cells at ascending `positions`. Unlike `take`, a filter does not join the chunks."""
        mask = np.zeros(len(self.lines), bool)
        mask[positions] = True
        return self.columns[column].filter(mask)

    def keep(self, mask: np.ndarray) -> None:
        if not mask.all():
            self.columns = [column.filter(mask) for column in self.columns]
            self.lines = self.lines[mask]
            self.fields = None if self.fields is None else self.fields[mask]


def _count_fields(row: Sequence[str], width: int) -> int:
    """Empty fields beyond the table's width do not count."""
    return len(row) if "".join(row[width:]).strip() else min(len(row), width)


def _pad_or_cut(row: Sequence[str], width: int) -> list[str]:
    return [*row[:width], *[""] * (width - len(row))]
