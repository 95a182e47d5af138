"""Find where a table starts among titles and comments, and what its columns are called."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice, pairwise

from nightcast.reading.tables.vocabulary import SPACES, is_time_name, name_key, shape
from nightcast.schemas.errors import InputError

HEAD_ROWS = 1000
PROFILE_ROWS = 60
PROFILE_COLUMNS = 80


@dataclass(frozen=True)
class Header:
    row: int | None  # None where the table has no header
    start: int  # the first row of data
    cells: list[str]  # the header row as written
    names: list[str]  # one for each field of a data row; "" where the header gives none
    shapes: dict[int, str]  # what the columns that do not hold words hold
    fields: int  # how many fields most data rows have


def find_header(file: str, head: Sequence[Sequence[str]], wanted: set[str], stated: int | None) -> Header:
    """`wanted` holds the keys of the study's column names. `stated` is the header's row, or -1 for none."""
    rows = [[cell.strip(SPACES) for cell in row] for row in head]
    filled = [index for index, row in enumerate(rows) if any(row) and not _is_comment(row)]
    if stated is not None:
        filled = [index for index in filled if index >= stated]
    if not filled:
        raise InputError(f"{file} has no rows. Check the export that wrote it.")
    body = _typical_rows([rows[index] for index in filled]) or [rows[index] for index in filled]
    fields = Counter(map(len, body)).most_common(1)[0][0]
    shapes = _profile(body, fields)
    used = max(map(_count_filled, body))

    def hits(index: int) -> int:
        labels = (cell.lstrip("#") for cell in rows[index] if not cell.replace(".", "").isdecimal())
        return len(wanted.intersection(map(name_key, labels)))

    def is_full(index: int) -> bool:
        return 2 * _count_filled(rows[index]) >= used and (
            len(rows[index]) > 1 or fields == 1 or hits(index) > 0
        )

    row: int | None
    if stated is not None:
        row, block = (stated, [stated]) if stated >= 0 else (None, [])
        after = [index for index in filled if index > stated]
        start = next((index for index in after if _fits(rows[index], shapes)), stated + 1)
    else:
        # A preamble may hold numbers of its own, so a row that names the study's columns bounds the search.
        full = [index for index in filled if is_full(index)]
        naming = [
            i for i in full if hits(i) and (not shapes or not _fits(rows[i], shapes) or _is_numbered(rows[i]))
        ]
        named = max(naming, key=hits, default=full[0] if full else filled[0])
        after = [index for index in filled if index > named] if hits(named) else filled
        start = _first_data_row(rows, after, shapes, fields) if after else named + 1
        block = _block_above(rows, start, fields)
        candidates = [index for index in block if is_full(index)]
        if hits(named) and named not in candidates:
            candidates.append(named)
        row = max(
            candidates,
            key=lambda i: (
                hits(i),
                not _is_comment(rows[i]),
                len(set(rows[i][:fields]) - {""}),
                any(map(is_time_name, rows[i])),
            ),
            default=None,
        )
        if row is None and (not shapes or _is_numbered(rows[start])):
            row, start = start, start + 1
    if row is None:
        return Header(None, start, [], [""] * fields, shapes, fields)
    others = [rows[index] for index in block if index != row and len(rows[index]) == len(rows[row]) > 1]
    names = _name_columns(rows[row], others, wanted)
    return Header(row, start, rows[row], names + [""] * (fields - len(names)), shapes, fields)


def _typical_rows(rows: list[list[str]]) -> list[list[str]]:
    """A sample of the data, away from titles and footers."""
    valued = [row for row in rows if any(shape(cell) not in ("", "word") for cell in row[:PROFILE_COLUMNS])]
    rows = [row for row in valued if _count_filled(row) > 1] if len(valued) > 1 else valued
    rows = rows if 4 * len(rows) > len(valued) else valued
    rows = rows[len(rows) // 3 :]
    return rows[:: max(1, len(rows) // PROFILE_ROWS)]


def _profile(body: list[list[str]], fields: int) -> dict[int, str]:
    shapes = {}
    for column in range(min(fields, PROFILE_COLUMNS)):
        seen = Counter(shape(row[column]) for row in body if column < len(row))
        del seen[""]
        if seen and 2 * seen["word"] <= seen.total():
            del seen["word"]
            shapes[column] = seen.most_common(1)[0][0]
    return shapes


def _fits(row: list[str], shapes: dict[int, str]) -> bool:
    """Whether a row looks like data."""
    seen = {column: shape(row[column]) if column < len(row) else "" for column in shapes}
    dates = [seen[column] for column in shapes if shapes[column] == "date"]
    if dates and dates[0] in ("date", "word"):
        return dates[0] == "date"
    agree = [kind == shapes[column] for column, kind in seen.items() if kind]
    return not shapes or (any(agree) and 2 * sum(agree) >= len(agree))


def _first_data_row(rows: list[list[str]], filled: list[int], shapes: dict[int, str], fields: int) -> int:
    fitting = list(islice((index for index in filled if _fits(rows[index], shapes)), PROFILE_ROWS))
    if not fitting:
        return filled[-1] + 1
    # "Exported,2024-01-31" looks like data, but a header follows it and most of the data follows that.
    for index in filled[: filled.index(fitting[min(len(fitting) // 3, 20)])][::-1]:
        row = rows[index]
        words = sum(column < len(row) and shape(row[column]) == "word" for column in shapes)
        is_repeat = row in rows[:index]
        if words == len(shapes) > 1 and len(row) >= fields - 1 and not is_repeat:
            above = [other for other in fitting if other < index]
            if not any(len(rows[other]) == fields and all(rows[other]) for other in above[1:]):
                return next(other for other in fitting if other > index)
    # A bare date above the table is a title.
    alone = _count_filled(rows[fitting[0]]) == 1 and len(fitting) > 1
    return fitting[1] if alone and fitting[1] > filled[filled.index(fitting[0]) + 1] else fitting[0]


def _block_above(rows: list[list[str]], start: int, fields: int) -> list[int]:
    """The unbroken run of rows nearest above the data: a header, with any units and group names."""
    block: list[int] = []
    for index in range(start - 1, -1, -1):
        row = rows[index]
        is_rule = not re.search(r"[^-=_*+ ]", "".join(row))
        # A header may itself be commented out.
        is_remark = _is_comment(row) and (len(row) != fields or fields == 1)
        if not is_rule and not is_remark:
            block.insert(0, index)
        elif any(_count_filled(rows[other]) > 1 or fields == 1 for other in block):
            break
    return block


def _name_columns(header: list[str], others: list[list[str]], wanted: set[str]) -> list[str]:
    names = [" ".join(cell.split()) for cell in header]
    if re.match(r"#+ ?\w", names[0]) and name_key(names[0]) not in wanted:
        names[0] = names[0].lstrip("# ")
    keys, uses = set(map(name_key, names)), Counter(names)
    for column, name in enumerate(names):
        extras = [row[column] for row in others if row[column]]
        asked = [cell for cell in extras if name_key(cell) in wanted - keys]
        if asked and name_key(name) not in wanted:
            names[column] = asked[0]
        elif extras and not name:
            names[column] = extras[-1]
        elif extras and uses[name] > 1:
            names[column] = f"{name} {extras[0]}"
    return names


def _is_numbered(row: list[str]) -> bool:
    """Whether a row is a header of consecutive years, or of column numbers."""
    numbers = [int(cell) for cell in row if cell.isdecimal()]
    counts_up = len(numbers) >= max(3, len(row) // 2) and all(b == a + 1 for a, b in pairwise(numbers))
    return counts_up and (numbers[0] == 0 or 1800 <= numbers[0] <= 2100)


def _is_comment(row: list[str]) -> bool:
    # "#" alone heads a column of row numbers, and "#12" or "#N/A" is a value.
    return bool(row) and bool(re.match(r"//|#(?!\d+$|N/A$)", row[0])) and (row[0] != "#" or len(row) == 1)


def _count_filled(row: list[str]) -> int:
    return len(row) - row.count("")
