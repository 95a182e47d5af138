"""`nightcast inspect`: say how a file is read, and what is wrong with it."""

from pathlib import Path

import pandas as pd

from nightcast.cli.output import say, show_json, show_notes, show_table
from nightcast.flows.inspect import inspect
from nightcast.reading.log import BOOKKEEPING
from nightcast.reports.numbers import number
from nightcast.runtime.blocks import read_secret_block
from nightcast.runtime.inline import InlineRunner
from nightcast.schemas.data import DataSpec
from nightcast.schemas.errors import InputError
from nightcast.schemas.panel import column as panel_column
from nightcast.schemas.panel import columns as panel_columns
from nightcast.schemas.reading import DataProfile
from nightcast.store.files import atomic_write
from nightcast.store.sources import gather_sources
from nightcast.tasks.index import timed_rows
from nightcast.tasks.ingest import read_rows

MOST_COLUMNS = 40
STATISTICS = ("min", "median", "mean", "max")


def inspect_command(
    data: DataSpec, out: Path | None, as_json: bool, task: str = "forecast", panel: Path | None = None
) -> None:
    """`out` is a file for the rows as read, and `panel` one for the rows after merging and resampling."""
    _check_outputs(out, panel, task)
    with InlineRunner.temporary() as steps:
        sources = gather_sources(data, steps.folder / "downloads", read_block=read_secret_block)
        for path in (out, panel):
            if path and path.exists() and any(path.samefile(source.path) for source in sources.files):
                raise InputError(f"{path} is one of the data files. Choose another name.")
        found = inspect(steps, sources, data, task)
        layout = found.panel.layout if found.panel else None
        if not as_json:
            _show(found.profile)
        if out:
            try:
                rows = read_rows(found.table) if task == "classify" else timed_rows(found.table, data)
            except InputError as error:
                raise found.error or error from None
            _write(rows.drop(columns=list(BOOKKEEPING), errors="ignore"), out)
        if panel and found.panel:
            _write(_with_user_names(found.panel.read(), data), panel)
    if found.error:
        raise found.error
    if as_json:
        freq = layout and layout.calendar.freq
        show_json(
            found.profile.model_dump(mode="json")
            | {"freq": freq, "layout": layout and layout.model_dump(mode="json")}
        )
    else:
        say("\nNo problems found.")
        if out:
            say(f"The rows are in {out}.")
        if panel:
            say(f"The panel is in {panel}.")


def _show(reading: DataProfile) -> None:
    say(f"{reading.rows:,} rows, {len(reading.columns):,} columns\n")
    rows = []
    for column, first in zip(reading.columns[:MOST_COLUMNS], reading.head[0], strict=False):
        values = [getattr(column, statistic) for statistic in STATISTICS]
        statistics = ["" if value is None else number(value) for value in values]
        rows.append([column.name, column.type, first[:30], f"{column.missing:,}", *statistics])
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
    # The steps that have no row are the pipeline's own padding.
    has_value = panel[panel_columns(panel.columns, "target", "past", "known")].notna().any(axis=1)
    rows = pd.DataFrame(columns)[has_value]
    return rows.astype(dict.fromkeys(rows.select_dtypes("category"), "str"))


def _write(rows: pd.DataFrame, out: Path) -> None:
    with atomic_write(out) as draft:
        rows.to_parquet(draft, index=False)
