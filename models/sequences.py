"""The rows that a textbook network reads."""

import numpy as np

from nightcast.models.grid import Grid


def sequence_rows(grid: Grid, horizon: int, use_known: bool = True) -> np.ndarray:
    """[R, features]: the targets, then the past, known and static inputs.

    Known inputs are those of `horizon` steps later, so a window's last rows carry the forecast period's.
    """
    parts = [grid.values, grid.past]
    if use_known and grid.known.shape[1]:
        ends = np.repeat(grid.starts[1:] - 1, np.diff(grid.starts))
        parts.append(grid.known[np.minimum(np.arange(len(ends)) + horizon, ends)])
    parts.append(np.repeat(grid.static, np.diff(grid.starts), axis=0))
    return np.nan_to_num(np.concatenate(parts, axis=1, dtype=np.float32), copy=False)
