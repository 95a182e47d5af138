"""Which windows of a history a model trains on."""

import numpy as np
import pandas as pd

from nightcast.models.contract import Sampling
from nightcast.models.effort import BUDGETS
from nightcast.models.grid import Grid
from nightcast.schemas.errors import InputError
from nightcast.schemas.plan import Problem

HOLDOUT_SHARE = 0.15
FEWEST_HELD_OUT = 8
RECENT_SHARE, MOST_REPEATS = 0.3, 30
SPLITS = ["train", "between", "holdout"]


def list_windows(
    frame: pd.DataFrame,
    problem: Problem,
    unbroken_steps: int,
    sampling: Sampling,
    changed_at: int | None = None,
) -> pd.DataFrame:
    """The series, origin, offset and split of each window that has enough steps and a target ahead."""
    grid, horizon, takes_all = Grid.of(frame, problem.max_gap), problem.horizon, sampling == "plain"
    offsets = np.arange(len(frame))
    if not takes_all and len(frame) > (most := 3 * BUDGETS[problem.effort].windows):
        offsets = np.sort(np.random.default_rng(0).choice(len(frame), most, replace=False))
    if not takes_all and changed_at is not None:
        offsets = _with_recent_repeated(offsets, frame["step"].to_numpy() >= changed_at)

    ends = grid.starts[grid.series_of(offsets) + 1] - 1
    observed_so_far = np.cumsum(~np.isnan(grid.observed).all(axis=1), dtype=np.int32)
    usable = observed_so_far[np.minimum(offsets + horizon, ends)] > observed_so_far[offsets]
    deep = grid.depth(offsets) >= unbroken_steps
    usable &= deep.all(axis=1) & (offsets + horizon <= ends) if takes_all else deep.any(axis=1)
    offsets = offsets[usable]
    if not len(offsets):
        raise InputError(
            f"Too few rows: no training series has {unbroken_steps:,} steps in a row, followed by a value to "
            f"learn, without a gap of more than {problem.max_gap}. Lower lookback, or raise data.max_gap."
        )
    splits = (
        np.zeros(len(offsets), np.int8)
        if takes_all
        else _hold_out(frame["step"].to_numpy()[offsets], horizon)
    )
    table = {
        "series": frame["series"].array[offsets],
        "origin": frame["time"].array[offsets],
        "offset": offsets,
        "split": pd.Categorical.from_codes(splits, SPLITS),
    }
    return pd.DataFrame(table, copy=False)


def _with_recent_repeated(offsets: np.ndarray, is_recent: np.ndarray) -> np.ndarray:
    """After a lasting change, the windows since then get a fair share of the fit while they are still few."""
    recent = offsets[is_recent[offsets]]
    repeats = min(int(RECENT_SHARE * len(offsets) / max(len(recent), 1)), MOST_REPEATS)
    return np.sort(np.concatenate([offsets, np.tile(recent, repeats)]))


def _hold_out(steps: np.ndarray, horizon: int) -> np.ndarray:
    """Each window's position in SPLITS. Those whose leads reach into the holdout's would flatter it."""
    first_late = np.quantile(steps, 1 - HOLDOUT_SHARE, method="higher")
    late, early = steps >= first_late, steps <= first_late - horizon
    if late.sum() < FEWEST_HELD_OUT or early.sum() < late.sum():
        return np.zeros(len(steps), np.int8)
    return np.where(late, 2, np.where(early, 0, 1))
