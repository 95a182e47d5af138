"""Tell ordinary revisions of a column from a change in what it measures. Frames are [steps, series]."""

import numpy as np
import pandas as pd

# Shares have been split 50 for 1; cents, and kilo- or mega- anything, are further off.
LARGEST_SPLIT = 55.0
# A rescaled history is rounded again, and its last rows may postdate the dividend.
ROUNDING, AGREEING = 0.02, 0.8
LEAST_VALUES = 8
SUSPECT_JUMP, CERTAIN_JUMP = 2.5, 20.0


def rescaled(old: pd.DataFrame, new: pd.DataFrame) -> pd.Series:
    """The factor of each series whose history has been multiplied by one number."""
    ratios = (new / old).where(old != 0)
    factor = ratios.median()
    agrees = ((ratios / factor - 1).abs() < ROUNDING).sum() >= AGREEING * ratios.count()
    return factor[agrees & (ratios.count() >= 3) & (factor > 0) & ((factor - 1).abs() > 1e-5)]


def is_split(factors: pd.Series) -> pd.Series:
    return factors.between(1 / LARGEST_SPLIT, LARGEST_SPLIT)


def rewritten(old: pd.DataFrame, new: pd.DataFrame) -> list[str]:
    """The series in which most values have moved by more than a correction would."""
    moves = (new - old).abs()
    large = moves.gt(np.maximum(0.1 * old.abs().mean(), 0.5 * old.std()))
    return list(moves.columns[(large.sum() > moves.count() / 2) & (moves.count() >= LEAST_VALUES)])


def jumps(before: pd.DataFrame, fresh: pd.DataFrame, latest: int) -> pd.Series:
    """Of each series whose `latest` fresh values are all of another magnitude, their ratio to the usual one.

    They must lie well outside the range of the values before, the more so the more those vary, and either
    have got there in a larger step than any before, or be too far out for that to matter. Zeros have no unit.
    """
    old, new = before.abs().where(before != 0), fresh.abs().where(fresh != 0)
    new = new.where(new.notna()[::-1].cumsum()[::-1] <= latest)
    low, usual, high = old.min(), old.median(), old.max()
    steps = pd.concat([before, fresh]).ffill().diff().abs()
    abrupt = steps.loc[fresh.index].max() > steps.loc[before.index].max()
    jumped = pd.Series(False, before.columns)
    for beyond, spread in ((new.min() / high, high / usual), (low / new.max(), usual / low)):
        jumped |= (beyond > CERTAIN_JUMP) | (abrupt & (beyond > SUSPECT_JUMP * spread))
    return (new.median() / usual)[jumped & (old.count() >= LEAST_VALUES)]
