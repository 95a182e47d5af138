"""A file's first rows, and what a typical row of data among them looks like."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from nightcast.reading.tables.keys import shape_at
from nightcast.reading.tables.vocabulary import SPACES, shape

HEAD_ROWS = 1000
SAMPLE_ROWS = 60
SAMPLE_COLUMNS = 80


class Head:
    """Rows are referred to by their index in `rows`. Those before `first` say nothing about the data."""

    def __init__(self, rows: Sequence[Sequence[str]], first: int = 0) -> None:
        self.rows = [[cell.strip(SPACES) for cell in row] for row in rows]
        self.comments = _find_comments(self.rows)
        self.filled = [
            index
            for index, row in enumerate(self.rows)
            if index >= first and any(row) and index not in self.comments
        ]
        filled_rows = [self.rows[index] for index in self.filled]
        typical = _sample_data(filled_rows) or filled_rows
        self.fields = _commonest_length(typical)
        self.most_filled = max(map(count_filled, typical), default=0)
        self.shapes = _find_shapes(typical, self.fields)

    def filled_after(self, index: int) -> list[int]:
        return [other for other in self.filled if other > index]

    def looks_like_data(self, index: int) -> bool:
        seen = {column: shape_at(self.rows[index], column) for column in self.shapes}
        in_dates = [seen[column] for column, usual in self.shapes.items() if usual == "date"]
        agreements = [found == self.shapes[column] for column, found in seen.items() if found]
        mostly_agrees = any(agreements) and 2 * sum(agreements) >= len(agreements)
        if in_dates[:1] == ["date"]:
            return True
        if in_dates[:1] == ["word"]:
            # The first of these columns may hold names, most of which only look like dates.
            return "date" in in_dates and mostly_agrees
        return not self.shapes or mostly_agrees


def count_filled(row: list[str]) -> int:
    return len(row) - row.count("")


def is_numbered_header(row: list[str]) -> bool:
    """Whether a row is a header of consecutive years, or of column numbers."""
    numbers = [int(cell) for cell in row if cell.isdecimal()]
    if len(numbers) < max(3, len(row) // 2):
        return False
    counts_up = all(after == before + 1 for before, after in pairwise(numbers))
    return counts_up and (numbers[0] == 0 or 1800 <= numbers[0] <= 2100)


def _find_comments(rows: list[list[str]]) -> set[int]:
    """The rows that start with # or //, except those that are as long as the others and hold values."""
    marked = {index for index, row in enumerate(rows) if _has_comment_mark(row)}
    others = [row for index, row in enumerate(rows) if any(row) and index not in marked]
    usual_length = _commonest_length(others)

    def holds_values(row: list[str]) -> bool:
        is_whole = not others or len(row) == usual_length
        return is_whole and sum(map(_is_value, row[1:SAMPLE_COLUMNS])) >= 2

    return {index for index in marked if not holds_values(rows[index])}


def _has_comment_mark(row: list[str]) -> bool:
    # "#" alone heads a column of row numbers, and "#12" or "#N/A" is a value.
    if not row or (row[0] == "#" and len(row) > 1):
        return False
    return re.match(r"//|#(?!\d+$|N/A$)", row[0]) is not None


def _is_value(cell: str) -> bool:
    return shape(cell) not in ("", "word")


def _commonest_length(rows: list[list[str]]) -> int:
    return Counter(map(len, rows)).most_common(1)[0][0] if rows else 0


def _sample_data(rows: list[list[str]]) -> list[list[str]]:
    """A sample of the rows that hold values, away from any titles."""
    valued = [row for row in rows if any(map(_is_value, row[:SAMPLE_COLUMNS]))]
    # A lone cell is a title, unless most rows have only one.
    several_cells = [row for row in valued if count_filled(row) > 1]
    candidates = several_cells if 4 * len(several_cells) > len(valued) else valued
    later = candidates[len(candidates) // 3 :]
    return later[:: max(1, len(later) // SAMPLE_ROWS)]


def _find_shapes(rows: list[list[str]], fields: int) -> dict[int, str]:
    """The commonest shape in each column that does not mostly hold words."""
    shapes = {}
    for column in range(min(fields, SAMPLE_COLUMNS)):
        seen = Counter(shape_at(row, column) for row in rows)
        del seen[""]
        if seen and 2 * seen["word"] <= seen.total():
            del seen["word"]
            shapes[column] = seen.most_common(1)[0][0]
    return shapes
