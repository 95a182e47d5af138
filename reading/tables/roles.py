"""Decide which file supplies each of the study's columns, and name the ones that none does."""

import pyarrow as pa

from nightcast.reading.log import IngestLog, quote
from nightcast.reading.tables.names import explain_absence, own_names
from nightcast.reading.tables.vocabulary import name_key
from nightcast.schemas.data import ROW_ORDER, DataSpec
from nightcast.schemas.layout import Layout

Files = dict[str, list[tuple[str, pa.Table]]]  # by table: each file's name and cells


def claim_columns(tables: Files, data: DataSpec, log: IngestLog) -> None:
    """Leave each input in one table only. `STEM.COLUMN` asks for a column of the joined file STEM."""
    taken = {name for _, part in tables["data"] for name in part.column_names}
    inputs = {name_key(name): name for name in data.roles if name not in data.target}
    for key in tables:
        if not key.startswith("join"):
            continue
        for position, (file, part) in enumerate(tables[key]):
            stem = file.rpartition("/")[2].partition(".")[0]
            names = []
            for name in part.column_names:
                qualified = f"{stem}.{name}"
                is_shadowed = name in data.roles and (name in taken or name in data.target)
                if name_key(qualified) in inputs:
                    names.append(inputs[name_key(qualified)])
                elif is_shadowed and name not in log.series:
                    names.append(qualified)
                else:
                    names.append(name)
            tables[key][position] = file, part.rename_columns(names)
        supplied = set(tables[key][0][1].column_names) & set(inputs.values())
        if not supplied:
            log.note(
                "warning",
                f"{tables[key][0][0]} is joined, but data.past, known and static name none of its columns. "
                "For a name that the data has too, write it as FILE.COLUMN, with the file's name less its "
                "ending.",
            )
        taken |= supplied


def do_without_lost_columns(tables: Files, data: DataSpec, layout: Layout, log: IngestLog) -> None:
    """An input that earlier nights had, or one target among others, is blank where its column has gone."""
    found = {
        name for key in tables if key != "future" for _, part in tables[key] for name in part.column_names
    }
    if found.isdisjoint(data.target):
        return
    for name in (name for name in data.roles if name not in found):
        if name in layout.tables["data"].kinds:
            text = f"{tables['data'][0][0]} has lost the column {quote(name)}, so the night went on without."
            log.go_without(name, text, f"Put it back. {_advise_renaming(name)}")
        elif not any(name in form.kinds for form in layout.tables.values()):
            continue
        tables["data"] = [
            (file, part.append_column(name, pa.repeat("", len(part)))) for file, part in tables["data"]
        ]


def _advise_renaming(name: str) -> str:
    return f"If it has a new name, set data.rename to {{NEW: {quote(name)}}}."


def check_columns(tables: Files, data: DataSpec, log: IngestLog) -> None:
    """Refuse the study if a column that it names is in none of the files that should have it."""
    joined = {name for key in tables if key.startswith("join") for name in tables[key][0][1].column_names}
    needed = {name: f"data.{role}" for name, role in data.roles.items() if name not in joined}
    needed |= dict.fromkeys(log.series, "data.series")
    if (stored := log.tables["data"].time) is not None:
        needed |= dict.fromkeys(stored.columns.values(), "the time")
    elif data.time != ROW_ORDER:
        needed |= dict.fromkeys(data.time, "data.time")
    absent = {}
    for file, part in tables["data"]:
        for name in needed:
            if name not in absent and name not in part.column_names:
                absent[name] = explain_absence(file, name, needed[name], part)
                absent[name] += f" {_advise_renaming(name)}" if stored else ""
    with log.reading("future"):
        for file, part in tables.get("future", []):
            if data.known and not set(data.known) & set(part.column_names):
                log.refuse(*absent.values(), explain_absence(file, data.known[0], "data.known", part))
    if "future" in tables and not data.known:
        log.note("warning", "data.future is not used, as data.known names no column.")

    everywhere = {
        name_key(name)
        for files in tables.values()
        for _, part in files
        for name in own_names(part.column_names)
    }
    for key in ("missing_values", "bounds", "aggregation"):
        if isinstance(setting := getattr(data, key), dict):
            for name in setting:
                if name_key(name) not in everywhere:
                    file, part = tables["data"][0]
                    absent[name] = explain_absence(file, name, f"data.{key}", part)
    if absent:
        log.refuse(*absent.values())
