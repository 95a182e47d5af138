"""Find the cells that an xlsx workbook shows as percentages. It stores 1.5% as 0.015."""

import io
import re
import warnings
import zipfile
from functools import cache
from xml.etree import ElementTree

from nightcast.schemas.errors import InputError

STYLES = "xl/styles.xml"
BUILT_IN_FORMATS = {"9": "0%", "10": "0.00%"}


def find_percentages(file: str, raw: bytes, sheet_name: str) -> dict[tuple[int, int], float]:
    """Their values by row and column, from 0. The fast reader gives no formats, so this is a second pass."""
    try:
        return _read_formats(raw, sheet_name) if _has_percent_style(raw) else {}
    except (ElementTree.ParseError, KeyError, TypeError, ValueError) as error:
        raise InputError(
            f"{file}: the formats of its cells cannot be read ({error}). Save it again as xlsx."
        ) from None


def _has_percent_style(raw: bytes) -> bool:
    if not zipfile.is_zipfile(io.BytesIO(raw)):
        return False
    with zipfile.ZipFile(io.BytesIO(raw)) as archive:
        if STYLES not in archive.namelist():
            return False
        styles = ElementTree.fromstring(archive.read(STYLES))
    custom = {item.get("numFmtId"): item.get("formatCode") for item in styles.iterfind("{*}numFmts/*")}
    formats = BUILT_IN_FORMATS | custom
    return any(_is_percent(formats.get(style.get("numFmtId"))) for style in styles.iterfind("{*}cellXfs/*"))


def _read_formats(raw: bytes, sheet_name: str) -> dict[tuple[int, int], float]:
    import openpyxl

    with warnings.catch_warnings():
        # It warns of features that it would lose on saving, which nothing here does.
        warnings.filterwarnings("ignore", module="openpyxl")
        sheet = openpyxl.load_workbook(io.BytesIO(raw), read_only=True, data_only=True)[sheet_name]
        # Some programs record the sheet's size wrongly.
        sheet.reset_dimensions()
        return {
            (cell.row - 1, cell.column - 1): cell.value
            for row in sheet.iter_rows()
            for cell in row
            if cell.data_type == "n" and cell.value is not None and _is_percent(cell.number_format)
        }


@cache
def _is_percent(number_format: str | None) -> bool:
    """A % that is quoted, escaped or only reserves space is a label, and multiplies nothing."""
    return "%" in re.sub(r'"[^"]*"|\[[^\]]*\]|[\\_*].', "", number_format or "")
