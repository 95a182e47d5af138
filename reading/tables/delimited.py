"""Split delimited text into cells."""

import codecs
import csv
import io
import math
import re
from collections.abc import Iterator

import charset_normalizer
import numpy as np
import pyarrow as pa
import pyarrow.csv

from nightcast.reading.log import IngestLog, quote
from nightcast.reading.tables.grid import Grid
from nightcast.reading.tables.head import HEAD_ROWS
from nightcast.reading.tables.header import Header, find_header
from nightcast.reading.tables.keys import StudyColumns
from nightcast.schemas.data import DataSpec
from nightcast.schemas.errors import InputError
from nightcast.schemas.layout import TableFormat
from nightcast.schemas.limits import check_limit

# Every further code page makes wrong guesses likelier; `data.encoding` names any other. euc_kr is cp949 less
# its rare syllables, whose bytes also spell the "°C" of cp1252.
ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_32", "cp1252", "euc_kr"]
DELIMITERS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}
HEAD_BYTES = 2**21
DIALECT_CHARACTERS = 12_000
OTHER_FORMATS = re.compile(r"\s*(<(!doctype|html|\?xml|table)|\[?\s*\{\s*\"|%PDF)", re.IGNORECASE)


def read_delimited(
    file: str, raw: bytes, data: DataSpec, study: StudyColumns, form: TableFormat, log: IngestLog
) -> Grid:
    """Read one file, and record its delimiter in `form`, which may hold an earlier night's."""
    text, encoding = _decode(file, raw, data.encoding)
    head_lines = _first_lines(file, text)
    head = b"".join(head_lines).decode(errors="replace")
    delimiter = data.delimiter or _find_delimiter(head, form.delimiter, study)
    form.delimiter = delimiter
    separators = DELIMITERS.get(delimiter, quote(delimiter))
    log.note("inferred", f"{file} is {encoding} text, separated by {separators}.")

    numbered = list(_split(file, head, delimiter, 0))
    check_limit(file, max((len(row) for _, row in numbered), default=0), "columns")
    stated_row = None if data.header is None else sum(line <= data.header for line, _ in numbered) - 1
    header = find_header(file, [row for _, row in numbered], study, stated_row)
    skipped = numbered[header.start][0] - 1 if header.start < len(numbered) else len(head_lines)
    offset = sum(map(len, head_lines[:skipped]))

    line_end = b"\n" if "\n" in head else b"\r"
    if not text.endswith((b"\n", b"\r")):
        log.profile.unterminated = True
    total = _count_lines(text, line_end, offset)
    check_limit(file, total, "rows")
    last_line = _last_line(text, line_end)
    has_odd_quote = last_line.count('"') % 2 == 1
    # Arrow's reader cannot skip the spaces before a field.
    has_padding = delimiter == " " or f'{delimiter} "' in head
    if not has_odd_quote and not has_padding:
        columns = _split_quickly(pa.py_buffer(text)[offset:], delimiter, header)
        if columns and len(columns[0]) == total:
            return Grid(header, columns, np.arange(skipped + 1, skipped + 1 + total))

    rows = _split(file, text[offset:].decode(errors="replace"), delimiter, skipped)
    grid = Grid.of_rows(file, header, _refuse_stray_quotes(file, rows, delimiter, header))
    if has_odd_quote and _ends_inside_quotes(last_line, delimiter) and grid.fields is not None:
        # If no row starts on that line, its quote closes a cell that began on an earlier one.
        last_number = skipped + total - _count_final_blank_lines(text, line_end)
        grid.fields[grid.lines == last_number] = 0  # which marks the row as cut short
    return grid


def _first_lines(file: str, text: bytes) -> list[bytes]:
    """The whole lines at the start of the text, if they can be a table's."""
    lines = text[:HEAD_BYTES].splitlines(keepends=True)
    if len(text) > HEAD_BYTES:
        lines.pop()
        if not lines:
            raise InputError(
                f"{file}: line 1 is over {HEAD_BYTES:,} bytes long. Give a table with a row a line."
            )
    lines = lines[:HEAD_ROWS]
    start = b"".join(lines).decode(errors="replace")
    if OTHER_FORMATS.match(start) or "\0" in start.partition("\n")[0]:
        raise InputError(
            f"{file} is not a table: it starts with {quote(start.strip()[:40])}. Export the data as CSV, "
            "xlsx or parquet; for a URL, give the address of the file itself; "
            "for UTF-16 with no byte-order mark, set data.encoding to utf-16-le."
        )
    return lines


def _last_line(text: bytes, line_end: bytes) -> str:
    return text[-HEAD_BYTES:].rstrip(b"\r\n").rpartition(line_end)[2].decode(errors="replace")


def _count_final_blank_lines(text: bytes, line_end: bytes) -> int:
    tail = text[-HEAD_BYTES:]
    return max(tail[len(tail.rstrip(b"\r\n")) :].count(line_end) - 1, 0)


def _ends_inside_quotes(line: str, delimiter: str) -> bool:
    opens_a_field = re.search(rf'(^|{re.escape(delimiter)}) ?"([^"]|"")*$', line)
    return opens_a_field is not None and not line.endswith('""')


def _decode(file: str, raw: bytes, stated: str | None) -> tuple[bytes, str]:
    """The text as UTF-8, and the name of the encoding that it came in."""
    if stated:
        try:
            return raw.decode(stated).removeprefix("\ufeff").encode(), stated
        except (LookupError, UnicodeError) as error:
            raise InputError(f"{file} cannot be read with data.encoding {quote(stated)}: {error}.") from None
    matches = charset_normalizer.from_bytes(
        raw, cp_isolation=ENCODINGS, threshold=math.inf, preemptive_behaviour=False
    )
    # Valid UTF-8 is hardly ever anything else.
    match = min(matches, key=lambda match: "utf_8" not in match.could_be_from_charset, default=None)
    if match is None:
        raise InputError(f"{file} is not text in a known encoding. Save it as UTF-8, or set data.encoding.")
    if match.encoding in ("ascii", "utf_8"):
        return raw.removeprefix(codecs.BOM_UTF8), "UTF-8"
    name = match.encoding.replace("utf_", "UTF-").replace("euc_kr", "cp949")
    return str(match).removeprefix("\ufeff").encode(), name


def _find_delimiter(head: str, earlier: str | None, study: StudyColumns) -> str:
    all_lines = [line for line in head.replace("\0", "").splitlines() if line.strip()]
    lines = [line for line in all_lines if not line.startswith("#")] or all_lines
    # The start has the header, which decimal commas do not confuse; the rest outweighs any titles.
    lines = [line[:400] for line in lines[:20] + lines[20 :: max(1, len(lines) // 60)]]
    if earlier and all(earlier in line for line in lines):
        return earlier
    choices = _delimiters_that_split_header(lines, study) or list(DELIMITERS)
    if len(choices) == 1:
        return choices[0]
    import clevercsv  # slow to load, and seldom needed

    # Cutting a line short may have left a quote open.
    closed = [line + '"' if line.count('"') % 2 else line for line in lines]
    sample = "\n".join(closed)[:DIALECT_CHARACTERS]
    dialect = (
        clevercsv.Detector().detect(sample, delimiters=choices, method="consistency") if sample else None
    )
    if dialect and dialect.delimiter:
        return dialect.delimiter
    first_line = lines[0] if lines else ""
    return next((mark for mark in choices if mark in first_line), ";")


def _delimiters_that_split_header(lines: list[str], study: StudyColumns) -> list[str]:
    """Those that part two or more of the study's names on one line, whatever the cells below hold."""
    return [
        mark
        for mark in DELIMITERS
        if any(study.count_in(cell.strip(' "') for cell in line.split(mark)) > 1 for line in lines)
    ]


def _count_lines(text: bytes, line_end: bytes, offset: int) -> int:
    """The lines from `offset` on. NumPy counts them several times faster than `bytes.count`."""
    letters = np.frombuffer(text, np.uint8)
    blocks = (letters[start : start + 2**20] for start in range(offset, len(text), 2**20))
    ends = sum(int(np.count_nonzero(block == line_end[0])) for block in blocks)
    return ends if text.endswith(line_end) else ends + 1


def _split_quickly(body: pa.Buffer, delimiter: str, header: Header) -> list[pa.ChunkedArray] | None:
    """The columns, if every row has the same number of fields."""
    names = [str(column) for column in range(len(header.names))]
    try:
        return pyarrow.csv.read_csv(
            pa.BufferReader(body),
            pyarrow.csv.ReadOptions(column_names=names, block_size=2**24),
            pyarrow.csv.ParseOptions(delimiter=delimiter, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        ).columns
    except pa.ArrowInvalid:
        return None


def _split(file: str, text: str, delimiter: str, skipped: int) -> Iterator[tuple[int, list[str]]]:
    """Each row, with the line that it starts on."""
    reader = csv.reader(
        io.StringIO(text.rstrip("\x1a\0"), newline=""), delimiter=delimiter, skipinitialspace=True
    )
    line = skipped + 1
    try:
        for row in reader:
            yield line, row
            line = skipped + reader.line_num + 1
    except csv.Error:
        raise _unclosed(file, line) from None


def _refuse_stray_quotes(
    file: str, rows: Iterator[tuple[int, list[str]]], delimiter: str, header: Header
) -> Iterator[tuple[int, list[str]]]:
    """Pass the rows on, but stop at a quote that has swallowed the rows after it."""

    def is_like_a_row(text: str) -> bool:
        cells = text.split(delimiter)
        if len(cells) != header.fields:
            return False
        return header.keys.has_time(cells) if header.keys.time else any(map(str.isdigit, text))

    for line, row in rows:
        joined = "".join(row)
        if "\n" in joined or "\r" in joined:
            for cell in row:
                later_lines = cell.splitlines()[1:]
                if sum(map(is_like_a_row, later_lines)) > len(later_lines) / 2:
                    raise _unclosed(file, line)
        yield line, row


def _unclosed(file: str, line: int) -> InputError:
    return InputError(f'{file} line {line}: a quote (") opens and does not close. Close it or remove it.')
