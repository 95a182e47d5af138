"""Split delimited text into cells."""

import codecs
import csv
import io
import math
import re
from collections.abc import Iterator

import charset_normalizer
import clevercsv
import numpy as np
import pyarrow as pa
import pyarrow.csv

from nightcast.reading.log import IngestLog, quote
from nightcast.reading.tables.grid import Grid
from nightcast.reading.tables.header import HEAD_ROWS, Header, find_header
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


def read_delimited(
    file: str, raw: bytes, data: DataSpec, wanted: set[str], form: TableFormat, log: IngestLog
) -> Grid:
    """Read one file, and record its delimiter in `form`, which may hold an earlier night's."""
    text, encoding = _decode(file, raw, data.encoding)
    lines = text[:HEAD_BYTES].splitlines(keepends=True)
    lines = lines[: min(HEAD_ROWS, len(lines) - (len(text) > HEAD_BYTES))]
    head = b"".join(lines).decode(errors="replace")
    if (
        re.match(r"\s*(<(!doctype|html|\?xml|table)|\[?\s*\{\s*\"|%PDF)", head, re.IGNORECASE)
        or "\0" in head.partition("\n")[0]
    ):
        raise InputError(
            f"{file} is not a table: it starts with {quote(head.strip()[:40])}. Export the data as CSV, "
            "xlsx or parquet; for a URL, give the address of the file itself; "
            "for UTF-16 with no byte-order mark, set data.encoding to utf-16-le."
        )
    if not lines and text:
        raise InputError(f"{file}: line 1 is over {HEAD_BYTES:,} bytes long. Give a table with a row a line.")
    delimiter = data.delimiter or _find_delimiter(head, form.delimiter)
    form.delimiter = delimiter
    separators = DELIMITERS.get(delimiter, quote(delimiter))
    log.note("inferred", f"{file} is {encoding} text, separated by {separators}.")

    numbered = list(_split(file, head, delimiter, 0))
    check_limit(file, max((len(row) for _, row in numbered), default=0), "columns")
    stated = None if data.header is None else sum(line <= data.header for line, _ in numbered) - 1
    header = find_header(file, [row for _, row in numbered], wanted, stated)
    skipped = numbered[header.start][0] - 1 if header.start < len(numbered) else len(lines)
    offset = sum(map(len, lines[:skipped]))

    ending = b"\n" if "\n" in head else b"\r"
    is_terminated = text.endswith((b"\n", b"\r"))
    log.reading.unterminated |= not is_terminated
    total = _count(text, ending, offset) + (not text.endswith(ending))
    check_limit(file, total, "rows")
    # An odd quote on the last line may open a field that never closes.
    last_line = text[-HEAD_BYTES:].rstrip(b"\r\n").rpartition(ending)[2]
    is_open = last_line.count(b'"') % 2 == 1
    if not is_open and f'{delimiter} "' not in head and delimiter != " ":
        columns = _split_quickly(pa.py_buffer(text)[offset:], delimiter, header)
        if columns and len(columns[0]) == total:
            return Grid(header, columns, np.arange(skipped + 1, skipped + 1 + total))
    rows = _split(file, text[offset:].decode(errors="replace"), delimiter, skipped)
    grid = Grid.of_rows(file, header, _checked(file, rows, delimiter, header))
    if is_open and grid.fields is not None and len(grid.fields):
        last = last_line.decode(errors="replace")
        if re.search(rf'(^|{re.escape(delimiter)}) ?"([^"]|"")*$', last) and not last.endswith('""'):
            grid.fields[-1] = 0
    return grid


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


def _find_delimiter(head: str, earlier: str | None) -> str:
    lines = [
        line for line in head.replace("\0", "").splitlines() if line.strip() and not line.startswith("#")
    ]
    # The start has the header, which decimal commas do not confuse; the rest outweighs any titles.
    lines = [line[:400] for line in lines[:20] + lines[20 :: max(1, len(lines) // 60)]]
    sample = "\n".join(line + '"' * (line.count('"') % 2) for line in lines)[:DIALECT_CHARACTERS]
    choices = [earlier] if earlier and all(earlier in line for line in lines) else list(DELIMITERS)
    dialect = (
        clevercsv.Detector().detect(sample, delimiters=choices, method="consistency") if sample else None
    )
    if dialect and dialect.delimiter:
        return dialect.delimiter
    return next((mark for mark in choices if mark in "".join(lines[:1])), ";")


def _count(text: bytes, ending: bytes, offset: int) -> int:
    """As `text.count`, several times faster."""
    letters = np.frombuffer(text, np.uint8)
    blocks = (letters[start : start + 2**20] for start in range(offset, len(text), 2**20))
    return sum(int(np.count_nonzero(block == ending[0])) for block in blocks)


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


def _checked(
    file: str, rows: Iterator[tuple[int, list[str]]], delimiter: str, header: Header
) -> Iterator[tuple[int, list[str]]]:
    """Stop at a stray quote, which would swallow the rows after it."""
    for line, row in rows:
        for cell in row if "\n" in (whole := "".join(row)) or "\r" in whole else ():
            inner = cell.splitlines()[1:]
            row_like = sum(
                text.count(delimiter) == header.fields - 1 and bool(re.search(r"\d", text)) for text in inner
            )
            if 2 * row_like > len(inner):
                raise _unclosed(file, line)
        yield line, row


def _unclosed(file: str, line: int) -> InputError:
    return InputError(f'{file} line {line}: a quote (") opens and does not close. Close it or remove it.')
