"""Find where a table starts among titles and comments, and what its columns are called."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

from nightcast.reading.tables.head import SAMPLE_ROWS, Head, count_filled, is_numbered_header
from nightcast.reading.tables.keys import KeyColumns, StudyColumns, shape_at
from nightcast.reading.tables.vocabulary import is_time_name, name_key
from nightcast.schemas.errors import InputError

NO_HEADER = -1


@dataclass(frozen=True)
class Header:
    row: int | None  # None where the table has no header
    start: int  # the first row of data
    cells: list[str]  # the header row as written
    names: list[str]  # one for each field of a data row; "" where the header gives none
    shapes: dict[int, str]  # the shape of each column that holds neither words nor series' names
    fields: int  # how many fields most data rows have
    keys: KeyColumns


def find_header(file: str, rows: Sequence[Sequence[str]], study: StudyColumns, stated: int | None) -> Header:
    """`rows` are the file's first. `stated` is the header's row if the study gives it, or `NO_HEADER`."""
    head = Head(rows, first=stated or 0)
    if not head.filled:
        raise InputError(f"{file} has no rows. Check the export that wrote it.")
    row: int | None
    if stated is None:
        row, start, block = _search(head, study)
    else:
        row, block = (None if stated == NO_HEADER else stated), []
        start = next(filter(head.looks_like_data, head.filled_after(stated)), stated + 1)

    cells = [] if row is None else head.rows[row]
    # A header shorter than the rows may lack its first name or its last, so its names settle nothing here.
    trusted = _name_columns(head, row if len(cells) >= head.most_filled else None, block, study)
    keys = KeyColumns.find(trusted, head.shapes, study)

    # The search went by the look of whole rows. Now that the time and target are known, they decide.
    below_header = range(0 if row is None else row + 1, start)
    start = next((index for index in below_header if _is_whole_data_row(head, index, keys)), start)
    names = _name_columns(head, row, [index for index in block if index < start], study)
    shapes = {column: shape for column, shape in head.shapes.items() if column not in keys.series}
    return Header(row, start, cells, names, shapes, head.fields, keys)


def _is_whole_data_row(head: Head, index: int, keys: KeyColumns) -> bool:
    row = head.rows[index]
    return len(row) >= head.most_filled and keys.is_data(row)


def _search(head: Head, study: StudyColumns) -> tuple[int | None, int, list[int]]:
    """The header's row, the first row of data, and the block of heading rows above that."""

    def names_in(index: int) -> int:
        labels = (cell.lstrip("#") for cell in head.rows[index] if not cell.replace(".", "").isdecimal())
        return study.count_in(labels)

    def is_wide_enough(index: int) -> bool:
        row = head.rows[index]
        is_lone_title = len(row) == 1 and head.fields > 1 and not names_in(index)
        return 2 * count_filled(row) >= head.most_filled and not is_lone_title

    def could_be_header(index: int) -> bool:
        return not head.shapes or not head.looks_like_data(index) or is_numbered_header(head.rows[index])

    def merit(index: int) -> tuple[int, bool, int, bool]:
        row = head.rows[index]
        distinct_cells = len(set(row[: head.fields]) - {""})
        return names_in(index), index not in head.comments, distinct_cells, any(map(is_time_name, row))

    # A preamble may hold numbers of its own, so the data is sought below any row that names the columns.
    naming = [index for index in head.filled if names_in(index) and is_wide_enough(index)]
    named = max(filter(could_be_header, naming), key=names_in, default=None)
    if named is None:
        first = next(filter(is_wide_enough, head.filled), head.filled[0])
        named = first if names_in(first) else None
    if named is None:
        start = _first_data_row(head, head.filled)
    else:
        below = head.filled_after(named)
        start = _first_data_row(head, below) if below else named + 1

    block = _block_above(head, start)
    candidates = list(filter(is_wide_enough, block))
    if named is not None:
        candidates.append(named)
    if candidates:
        return max(candidates, key=merit), start, block
    if not head.shapes or (start < len(head.rows) and is_numbered_header(head.rows[start])):
        return start, start + 1, block
    return None, start, block


def _first_data_row(head: Head, indices: list[int]) -> int:
    data_like = list(islice(filter(head.looks_like_data, indices), SAMPLE_ROWS))
    if not data_like:
        return indices[-1] + 1
    # "Exported,2024-01-31" looks like data, but a header follows it and most of the data follows that.
    surely_data = data_like[min(len(data_like) // 3, 20)]
    for index in reversed(indices[: indices.index(surely_data)]):
        if _is_new_header(head, index):
            above = [head.rows[other] for other in data_like if other < index]
            has_table_above = any(len(row) == head.fields and all(row) for row in above[1:])
            if not has_table_above:
                return next(other for other in data_like if other > index)
    # A bare date with a header below it is a title.
    first = data_like[0]
    if count_filled(head.rows[first]) == 1 and len(data_like) > 1:
        next_row = indices[indices.index(first) + 1]
        if next_row < data_like[1]:
            return data_like[1]
    return first


def _is_new_header(head: Head, index: int) -> bool:
    """Whether a row has a word over every column of values, and repeats no earlier row."""
    row = head.rows[index]
    is_all_words = len(head.shapes) > 1 and all(shape_at(row, column) == "word" for column in head.shapes)
    return is_all_words and len(row) >= head.fields - 1 and row not in head.rows[:index]


def _block_above(head: Head, start: int) -> list[int]:
    """The unbroken run of rows nearest above the data: a header, with any units and group names."""
    block: list[int] = []
    for index in reversed(range(start)):
        row = head.rows[index]
        is_blank_or_rule = not re.search(r"[^-=_*+ ]", "".join(row))
        # A comment with as many fields as the data may be the header itself.
        is_remark = index in head.comments and (len(row) != head.fields or head.fields == 1)
        if not is_blank_or_rule and not is_remark:
            block.insert(0, index)
        elif any(count_filled(head.rows[other]) > 1 or head.fields == 1 for other in block):
            break
    return block


def _name_columns(head: Head, row: int | None, block: list[int], study: StudyColumns) -> list[str]:
    """The header's names, helped out by the other heading rows in `block`."""
    if row is None:
        return [""] * head.fields
    wanted = study.in_header
    names = [" ".join(cell.split()) for cell in head.rows[row]] or [""]
    if re.match(r"#+ ?\w", names[0]) and name_key(names[0]) not in wanted:
        names[0] = names[0].lstrip("# ")
    others = [head.rows[index] for index in block if index != row and len(head.rows[index]) == len(names) > 1]
    still_wanted = wanted - set(map(name_key, names))
    uses = Counter(names)
    for column, name in enumerate(names):
        extras = [other[column] for other in others if other[column]]
        asked_for = [cell for cell in extras if name_key(cell) in still_wanted]
        if asked_for and name_key(name) not in wanted:
            names[column] = asked_for[0]
        elif extras and not name:
            names[column] = extras[-1]
        elif extras and uses[name] > 1:
            names[column] = f"{name} {extras[0]}"
    return names + [""] * (head.fields - len(names))
