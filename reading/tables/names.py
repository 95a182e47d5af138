"""Match the study's column names to a file's, and stack files whose names differ only in spelling."""

import difflib
from collections.abc import Iterable

import pyarrow as pa

from nightcast.reading.log import BOOKKEEPING, quote, quote_all
from nightcast.reading.tables.vocabulary import name_key, shape


def own_names(names: Iterable[str]) -> list[str]:
    """The file's columns, without the bookkeeping."""
    return [name for name in names if name not in BOOKKEEPING]


def adopt_names(table: pa.Table, wanted: Iterable[str]) -> pa.Table:
    """Spell the table's columns as `wanted` does."""
    names, wanted = table.column_names, list(wanted)
    spare: dict[str, list[int]] = {}  # by name key: the positions of the columns that are not yet wanted
    for position, name in enumerate(names):
        if name not in wanted and name not in BOOKKEEPING:
            spare.setdefault(name_key(name), []).append(position)
    for name in wanted:
        if name not in names:
            matches = spare.pop(name_key(name), [])
            if len(matches) == 1:
                names[matches[0]] = name
    return table.rename_columns(names)


def renamed(table: pa.Table, rename: dict[str, str]) -> pa.Table:
    """With the names of `data.rename`. A column that already has such a name gives way."""
    new_names = {name_key(old): new for old, new in rename.items()}
    changes = {
        name: new_names[key] for name in own_names(table.column_names) if (key := name_key(name)) in new_names
    }
    kept = [name for name in table.column_names if name in changes or name not in changes.values()]
    return table.select(kept).rename_columns([changes.get(name, name) for name in kept])


def explain_absence(file: str, name: str, key: str, table: pa.Table) -> str:
    names = own_names(table.column_names)
    by_key = {name_key(other): other for other in names}
    near = difflib.get_close_matches(name_key(name), by_key, 1)
    near = near or [other for other in by_key if name_key(name) in other]
    text = f"{file} has no column {quote(name)} ({key}). Its columns are {quote_all(names, 30)}."
    timed = sum(shape(other) in ("date", "clock") or _is_year(other) for other in names)
    if timed > 2:
        return f"{text} If each of them is a time, set data.wide to steps."
    if len(names) == 1:
        return f"{text} If that is several columns, set data.delimiter; for another code page, data.encoding."
    if near:
        return f"{text} Did you mean {quote(by_key[near[0]])}?"
    if not all(other.isascii() for other in names):
        return f"{text} If those look garbled, set data.encoding; if they are not the header, data.header."
    return f"{text} If they are not the header, set data.header to its line."


def _is_year(name: str) -> bool:
    return name.isdecimal() and len(name) == 4


def stack(tables: list[pa.Table]) -> pa.Table:
    """One table from several files. A column that a file lacks is null there."""
    if len(tables) == 1:
        return tables[0]
    types: dict[str, set[pa.DataType]] = {}
    for position, table in enumerate(tables):
        tables[position] = table = adopt_names(table, own_names(types))
        for field in table.schema:
            types.setdefault(field.name, set()).add(field.type)
    # Where files disagree on a type, floats hold any numbers, and text can spell anything.
    shared = {
        name: pa.float64() if kinds == {pa.int64(), pa.float64()} else pa.string()
        for name, kinds in types.items()
        if len(kinds) > 1
    }
    same = [
        part.cast(pa.schema([(f.name, shared.get(f.name, f.type)) for f in part.schema]), safe=False)
        for part in tables
    ]
    return pa.concat_tables(same, promote_options="default").unify_dictionaries()
