"""Remove the rows that are not data: blanks, comments, repeated headers, footers, and a cut last line."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nightcast.reading.log import IngestLog, cite, count, quote
from nightcast.reading.tables.grid import Grid
from nightcast.reading.tables.vocabulary import SPACES, TOTAL, part_named, shape

FOOTER_ROWS = 500


def trim(file: str, grid: Grid, log: IngestLog) -> None:
    _drop_asides(file, grid, log)
    _drop_footer(file, grid, log)
    _refuse_second_table(file, grid, log)
    if grid.fields is not None and len(grid.fields):
        _check_lengths(file, grid, grid.fields, log)


def _drop_asides(file: str, grid: Grid, log: IngestLog) -> None:
    header = grid.header
    anchor, everything = min(header.shapes, default=0), np.arange(len(grid.lines))
    label = "".join(header.cells[anchor : anchor + 1])
    # Data starts nearly every cell of a date or number column with a digit, which is quick to see.
    odd = everything if label[:1].isdigit() else np.flatnonzero(~_starts_with_digit(grid.columns[anchor]))
    if not len(odd):
        return

    def cells(column: int, among: np.ndarray) -> pa.ChunkedArray:
        mask = np.zeros(len(everything), bool)
        mask[among] = True
        return grid.columns[column].filter(mask)

    def equals(column: int, text: str, among: np.ndarray) -> np.ndarray:
        if not len(among):
            return among
        return among[pc.equal(pc.utf8_trim(cells(column, among), SPACES), text).to_numpy()]

    blank, repeated = odd, odd if header.cells else odd[:0]
    for column in range(len(grid.columns)):
        blank = equals(column, "", blank)
        if column < len(header.cells):
            repeated = equals(column, header.cells[column], repeated)
    if len(grid.columns) == 1 and len(blank) < len(everything) // 2:
        # With one column, a blank line among the values is a missing value.
        blank = blank[blank > np.setdiff1d(everything, blank).max()]

    marked = odd[pc.match_substring_regex(cells(0, odd), "^(#|//)").to_numpy()]
    # "#N/A" in a column of numbers, or a label such as "#12" beside them, is data.
    allowed = {"", header.shapes[0]} if 0 in header.shapes else {header.shapes.get(anchor)}
    comments = marked[
        np.array([shape(cell) not in allowed for cell in cells(anchor, marked).to_pylist()], bool)
    ]

    keep = np.ones(len(everything), bool)
    for positions, noun in ((repeated, "repeated header"), (np.setdiff1d(comments, repeated), "comment")):
        if len(positions):
            log.note("repair", f"Skipped {count(len(positions), noun)} ({_cite(file, grid, positions)}).")
            keep[positions] = False
    keep[blank] = False
    grid.keep(keep)


def _starts_with_digit(column: pa.ChunkedArray) -> np.ndarray:
    found = [np.zeros(0, bool)]
    for chunk in column.chunks:
        offsets = np.frombuffer(chunk.buffers()[1], np.int32)[chunk.offset : chunk.offset + len(chunk) + 1]
        letters = np.frombuffer(chunk.buffers()[2] or b" ", np.uint8)
        first = letters.take(offsets[:-1], mode="clip")
        found.append((first >= ord("0")) & (first <= ord("9")) & (offsets[1:] > offsets[:-1]))
    return np.concatenate(found)


def _drop_footer(file: str, grid: Grid, log: IngestLog) -> None:
    end = total = len(grid.lines)
    while end > max(0, total - FOOTER_ROWS) and _is_footer(grid, end - 1):
        end -= 1
    if end < total:
        start = quote(" ".join(filter(None, grid.row(end))))
        log.note(
            "repair",
            f"{file}: skipped a footer of {count(total - end, 'line')} from line {grid.lines[end]}: {start}.",
        )
        grid.keep(np.arange(total) < end)


def _is_footer(grid: Grid, position: int) -> bool:
    shapes, row = grid.header.shapes, grid.row(position)
    label = next(filter(None, row), "")
    seen = {column: shape(row[column]) for column in shapes}
    timed = [column for column in shapes if shapes[column] == "date" or part_named(grid.header.names[column])]
    if not shapes or (timed and seen[timed[0]] not in ("", "word")):
        return False
    if TOTAL.match(label) and (timed or not any(TOTAL.match(cell) for cell in grid.row(0))):
        return True
    if all(kind in ("", "word") for kind in seen.values()):
        # A lone fragment such as "20" is a cut line, and a lone "NA" a missing value.
        return any(shape(cell) == "word" for cell in row) or (len(row) > 1 and not label)
    words = [cell for column, cell in enumerate(row) if cell and column not in shapes]
    if not timed:
        return seen.get(0) == "word" and not words and row.count("") > 0
    # Numbers beside no time are totals; beside a misspelt time they are data, to be refused with their line.
    stamp = row[timed[0]]
    return not any(map(str.isdigit, stamp)) and (bool(stamp) or not words)


def _refuse_second_table(file: str, grid: Grid, log: IngestLog) -> None:
    shapes = grid.header.shapes
    if len(shapes) < 2:
        return
    anchor = grid.columns[min(shapes)]
    if not (odd := ~_starts_with_digit(anchor)).any():
        return
    wordy = np.flatnonzero(odd)[pc.match_substring_regex(anchor.filter(odd), r"^\D*\pL\D*$").to_numpy()]
    for position in wordy[:FOOTER_ROWS].tolist():
        row = grid.row(position)
        if all(shape(row[column]) == "word" for column in shapes):
            log.refuse(
                f"{file} line {grid.lines[position]}: {quote(' '.join(row))} looks like the header of "
                "another table. Put each table in a file of its own."
            )


def _check_lengths(file: str, grid: Grid, fields: np.ndarray, log: IngestLog) -> None:
    width, usual = len(grid.columns), grid.header.fields
    if (long := fields > width).any():
        log.refuse(
            f"{_cite(file, grid, long)}: {fields[long][0]} fields where the table has {width}. A value there "
            "probably holds the delimiter, as 1,234 does. Put such values in quotes, or set data.delimiter."
        )
    # Some writers leave off empty fields at the end of any row; then a short last line is nothing special.
    earlier = fields[:-1]
    is_ragged = 100 * np.count_nonzero(earlier < usual) > len(earlier)
    if len(earlier) and fields[-1] < (earlier.min() if is_ragged else np.median(earlier)):
        log.reading.cut_short = True
        log.note(
            "repair",
            f"{file}: left out line {grid.lines[-1]}, the last, which looks cut short: "
            f"{quote(' '.join(filter(None, grid.row(len(fields) - 1))))}.",
        )
        grid.keep(np.arange(len(fields)) < len(fields) - 1)
        fields = fields[:-1]
    if (short := fields < usual).any() and width > 1:
        log.note(
            "repair",
            f"{count(short.sum(), 'row')} had fewer than {usual} fields; the last ones count as missing "
            f"({_cite(file, grid, short)}).",
        )


def _cite(file: str, grid: Grid, where: np.ndarray) -> str:
    return cite(pa.table({"__file": pa.repeat(file, len(grid.lines)), "__line": grid.lines}), where)
