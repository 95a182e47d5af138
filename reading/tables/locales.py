"""Notice a table from a country that writes a thousand as 1.000, where 3.742 need not be a decimal."""

import pyarrow as pa
import pyarrow.compute as pc

from nightcast.reading.tables.numbers import sample
from nightcast.reading.tables.vocabulary import name_key

# German, Dutch, the Nordic languages, Spanish, Portuguese, Italian, Indonesian and Turkish.
_TIME_NAMES = (
    "datum zeit monat jahr woche dato maand jaar fecha mes año semana data mês ano mese anno giorno "
    "tanggal bulan tahun tarih"
)
TIME_NAMES = frozenset(_TIME_NAMES.split())
POINTED_DATE = r"^\D*\d\d?\. ?\d\d?\. ?(\d{4}|\d\d)(\s|,|$)"
ISO_DATE = r"^\d{4}-\d\d"
CURRENCY = r"€|EUR|R\$|Rp|kr|₺|₫"


def suggests_decimal_comma(table: pa.Table, name: str, shapes: dict[str, str]) -> bool:
    """Judged by the currency in the column `name`, and by how the table writes and heads its times."""
    if _mostly_matches(table[name], CURRENCY):
        return True
    for other, shape in shapes.items():
        if shape == "date" and _mostly_matches(table[other], POINTED_DATE):
            return True
        # ISO dates are a program's, and programs write decimal points whatever the language.
        is_from_program = pa.types.is_timestamp(table[other].type) or _mostly_matches(table[other], ISO_DATE)
        if name_key(other) in TIME_NAMES and other != name and not is_from_program:
            return True
    return False


def _mostly_matches(cells: pa.ChunkedArray, pattern: str) -> bool:
    if cells.type != pa.string():
        return False
    matches = pc.match_substring_regex(sample(cells, 100), pattern)
    return (pc.mean(matches).as_py() or 0) > 0.5
