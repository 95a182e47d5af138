"""Measure whether the data, or the champion's error, has left its usual range."""

import math
from collections.abc import Iterator

import numpy as np
import pandas as pd

from nightcast.nightly.promotion import is_enough
from nightcast.nightly.rows import lines, numeric
from nightcast.schemas.panel import name_of
from nightcast.schemas.plan import Problem
from nightcast.schemas.registry import Drift, Signal

# A change must last this many seasons to show in full.
RECENT_SEASONS = 3
LEAST_SEASONS, MOST_SEASONS, MOST_SERIES, MOST_STEPS = 20, 400, 200, 50_000
# As a multiple of the largest such change in the column's own history.
CHANGE_LIMIT = 1.25
# A drift ends only once every signal is this far below its limit, so that one near it is not raised again and again.
STILL_DRIFTING = 0.8
# A few bad days are no drift: the error is that of so many nights, and most of their steps must be bad.
NIGHTS, MEAN_OVER_MEDIAN = 10, 1.2


def measure_drift(
    scored: pd.DataFrame,
    expected: pd.Series,
    panel: pd.DataFrame,
    origin: int,
    problem: Problem,
    limit: float,
    was_drifting: bool = False,
) -> Drift:
    """`scored` is the ledger with its actuals, and `expected` the backtest's MASE by lead."""
    signals = [*_error(scored, expected, limit), *_changes(panel, origin, problem)]
    if not signals:
        return Drift()
    share = STILL_DRIFTING if was_drifting else 1
    over = [f"{s.name} is {s.value:.2f} (limit {s.limit:g})" for s in signals if s.value > share * s.limit]
    text = f"Drift: {'; '.join(over)}." if over else "No drift: every signal is within its limit."
    return Drift(detected=bool(over), text=text, signals=signals)


def _error(scored: pd.DataFrame, expected: pd.Series, limit: float) -> Iterator[Signal]:
    """Over the latest nights, and against the same leads: near ones come in first."""
    rows = scored[~scored["shadow"]].assign(expected=lambda rows: rows["lead"].map(expected))
    rows = rows.dropna(subset=["actual", "unit", "expected"])
    recent = rows[rows["night"].isin(nights := np.unique(rows["night"])[-NIGHTS:])]
    if is_enough(recent) and (usual := recent["expected"].mean()) > 0:
        errors = (recent["forecast"] - recent["actual"]).abs() / recent["unit"]
        error = min(errors.mean(), MEAN_OVER_MEDIAN * errors.groupby(recent["time"]).mean().median())
        limit = round(limit * math.sqrt(NIGHTS / len(nights)), 2)  # fewer nights are noisier
        yield Signal(name="recent error over the backtest's", value=error / usual, limit=limit)


def _changes(panel: pd.DataFrame, origin: int, problem: Problem) -> Iterator[Signal]:
    """How far each column's latest seasons are from those a long season before, in level and in shape."""
    season = problem.season
    lag = max(problem.long_season // season, RECENT_SEASONS)
    count = min((origin - int(panel["step"].min()) + 1) // season, MOST_SEASONS, MOST_STEPS // season)
    if count < LEAST_SEASONS + 2 * (lag + RECENT_SEASONS):
        return
    current = panel.loc[panel["step"] == origin, "series"]
    panel = panel[panel["series"].isin(current.iloc[:: math.ceil(len(current) / MOST_SERIES)])]
    for label in numeric(panel):
        values = lines(panel, label, origin + 1 - count * season, origin)
        changes = (values.diff(lag * season) / values.std().replace(0, np.nan)).to_numpy()
        # [seasons, steps of a season × series], each the mean of the latest few
        lasting = pd.DataFrame(changes.reshape(count, -1)).rolling(RECENT_SEASONS).mean()
        level = lasting.T.groupby(np.tile(np.arange(values.shape[1]), season)).transform("mean").T
        for aspect, part in (("level", level), ("shape", lasting - level)):
            sizes = part.abs().mean(axis=1)
            usual = sizes.iloc[: -lag - RECENT_SEASONS]
            if usual.count() >= LEAST_SEASONS and usual.max() > 1e-6 and pd.notna(sizes.iloc[-1]):
                name = f"change in the {aspect} of {name_of(label)} over the largest before"
                yield Signal(name=name, value=sizes.iloc[-1] / usual.max(), limit=CHANGE_LIMIT)
