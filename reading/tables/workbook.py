"""Read a sheet of a workbook into cells."""

import datetime
import io
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from nightcast.reading.log import IngestLog, quote, quote_all
from nightcast.reading.tables.grid import Grid
from nightcast.reading.tables.head import HEAD_ROWS
from nightcast.reading.tables.header import find_header
from nightcast.reading.tables.keys import StudyColumns
from nightcast.reading.tables.percentages import find_percentages
from nightcast.reading.tables.vocabulary import as_clock, name_key
from nightcast.schemas.data import DataSpec
from nightcast.schemas.errors import InputError
from nightcast.schemas.layout import TableFormat
from nightcast.schemas.limits import check_limit

SEARCHED_ROWS = 100

Sheet = list[list[Any]]


def read_workbook(
    file: str, raw: bytes, data: DataSpec, study: StudyColumns, form: TableFormat, log: IngestLog
) -> Grid:
    try:
        name, sheet = _choose_sheet(file, CalamineWorkbook.from_filelike(io.BytesIO(raw)), data, study, log)
    except CalamineError as error:
        raise InputError(f"{file} cannot be opened as a workbook ({error}). Save it again as xlsx.") from None
    check_limit(file, len(sheet[0]) if sheet else 0, "columns")

    percentages = find_percentages(file, raw, name) if form.percent_as_shown else {}
    decimal = data.decimal or "."
    rows = [[_as_text(cell, decimal) for cell in row] for row in sheet]
    for (row, column), fraction in percentages.items():
        # Excel keeps 15 digits, and rounding to them removes the error of multiplying.
        shown = float(f"{100 * fraction:.15g}")
        rows[row][column] = f"{_as_text(shown, decimal)}%"

    header = find_header(file, rows[:HEAD_ROWS], study, None if data.header is None else data.header - 1)
    return Grid.of_rows(file, header, enumerate(rows[header.start :], header.start + 1))


def _choose_sheet(
    file: str, book: CalamineWorkbook, data: DataSpec, study: StudyColumns, log: IngestLog
) -> tuple[str, Sheet]:
    """The sheet that the study names, or else the visible one that has the study's columns."""
    listed = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    visible = [sheet.name for sheet in listed if sheet.visible == SheetVisibleEnum.Visible]
    hidden = [sheet.name for sheet in listed if sheet.name not in visible]
    candidates = visible
    if data.sheet:
        candidates = [name for name in visible + hidden if name_key(name) == name_key(data.sheet)]
    if not candidates:
        lacking = f"sheet {quote(data.sheet)}" if data.sheet else "visible sheet"
        raise InputError(f"{file} has no {lacking}. Set data.sheet to one of {quote_all(visible + hidden)}.")

    sheets = {name: _load_sheet(book, name) for name in candidates}
    matches = {name: _count_study_columns(sheet, study) for name, sheet in sheets.items()}
    chosen = max(sheets, key=lambda name: (matches[name], len(sheets[name])))
    rivals = [
        name
        for name in sheets
        if matches[name] == matches[chosen] > 0 and len(sheets[name]) > len(sheets[chosen]) / 4
    ]
    if len(rivals) > 1:
        raise InputError(
            f"{file}: the sheets {quote_all(rivals)} all have the study's columns. Set data.sheet."
        )
    if study.in_header and not matches[chosen] and not data.sheet and not data.wide:
        for name in hidden:
            if _count_study_columns(_load_sheet(book, name), study):
                raise InputError(
                    f"{file}: only the hidden sheet {quote(name)} has the study's columns. Set data.sheet to "
                    "read it."
                )

    text = f"{file}: read the sheet {quote(chosen)}."
    if len(sheets) > 1:
        text += f" Set data.sheet for one of {quote_all(name for name in sheets if name != chosen)}."
    if hidden and not data.sheet:
        text += f" Hidden, and not read: {quote_all(hidden)}."
    log.note("inferred", text)
    return chosen, sheets[chosen]


def _load_sheet(book: CalamineWorkbook, name: str) -> Sheet:
    return book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)


def _count_study_columns(sheet: Sheet, study: StudyColumns) -> int:
    return study.count_in(cell for row in sheet[:SEARCHED_ROWS] for cell in row if isinstance(cell, str))


def _as_text(cell: Any, decimal: str) -> str:
    """Sheets mix true numbers and dates with text that spells them, so every cell is parsed from text."""
    if isinstance(cell, float):
        if cell.is_integer():
            return str(int(cell))
        text = repr(cell)
        if len(text.partition(".")[2]) == 3:
            # A fourth decimal keeps 1.234 from looking like a thousand.
            text += "0"
        return text.replace(".", decimal)
    if isinstance(cell, datetime.timedelta):
        return as_clock(cell.total_seconds())
    return str(cell)
