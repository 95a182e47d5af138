"""Tables that people open in a spreadsheet."""

import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TextIO

import pandas as pd

from nightcast.schemas.errors import InputError
from nightcast.store.files import atomic_write
from nightcast.store.overwrites import is_read_as
from nightcast.store.workbooks import write_workbook

# Only details/ has these. A total's origin is that of its series.
_DETAILS = ["lead", "step"]


def as_exported(table: pd.DataFrame) -> pd.DataFrame:
    table = table.drop(columns=[*_DETAILS, *(["origin"] if "level" in table else [])], errors="ignore")
    # Last, so that the numbers follow the times in every table.
    return table[[*table.columns.drop("period"), "period"]] if "period" in table else table


def export(path: Path, table: pd.DataFrame) -> None:
    """Write a table in the format that the name's ending asks for."""
    write = _writer_for(path)
    with atomic_write(path, durable=True) as draft:
        write(table, draft)


def published_table(folder: Path, name: str) -> pd.DataFrame:
    """The columns of a published NAME.csv, with their types."""
    return as_exported(pd.read_parquet(folder / "details" / f"{name}.parquet"))


def check_export_path(path: Path, inputs: Iterable[str]) -> None:
    """Refuse a path that `export` cannot write, or that is one of `inputs`: files or patterns."""
    # A `Path` has already turned "://" into ":/". The rest is not shown, since it may hold a password.
    if url := re.match(r"([a-z][a-z0-9+.-]+):/", str(path), re.IGNORECASE):
        raise InputError(f"--out takes a file, not a {url[1]}:// URL. Name one that ends in {ENDINGS}.")
    if path.is_dir():
        raise InputError(f"--out {path} is a folder. Name a file, such as {path / 'forecast.csv'}.")
    _writer_for(path)
    if any(is_read_as(str(path), name) for name in inputs if name):
        raise InputError(f"--out {path} is among the study's own files. Choose another name.")


def _writer_for(path: Path) -> Callable[[pd.DataFrame, Path], None]:
    if path.suffix.lower() not in WRITERS:
        raise InputError(f"The name {path} does not say which format to write. End it in {ENDINGS}.")
    return WRITERS[path.suffix.lower()]


def _as_parquet(table: pd.DataFrame, target: Path) -> None:
    table.to_parquet(target, index=False)


def as_csv(table: pd.DataFrame, target: Path | TextIO) -> None:
    text = table.select_dtypes(["str", "category"])
    table.assign(**{name: _as_text(table[name]) for name in text}).to_csv(target, index=False)


def _as_text(cells: pd.Series) -> pd.Series:
    """An apostrophe before whatever a spreadsheet would take for a formula."""
    cells = cells.astype(str)
    formula = cells.str.match(r"\s*[=+\-@]|[\t\r]") & ~cells.str.fullmatch(r"[+-]?\d+(\.\d+)?")
    return cells.mask(formula, "'" + cells)


WRITERS: dict[str, Callable[[pd.DataFrame, Path], None]] = {
    ".csv": as_csv,
    ".parquet": _as_parquet,
    ".xlsx": write_workbook,
}
ENDINGS = ".csv, .parquet or .xlsx"
