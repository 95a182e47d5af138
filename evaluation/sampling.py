"""Which origins a period is forecast from."""

import numpy as np
import pandas as pd

from nightcast.evaluation.origins import Origins
from nightcast.models.grid import series_starts
from nightcast.schemas.errors import InputError
from nightcast.schemas.panel import columns
from nightcast.schemas.plan import OriginRule, PeriodName, Problem

# With at least this many whole horizons, origins are a horizon apart, and so at the time of day of a real one.
MANY_HORIZONS = 24


def origins_in(
    frame: pd.DataFrame, rule: OriginRule, purpose: PeriodName, problem: Problem, lookback: int
) -> Origins | None:
    """The training period may have none. Its fit is shown on the latest origins that have a whole lookback."""
    labels, horizon, period = columns(frame.columns, "target"), problem.horizon, rule.period
    starts, steps = series_starts(frame), frame["step"].to_numpy()
    offsets = np.flatnonzero(
        (steps >= period.first - 1) & ((steps - period.first + 1) % (rule.stride or 1) == 0)
    )
    if rule.deliveries:
        offsets = offsets[np.isin(steps[offsets], list(rule.deliveries))]
    series = np.searchsorted(starts, offsets, side="right") - 1
    fits = offsets + (1 if rule.is_rolling else horizon) < starts[series + 1]
    if purpose == "train":
        deep = fits & (offsets - starts[series] >= lookback - 1)
        offsets = offsets[deep if deep.any() else fits]
        offsets = np.sort(offsets[np.argsort(-steps[offsets], kind="stable")[: rule.most]])
    else:
        offsets = offsets[fits]
        if rule.most and len(offsets) > rule.most:
            offsets = offsets[
                _sample(steps[offsets], series[fits], rule.most, horizon, rule.has_every_series)
            ]

    origins = Origins.at(frame, offsets, problem, lookback) if len(offsets) else None
    if origins is None or np.isnan(origins.actual + origins["last"]).all():
        if purpose == "train":
            return None
        raise InputError(
            f"No series has an observed value before the {purpose} period and {horizon:,} steps within it. "
            f"Lengthen split.{purpose}, or shorten the horizon."
        )
    if rule.deliveries:
        first, last = np.array([rule.deliveries[step] for step in origins.windows["step"]]).T
        origins.windows["first_lead"], origins.windows["last_lead"] = (
            first,
            np.minimum(last, origins["last_lead"][:, 0]),
        )
    # Selection compares targets in units of their spread before the period.
    sizes = frame.loc[steps < period.first, labels].std().to_numpy() if len(labels) > 1 else np.ones(1)
    origins.windows["size"] = np.where(sizes > 0, sizes, 1.0)[origins.codes("target")]
    return origins


def _sample(
    steps: np.ndarray, series: np.ndarray, most: int, horizon: int, has_every_series: bool
) -> np.ndarray:
    """The positions of `most` origins: a few steps spread over the period, and then as many series as fit."""
    distinct, rng = np.unique(steps), np.random.default_rng(0)
    fewest = 1 if has_every_series else min(np.ptp(distinct) // horizon + 1, 4)
    wanted = max(most // len(np.unique(series)), fewest)
    if len(apart := distinct[(distinct[-1] - distinct) % horizon == 0]) >= max(wanted, MANY_HORIZONS):
        distinct = apart
    if wanted <= 4:
        chosen = distinct[np.linspace(len(distinct) - 1, 0, wanted).astype(int)]
    else:
        # One at random from each equal stretch: no part is missed, and no phase favoured.
        edges = np.unique(np.arange(wanted + 1) * len(distinct) // wanted)
        chosen = distinct[rng.integers(edges[:-1], edges[1:])]
    kept = np.flatnonzero(np.isin(steps, chosen))
    return kept if len(kept) <= most else np.sort(rng.choice(kept, most, replace=False))
