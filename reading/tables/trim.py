"""Remove the lines that are not data, and tell the user of each kind that was removed."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nightcast.reading.log import IngestLog, cite, count, quote
from nightcast.reading.tables.grid import Grid
from nightcast.reading.tables.vocabulary import SPACES, TOTAL, shape

FOOTER_ROWS = 500


def trim(file: str, grid: Grid, log: IngestLog) -> None:
    _report_preamble(file, grid, log)
    _drop_interruptions(file, grid, log)
    _drop_footer(file, grid, log)
    _refuse_second_table(file, grid, log)
    if grid.fields is not None and len(grid.fields):
        _check_lengths(file, grid, grid.fields, log)


def _report_preamble(file: str, grid: Grid, log: IngestLog) -> None:
    has_header = grid.header.row is not None
    if not has_header:
        log.note("inferred", f"{file} has no header, so its columns are called 0, 1, ...")
    skipped = grid.header.start - int(has_header)
    if skipped and len(grid.lines):
        log.note(
            "inferred",
            f"{file}: the data starts on line {grid.lines[0]}. Skipped {count(skipped, 'line')} above it "
            "(titles, comments, blanks or extra headers).",
        )


def _drop_interruptions(file: str, grid: Grid, log: IngestLog) -> None:
    """Drop the blank lines, repeated headers and comments among the data."""
    # Data starts nearly every cell of a date or number column with a digit, which is quick to see.
    value_column = min(grid.header.shapes, default=0)
    heading = grid.header.cells[value_column] if value_column < len(grid.header.cells) else ""
    if heading[:1].isdigit():
        suspects = np.arange(len(grid.lines))
    else:
        suspects = np.flatnonzero(~_starts_with_digit(grid.columns[value_column]))
    if not len(suspects):
        return

    headers = _rows_equal_to(grid, grid.header.cells, suspects) if grid.header.cells else suspects[:0]
    found = {
        "repeated header": headers,
        "comment": np.setdiff1d(_find_comments(grid, value_column, suspects), headers),
        "blank line": np.setdiff1d(_find_blanks(grid, suspects), headers),
    }
    keep = np.ones(len(grid.lines), bool)
    for noun, positions in found.items():
        if len(positions):
            log.note("repair", f"Skipped {count(len(positions), noun)} ({_cite(file, grid, positions)}).")
            keep[positions] = False
    grid.keep(keep)


def _find_blanks(grid: Grid, suspects: np.ndarray) -> np.ndarray:
    blanks = _rows_equal_to(grid, [""] * len(grid.columns), suspects)
    if len(grid.columns) == 1 and len(blanks) < len(grid.lines) // 2:
        # With one column, a blank line among the values is a missing value.
        last_value = np.setdiff1d(np.arange(len(grid.lines)), blanks).max()
        return blanks[blanks > last_value]
    return blanks


def _find_comments(grid: Grid, value_column: int, suspects: np.ndarray) -> np.ndarray:
    marked = suspects[pc.match_substring_regex(grid.cells(0, suspects), "^(#|//)").to_numpy()]
    # "#N/A" in a column of numbers, or a label such as "#12" beside them, is data.
    usual = grid.header.shapes.get(value_column)
    data_shapes = {usual, ""} if 0 in grid.header.shapes else {usual}
    values = grid.cells(value_column, marked).to_pylist()
    comments = [
        position
        for position, value in zip(marked.tolist(), values, strict=True)
        if shape(value) not in data_shapes and not grid.header.keys.is_data(grid.row(position))
    ]
    return np.array(comments, np.int64)


def _rows_equal_to(grid: Grid, texts: list[str], positions: np.ndarray) -> np.ndarray:
    """Those of `positions` whose first cells are `texts`."""
    for column, text in enumerate(texts[: len(grid.columns)]):
        if not len(positions):
            break
        cells = pc.utf8_trim(grid.cells(column, positions), SPACES)
        positions = positions[pc.equal(cells, text).to_numpy()]
    return positions


def _starts_with_digit(column: pa.ChunkedArray) -> np.ndarray:
    """Reads each cell's first byte from Arrow's buffers, which is several times faster than a pattern."""
    found = [np.zeros(0, bool)]
    for chunk in column.chunks:
        _, offset_buffer, text_buffer = chunk.buffers()
        offsets = np.frombuffer(offset_buffer, np.int32)[chunk.offset : chunk.offset + len(chunk) + 1]
        starts, ends = offsets[:-1], offsets[1:]
        first = np.frombuffer(text_buffer or b" ", np.uint8).take(starts, mode="clip")
        found.append((first >= ord("0")) & (first <= ord("9")) & (ends > starts))
    return np.concatenate(found)


def _drop_footer(file: str, grid: Grid, log: IngestLog) -> None:
    total = len(grid.lines)
    end = total
    while end > max(0, total - FOOTER_ROWS) and _is_footer(grid, end - 1):
        end -= 1
    if end < total:
        log.note(
            "repair",
            f"{file}: skipped a footer of {count(total - end, 'line')} from line {grid.lines[end]}: "
            f"{_quote_row(grid, end)}.",
        )
        grid.keep(np.arange(total) < end)


def _is_footer(grid: Grid, position: int) -> bool:
    shapes, row = grid.header.shapes, grid.row(position)
    time_column = next(iter(grid.header.keys.time), None)
    seen = {column: shape(row[column]) for column in shapes}
    if not shapes or (time_column is not None and seen[time_column] not in ("", "word")):
        return False
    if grid.header.keys.has_time(row) and grid.header.keys.is_data(row):
        return False

    label = next(filter(None, row), "")
    if TOTAL.match(label) and (time_column is not None or not _names_a_series(grid, row, label)):
        return True
    if set(seen.values()) <= {"", "word"}:
        # A lone fragment such as "20" is a cut line, and a lone "NA" a missing value.
        return any(shape(cell) == "word" for cell in row) or (len(row) > 1 and not label)
    has_labels = any(cell for column, cell in enumerate(row) if column not in shapes)
    if time_column is None:
        return seen.get(0) == "word" and not has_labels and "" in row
    # Numbers beside no time are totals; beside a misspelt time they are data, to be refused with their line.
    time = row[time_column]
    return not any(map(str.isdigit, time)) if time else not has_labels


def _names_a_series(grid: Grid, row: list[str], label: str) -> bool:
    """In a table with no time, "Total" is a series or a class if other rows have such a label too."""
    cells = pc.utf8_trim(grid.columns[row.index(label)], SPACES)
    return pc.sum(pc.equal(cells, label)).as_py() > 1 or any(map(TOTAL.match, grid.row(0)))


def _refuse_second_table(file: str, grid: Grid, log: IngestLog) -> None:
    shapes = grid.header.shapes
    if len(shapes) < 2:
        return
    value_column = min(shapes)
    suspects = np.flatnonzero(~_starts_with_digit(grid.columns[value_column]))
    if not len(suspects):
        return
    is_word = pc.match_substring_regex(grid.cells(value_column, suspects), r"^\D*\pL\D*$").to_numpy()
    for position in suspects[is_word][:FOOTER_ROWS].tolist():
        row = grid.row(position)
        if all(shape(row[column]) == "word" for column in shapes):
            log.refuse(
                f"{file} line {grid.lines[position]}: {_quote_row(grid, position)} looks like the header of "
                "another table. Put each table in a file of its own."
            )


def _check_lengths(file: str, grid: Grid, fields: np.ndarray, log: IngestLog) -> None:
    width, usual = len(grid.columns), grid.header.fields
    too_long = fields > width
    if too_long.any():
        log.refuse(
            f"{_cite(file, grid, too_long)}: {fields[too_long][0]} fields where the table has {width}. A "
            "value there probably holds the delimiter, as 1,234 does. Put such values in quotes, or set "
            "data.delimiter."
        )
    if _ends_cut_short(fields, usual):
        last = len(fields) - 1
        log.profile.cut_short = True
        log.note(
            "repair",
            f"{file}: left out line {grid.lines[last]}, the last, which looks cut short: "
            f"{_quote_row(grid, last)}.",
        )
        grid.keep(np.arange(len(fields)) < last)
        fields = fields[:last]
    too_short = fields < usual
    if too_short.any() and width > 1:
        log.note(
            "repair",
            f"{count(too_short.sum(), 'row')} had fewer than {usual} fields; the last ones count as missing "
            f"({_cite(file, grid, too_short)}).",
        )


def _ends_cut_short(fields: np.ndarray, usual: int) -> bool:
    earlier = fields[:-1]
    if not len(earlier):
        return False
    # Some writers leave off empty fields at the end of any row; then a short last line is nothing special.
    is_ragged = np.mean(earlier < usual) > 0.01
    return bool(fields[-1] < (earlier.min() if is_ragged else np.median(earlier)))


def _quote_row(grid: Grid, position: int) -> str:
    return quote(" ".join(filter(None, grid.row(position))))


def _cite(file: str, grid: Grid, where: np.ndarray) -> str:
    return cite(pa.table({"__file": pa.repeat(file, len(grid.lines)), "__line": grid.lines}), where)
