"""Read a sheet of a workbook into cells."""

import datetime
import io
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook

from nightcast.reading.log import IngestLog, quote, quote_all
from nightcast.reading.tables.grid import Grid
from nightcast.reading.tables.header import HEAD_ROWS, find_header
from nightcast.reading.tables.vocabulary import name_key
from nightcast.schemas.data import DataSpec
from nightcast.schemas.errors import InputError
from nightcast.schemas.limits import check_limit


def read_workbook(file: str, raw: bytes, data: DataSpec, wanted: set[str], log: IngestLog) -> Grid:
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(raw))
        names = [
            name for name in book.sheet_names if not data.sheet or name_key(name) == name_key(data.sheet)
        ]
        sheets = {
            name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
            for name in names
        }
    except CalamineError as error:
        raise InputError(f"{file} cannot be opened as a workbook ({error}). Save it again as xlsx.") from None
    if not sheets:
        raise InputError(
            f"{file} has no sheet {quote(data.sheet)}. Set data.sheet to one of "
            f"{quote_all(book.sheet_names)}."
        )

    def hits(name: str) -> int:
        cells = (cell for row in sheets[name][:100] for cell in row if isinstance(cell, str))
        return len(wanted.intersection(map(name_key, cells)))

    chosen = max(sheets, key=lambda name: (hits(name), len(sheets[name])))
    rivals = [
        name
        for name in sheets
        if hits(name) == hits(chosen) > 0 and 4 * len(sheets[name]) > len(sheets[chosen])
    ]
    if len(rivals) > 1:
        raise InputError(
            f"{file}: the sheets {quote_all(rivals)} all have the study's columns. Set data.sheet."
        )
    others = f" Set data.sheet for one of {quote_all(name for name in sheets if name != chosen)}."
    log.note("inferred", f"{file}: read the sheet {quote(chosen)}.{others if len(sheets) > 1 else ''}")

    rows = [[_as_text(cell, data.decimal or ".") for cell in row] for row in sheets[chosen]]
    check_limit(file, len(rows[0]) if rows else 0, "columns")
    header = find_header(file, rows[:HEAD_ROWS], wanted, None if data.header is None else data.header - 1)
    return Grid.of_rows(file, header, enumerate(rows[header.start :], header.start + 1))


def _as_text(cell: Any, decimal: str) -> str:
    """Sheets mix true numbers and dates with text that spells them, so all go the way of text."""
    if isinstance(cell, float):
        if cell.is_integer():
            return str(int(cell))
        # A fourth decimal keeps 1.234 from looking like a thousand.
        text = repr(cell)
        return (text + "0" * (text[-4:-3] == ".")).replace(".", decimal)
    if isinstance(cell, datetime.timedelta):
        minutes, seconds = divmod(round(cell.total_seconds()), 60)
        return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    return str(cell)
