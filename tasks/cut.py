"""Cut the panel off at a moment, so that its readers can neither see nor be keyed on later rows."""

from pathlib import Path

import numpy as np
import pandas as pd

from nightcast.models.grid import series_starts
from nightcast.schemas.panel import columns
from nightcast.store.refs import Ref
from nightcast.store.tables import drop_unused_categories, read_steps, write_table
from nightcast.tasks.step import step

HISTORY = "history.parquet"


@step
def cut(out: Path, panel: Ref, first: int, last: int) -> None:
    """Write each series from its first observed row to its last, within these steps."""
    frame = read_steps(panel / "panel.parquet", first, last)
    firsts, lasts = observed_ends(frame)
    if (lasts - firsts + 1).sum() < len(frame):
        # Whether blank rows trail a series depends on what follows the cutoff.
        frame = drop_unused_categories(frame.take(row_ranges(firsts, lasts)))
    write_table(out / HISTORY, frame)


def observed_ends(frame: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """The first and the last row with an observed target, of each series that has one."""
    seen = np.flatnonzero(frame[columns(frame.columns, "target")].notna().to_numpy().any(axis=1))
    edges = np.searchsorted(seen, series_starts(frame))
    some = edges[:-1] < edges[1:]
    return seen[edges[:-1][some]], seen[edges[1:][some] - 1]


def row_ranges(firsts: np.ndarray, lasts: np.ndarray) -> np.ndarray:
    """Every row from each first to its last, in one array."""
    lengths = lasts - firsts + 1
    return np.arange(lengths.sum()) + np.repeat(firsts - (lengths.cumsum() - lengths), lengths)
