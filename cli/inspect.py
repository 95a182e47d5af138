"""`nightcast inspect`: say how a file is read, and what is wrong with it."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from nightcast.cli.output import number, say, show_json, show_notes, show_table
from nightcast.reading.checks.values import value_problems
from nightcast.reading.log import BOOKKEEPING
from nightcast.schemas.data import DataSpec
from nightcast.schemas.errors import InputError
from nightcast.schemas.layout import Layout
from nightcast.schemas.panel import column as panel_column
from nightcast.schemas.reading import DataProfile
from nightcast.store.files import atomic_write
from nightcast.store.refs import Ref
from nightcast.store.sources import gather_sources
from nightcast.tasks.index import build_index, timed_rows
from nightcast.tasks.ingest import describe_table, ingest, read_rows
from nightcast.tasks.validate import validate

MOST_COLUMNS = 40
STATISTICS = ("min", "median", "mean", "max")


@dataclass
class Inspection:
    """As much as could be learned before `error`, if there is one."""

    table: Ref
    reading: DataProfile
    layout: Layout | None = None
    panel: Ref | None = None
    error: InputError | None = None


def inspect_command(
    data: DataSpec, out: Path | None, as_json: bool, task: str = "forecast", panel: Path | None = None
) -> None:
    """`out` is a file for the rows as read, and `panel` one for the rows after merging and resampling."""
    _check_outputs(out, panel, task)
    with tempfile.TemporaryDirectory(prefix="nightcast-") as scratch:
        found = examine(data, Path(scratch), task, [path for path in (out, panel) if path])
        if not as_json:
            _show(found.reading)
        if out:
            try:
                rows = read_rows(found.table) if task == "classify" else timed_rows(found.table, data)
            except InputError as error:
                raise found.error or error from None
            _write(rows.drop(columns=list(BOOKKEEPING), errors="ignore"), out)
        if panel and found.panel:
            _write(_with_user_names(pd.read_parquet(found.panel / "panel.parquet"), data), panel)
    if found.error:
        raise found.error
    if as_json:
        layout = found.layout and found.layout.model_dump(mode="json")
        freq = found.layout and found.layout.calendar.freq
        show_json(found.reading.model_dump(mode="json") | {"freq": freq, "layout": layout})
    else:
        say("\nNo problems found.")
        if out:
            say(f"The rows are in {out}.")
        if panel:
            say(f"The panel is in {panel}.")


def examine(
    data: DataSpec, scratch: Path, task: str = "forecast", outputs: Sequence[Path] = ()
) -> Inspection:
    """Run the reading steps, with no server and no cache. `outputs` are files that will be written."""
    sources = gather_sources(data, scratch / "downloads")
    for out in outputs:
        if out.exists() and any(out.samefile(source.path) for source in sources.files):
            raise InputError(f"{out} is one of the data files. Choose another name.")
    table = ingest(scratch / "table", sources, data)
    found = Inspection(table, describe_table(table))
    try:
        if task == "classify":
            if problems := value_problems(read_rows(table), data):
                raise InputError("\n".join(problems))
        else:
            indexed = build_index(scratch / "indexed", table, data)
            found.reading = describe_table(indexed)
            panel = validate(scratch / "panel", indexed, data)
            found.reading = DataProfile.read(panel / "reading.json")
            found.layout = Layout.read(panel / "layout.json")
            found.panel = panel
    except InputError as error:
        found.error = error
    return found


def _show(reading: DataProfile) -> None:
    say(f"{reading.rows:,} rows, {len(reading.columns):,} columns\n")
    rows = [
        [column.name, column.type, reading.head[0][position][:30], f"{column.missing:,}"]
        + ["" if (value := getattr(column, key)) is None else number(value) for key in STATISTICS]
        for position, column in enumerate(reading.columns[:MOST_COLUMNS])
    ]
    show_table(["column", "type", "first", "missing", *STATISTICS], rows, left=3)
    if len(reading.columns) > MOST_COLUMNS:
        say(f"  and {len(reading.columns) - MOST_COLUMNS:,} more columns, which --json lists")
    say()
    show_notes(note.model_dump() for note in reading.notes)


def _check_outputs(out: Path | None, panel: Path | None, task: str) -> None:
    for option, path in (("--out", out), ("--panel", panel)):
        if path and path.suffix.lower() != ".parquet":
            raise InputError(f"{option} {path}: the rows are written as parquet. End the name with .parquet.")
    if out and panel and out.resolve() == panel.resolve():
        raise InputError(f"--out and --panel both name {out}. Give each a file of its own.")
    if panel and task == "classify":
        raise InputError("A classification study has no times, and so no panel. Use --out for its rows.")


def _with_user_names(panel: pd.DataFrame, data: DataSpec) -> pd.DataFrame:
    """`series`, `time`, then the study's columns as the study names them."""
    columns = {"series": panel["series"], "time": panel["time"]}
    for name, role in data.roles.items():
        label = f"{name} (as written)" if name in ("series", "time") else name
        columns[label] = panel[panel_column(role, name)]
    rows = pd.DataFrame(columns)
    return rows.astype(dict.fromkeys(rows.select_dtypes("category"), "str"))


def _write(rows: pd.DataFrame, out: Path) -> None:
    with atomic_write(out) as draft:
        rows.to_parquet(draft, index=False)
