"""Fewer rows to draw, with the same picture."""

import math

import numpy as np
import pandas as pd

from nightcast.reports.published import SUBJECT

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
    The rows are one model's, in any order.
    """
    if forecasts.empty:
        return forecasts
    forecasts = forecasts.sort_values([*SUBJECT, "origin", "lead"])
    is_new_subject = _changes(forecasts, SUBJECT)
    firsts = np.flatnonzero(is_new_subject | _changes(forecasts, ["origin"]))
    lengths, times = np.diff(firsts, append=len(forecasts)), forecasts["time"].astype("int64").to_numpy()
    windows = zip(
        times[firsts].tolist(),
        times[firsts + lengths - 1].tolist(),
        is_new_subject[firsts].tolist(),
        strict=True,
    )
    kept, covered_from = [], math.inf
    for start, end, is_first in reversed(list(windows)):
        kept.append(end < covered_from)
        if is_first:  # the next window is another subject's last
            covered_from = math.inf
        elif kept[-1]:
            covered_from = start
    return forecasts[np.repeat(kept[::-1], lengths)]


def freshest(issued: pd.DataFrame) -> pd.DataFrame:
    """What people acted on at each time: the last forecast that was issued before it."""
    if issued.empty:
        return issued
    keys = [*SUBJECT, "time"]
    return issued.sort_values([*keys, "origin"]).drop_duplicates(keys, keep="last")


def _changes(rows: pd.DataFrame, keys: list[str]) -> np.ndarray:
    return np.any([rows[key].ne(rows[key].shift()) for key in keys], axis=0)
