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
            fields += [len(row) if "".join(row[width:]).strip() else min(len(row), width) for _, row in batch]
            even = [row if len(row) == width else [*row, *[""] * width][:width] for _, row in batch]
            for column, cells in zip(chunks, zip(*even, strict=True), strict=True):
                column.append(pa.array(cells, pa.string()))
        columns = [pa.chunked_array(column, pa.string()) for column in chunks]
        return cls(header, columns, np.array(lines, np.int64), np.array(fields, np.int64))

    def row(self, position: int) -> list[str]:
        return [column[position].as_py().strip() for column in self.columns]

    def keep(self, mask: np.ndarray) -> None:
        if not mask.all():
            self.columns = [column.filter(mask) for column in self.columns]
            self.lines = self.lines[mask]
            self.fields = None if self.fields is None else self.fields[mask]
