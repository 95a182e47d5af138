"""List the training windows: a row each, beside the scaled values from which batches are gathered."""

from pathlib import Path

import numpy as np
import pandas as pd

from nightcast.models.contract import Sampling
from nightcast.models.grid import Grid
from nightcast.models.sequences import sequence_rows
from nightcast.models.training_windows import list_windows
from nightcast.schemas.plan import Problem
from nightcast.store.tables import write_table
from nightcast.tasks.outputs import ScaledHistory, WindowList
from nightcast.tasks.step import step


@step(WindowList)
def window(
    out: Path,
    scaled: ScaledHistory,
    problem: Problem,
    unbroken_steps: int,
    sampling: Sampling,
    changed_at: int | None = None,
) -> None:
    """Write the series, origin, offset and split of each training window."""
    write_table(
        out / WindowList.FILE, list_windows(scaled.read(), problem, unbroken_steps, sampling, changed_at)
    )


def as_arrays(
    scaled: ScaledHistory, windows: WindowList, lookback: int, problem: Problem
) -> tuple[np.ndarray, np.ndarray]:
    """A plain network's windows in full: X[samples, steps, features] and y[samples, horizon × targets]."""
    grid = Grid.of(scaled.read(), problem.max_gap)
    origins = pd.read_parquet(windows / WindowList.FILE)["offset"].to_numpy()[:, None]
    inputs = sequence_rows(grid, problem.horizon)[origins + np.arange(1 - lookback, 1)]
    return inputs, grid.observed[origins + np.arange(1, problem.horizon + 1)].reshape(len(origins), -1)
