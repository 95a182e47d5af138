"""Tell ordinary revisions of a column from a change in what it measures. Frames are [steps, series]."""

import math

import numpy as np
import pandas as pd

# Shares have been split 50 for 1; cents, and kilo- or mega- anything, are further off.
LARGEST_SPLIT = 55.0
# A rescaled history is rounded again, and its last rows may postdate the dividend.
ROUNDING, AGREEING = 0.02, 0.8
LEAST_VALUES = 8
# Fewer values than this that all differ are a revision of the latest figures.
LEAST_OVERLAP = 20
# A jump is in doubt for this many times the steps that it takes to notice it. Then it is the series' level.
RECENT_SPANS = 4


def rescaled(old: pd.DataFrame, new: pd.DataFrame) -> pd.Series:
    """The factor of each series whose history has been multiplied by one number."""
    ratios = (new / old).where(old != 0)
    factor = ratios.median()
    agrees = ((ratios / factor - 1).abs() < ROUNDING).sum() >= AGREEING * ratios.count()
    # Revisions that scatter have a median too, which is no factor.
    agrees &= (factor - 1).abs() > 3 * (ratios - factor).abs().median()
    return factor[agrees & (ratios.count() >= _enough(old)) & (factor > 0) & ((factor - 1).abs() > 1e-5)]


def is_split(factors: pd.Series) -> pd.Series:
    return factors.between(1 / LARGEST_SPLIT, LARGEST_SPLIT)


def rewritten(old: pd.DataFrame, new: pd.DataFrame) -> list[str]:
    """The series in which most values have moved by more than a correction would."""
    moves = (new - old).abs()
    large = moves.gt(np.maximum(0.1 * old.abs().mean(), 0.5 * old.std()))
    return list(
        moves.columns[
            (large.sum() > moves.count() / 2) & (moves.count() >= _enough(old).clip(lower=LEAST_VALUES))
        ]
    )


def _enough(old: pd.DataFrame) -> pd.Series:
    return (old.where(old != 0).count() // 2).clip(3, LEAST_OVERLAP)


def jumps(values: pd.DataFrame, season: int, steps: int, least: float) -> pd.DataFrame:
    """The `step` and `factor` of each series that lately moved to a multiple of its level, and has stayed there.

    That takes so many `steps`, a factor of at least `least`, and twice any move that is usual for the series.
    `beyond` is the factor by which the new level lies outside the range of the earlier values.
    """
    recent = RECENT_SPANS * steps
    logs = np.log(values.abs().where(values != 0))
    if season > 1 and len(logs) >= recent + 3 * season:
        phase = logs.index % season
        logs -= logs.iloc[:-recent].groupby(phase[:-recent]).median().reindex(phase).to_numpy()

    def shifts(part: pd.DataFrame) -> pd.DataFrame:
        """The level of each stretch of `steps`, over that of the stretch before it."""
        level = part.rolling(steps, min_periods=math.ceil(0.75 * steps)).median()
        return level - level.shift(steps)

    latest = shifts(logs.iloc[-recent - 2 * steps :]).iloc[-recent:]
    found = {}
    for series in latest.columns[(latest.abs() > np.log(least)).any()]:
        line = logs[series].dropna()
        usual = shifts(logs[[series]].iloc[:-recent])[series].abs().dropna()
        size = latest[series].loc[latest[series].abs().idxmax()]
        if len(usual) < LEAST_VALUES or abs(size) < 2 * usual.quantile(0.98):
            continue
        before = line.loc[: latest[series].abs().idxmax() - steps].iloc[-2 * steps :].median()
        has_moved = (line - before) / size > 0.5
        # At most one value in ten may have come back.
        stayed = has_moved[::-1].expanding().mean()[::-1]
        starts = line.index[
            has_moved & (stayed >= 0.9) & has_moved.iloc[-1] & (line.index >= latest.index[0] - steps)
        ]
        if len(starts) and len(after := line.loc[starts[0] :]) >= steps:
            earlier = line.loc[: starts[0] - 1]
            beyond = max(after.median() - earlier.max(), earlier.min() - after.median())
            found[series] = starts[0], np.exp(after.median() - before), np.exp(beyond)
    return pd.DataFrame.from_dict(found, "index", columns=["step", "factor", "beyond"])
