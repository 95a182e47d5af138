"""List the training windows: a row each, beside the scaled values from which batches are gathered."""

from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from nightcast.models.effort import BUDGETS
from nightcast.models.grid import Grid
from nightcast.models.sequences import sequence_rows
from nightcast.schemas.errors import InputError
from nightcast.schemas.plan import Problem
from nightcast.store.refs import Ref
from nightcast.store.tables import read_steps, write_table
from nightcast.tasks.scale import SCALED
from nightcast.tasks.step import step

WINDOWS = "windows.parquet"
HOLDOUT_SHARE = 0.15
LEAST_HOLDOUT = 8


@step
def window(out: Path, scaled: Ref, problem: Problem, depth: int, recipe: Literal["auto", "plain"]) -> None:
    """Write series, origin, offset and split of each window with `depth` unbroken steps and a target ahead.

    A plain network trains on all of them. For other models they are sampled, and the latest are a holdout.
    """
    frame = read_steps(scaled / SCALED)
    grid, horizon = Grid.of(frame, problem.max_gap), problem.horizon
    offsets = np.arange(len(frame))
    if recipe == "auto" and len(frame) > (most := 3 * BUDGETS[problem.effort].windows):
        offsets = np.sort(np.random.default_rng(0).choice(len(frame), most, replace=False))

    ends = grid.starts[grid.series_of(offsets) + 1] - 1
    seen = np.cumsum(~np.isnan(grid.observed).all(axis=1), dtype=np.int32)
    usable = seen[np.minimum(offsets + horizon, ends)] > seen[offsets]
    deep = grid.depth(offsets) >= depth
    usable &= deep.all(axis=1) & (offsets + horizon <= ends) if recipe == "plain" else deep.any(axis=1)
    offsets = offsets[usable]
    if not len(offsets):
        raise InputError(
            f"Too few rows: no training series has {depth:,} steps in a row, followed by a value to learn, "
            f"without a gap of more than {problem.max_gap}. Lower lookback, or raise data.max_gap."
        )

    splits = np.zeros(len(offsets), np.int8)
    if recipe == "auto":
        steps = frame["step"].to_numpy()[offsets]
        first_late = np.quantile(steps, 1 - HOLDOUT_SHARE, method="higher")
        # Windows whose targets reach into the holdout's would flatter it; they are learned only afterwards.
        late, early = steps >= first_late, steps <= first_late - horizon
        if late.sum() >= LEAST_HOLDOUT and early.sum() >= late.sum():
            splits = np.where(late, 2, np.where(early, 0, 1))
    table = {
        "series": frame["series"].array[offsets],
        "origin": frame["time"].array[offsets],
        "offset": offsets,
        "split": pd.Categorical.from_codes(splits, ["train", "between", "holdout"]),
    }
    write_table(out / WINDOWS, pd.DataFrame(table, copy=False))


def as_arrays(scaled: Ref, windows: Ref, lookback: int, problem: Problem) -> tuple[np.ndarray, np.ndarray]:
    """A plain network's windows in full: X[samples, steps, features] and y[samples, horizon × targets]."""
    grid = Grid.of(read_steps(scaled / SCALED), problem.max_gap)
    origins = pd.read_parquet(windows / WINDOWS)["offset"].to_numpy()[:, None]
    inputs = sequence_rows(grid, problem.horizon)[origins + np.arange(1 - lookback, 1)]
    return inputs, grid.observed[origins + np.arange(1, problem.horizon + 1)].reshape(len(origins), -1)
