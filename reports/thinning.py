"""Fewer rows to draw, with the same picture."""

import math

import numpy as np
import pandas as pd

BUCKETS = 500  # about two pixels each
MOST_POINTS = 2000  # that are drawn as they are


def thinned(rows: pd.DataFrame, column: str) -> pd.DataFrame:
    """The first and last rows, and the lowest and highest of each stretch, so that no spike is lost."""
    if len(rows) <= MOST_POINTS:
        return rows
    width = math.ceil(len(rows) / BUCKETS)
    values = rows[column].to_numpy(float)
    kept = [np.array([0, len(rows) - 1])]
    for start in range(0, len(rows), width):
        stretch = values[start : start + width]
        # A stretch with no values keeps a blank row, which breaks the line.
        seen = np.flatnonzero(~np.isnan(stretch))
        ends = seen[[stretch[seen].argmin(), stretch[seen].argmax()]] if len(seen) else np.array([0])
        kept.append(start + ends)
    return rows.iloc[np.unique(np.concatenate(kept))]


def end_to_end(forecasts: pd.DataFrame) -> pd.DataFrame:
    """Whole horizons that do not overlap, counted back from the last.

    Keeping the freshest forecast of each time would show only the shortest leads, and flatter the model.
    The rows are one model's, of one series and target, by origin and then lead.
    """
    if forecasts.empty:
        return forecasts
    horizon = int(forecasts["lead"].max())
    times = pd.Index(forecasts["time"])
    firsts = times[::horizon]
    every = max(int(firsts.searchsorted(times[horizon - 1], side="right")), 1)
    windows = np.arange(len(forecasts)) // horizon
    return forecasts[(windows[-1] - windows) % every == 0]
