"""Which origins a period is forecast from."""

import numpy as np
import pandas as pd

from nightcast.evaluation.origins import Origins
from nightcast.models.effort import BUDGETS
from nightcast.models.grid import series_starts
from nightcast.schemas.errors import InputError
from nightcast.schemas.panel import columns
from nightcast.schemas.plan import Period, PeriodName, Problem

MOST_VALIDATION_WINDOWS = 12_000
MOST_TRAIN_VALUES = 40_000


def origins_in(
    frame: pd.DataFrame, period: Period, purpose: PeriodName, problem: Problem, lookback: int, stride: int
) -> Origins | None:
    """Origins whose whole horizons lie in the period and in their series. The training period may have none.

    The test takes every `stride`th. Validation samples from all. The fit to the training rows is shown on
    the latest that have a whole lookback.
    """
    labels, horizon = columns(frame.columns, "target"), problem.horizon
    starts, steps = series_starts(frame), frame["step"].to_numpy()
    offsets = np.flatnonzero((steps >= period.first - 1) & ((steps - period.first + 1) % stride == 0))
    series = np.searchsorted(starts, offsets, side="right") - 1
    whole = offsets + horizon < starts[series + 1]
    if purpose == "train":
        deep = whole & (offsets - starts[series] >= lookback - 1)
        offsets = offsets[deep if deep.any() else whole]
        most = max(MOST_TRAIN_VALUES // (horizon * len(labels)), 1)
        offsets = np.sort(offsets[np.argsort(-steps[offsets], kind="stable")[:most]])
    else:
        offsets = offsets[whole]
    if purpose == "validation":
        most = min(BUDGETS[problem.effort].validation_values // horizon, MOST_VALIDATION_WINDOWS)
        offsets = _spread_evenly(offsets, max(most // len(labels), 1))

    origins = Origins.at(frame, offsets, problem, lookback) if len(offsets) else None
    if origins is None or np.isnan(origins.actual + origins["last"]).all():
        if purpose == "train":
            return None
        raise InputError(
            f"No series has an observed value before the {purpose} period and {horizon:,} steps within it. "
            f"Lengthen split.{purpose}, or shorten the horizon."
        )
    # Selection compares targets in units of their spread before the period.
    sizes = frame.loc[steps < period.first, labels].std().to_numpy() if len(labels) > 1 else np.ones(1)
    origins.windows["size"] = np.where(sizes > 0, sizes, 1.0)[origins.codes("target")]
    return origins


def _spread_evenly(offsets: np.ndarray, most: int) -> np.ndarray:
    """One at random from each of `most` equal stretches: no part is missed, and no phase favoured."""
    if len(offsets) <= most:
        return offsets
    edges = np.arange(most + 1) * len(offsets) // most
    return offsets[np.random.default_rng(0).integers(edges[:-1], edges[1:])]
