"""Tables that people open in a spreadsheet."""

from fnmatch import fnmatchcase
from pathlib import Path
from typing import TextIO

import pandas as pd

from nightcast.schemas.errors import InputError
from nightcast.store.files import atomic_write

FORECAST_COLUMNS = ["series", "target", "origin", "time", "forecast", "lo_80", "hi_80", "lo_95", "hi_95"]


def export(path: Path, table: pd.DataFrame) -> None:
    """Write parquet if the name asks for it, else CSV."""
    with atomic_write(path) as draft:
        if path.suffix.lower() == ".parquet":
            table.to_parquet(draft, index=False)
        else:
            as_csv(table, draft)


def refuse_to_overwrite(path: Path, inputs: list[str]) -> None:
    own = [Path(name).resolve() for name in inputs]
    if path.is_dir() or any(
        path.resolve() == name or fnmatchcase(str(path.resolve()), str(name)) for name in own
    ):
        raise InputError(f"--out {path} is a folder, or is among the study's own files. Name a new file.")


def as_csv(table: pd.DataFrame, target: Path | TextIO) -> None:
    text = table.select_dtypes(["str", "category"])
    table.assign(**{name: _as_text(table[name]) for name in text}).to_csv(target, index=False)


def _as_text(cells: pd.Series) -> pd.Series:
    """An apostrophe before whatever a spreadsheet would take for a formula."""
    cells = cells.astype(str)
    formula = cells.str.match(r"\s*[=+\-@]|[\t\r]") & ~cells.str.fullmatch(r"[+-]?\d+(\.\d+)?")
    return cells.mask(formula, "'" + cells)
