"""Judge a challenger by the forecasts that it made in the champion's shadow."""

import numpy as np
import pandas as pd

from nightcast.evaluation.origins import Origins
from nightcast.evaluation.scores import losses, mean_loss
from nightcast.nightly.ledger import KEY
from nightcast.schemas.review import TrialResult
from nightcast.schemas.study import Metric

# With a short horizon, three origins would be a toss of a coin.
LEAST_ORIGINS, LEAST_STEPS = 3, 10


def judge(
    scored: pd.DataFrame, challenger: str, cutoff: int, metric: Metric, min_origins: int | None = None
) -> TrialResult:
    """`scored` is the ledger with its actuals, and `cutoff` the last step that either model learned from."""
    shadow = scored.loc[scored["shadow"] & (scored["version"] == challenger), [*KEY, "forecast"]]
    live = scored[~scored["shadow"] & scored["actual"].notna() & (scored["step"] > cutoff)]
    pairs = live.merge(shadow, on=KEY, suffixes=("", "_shadow"))
    if not np.isfinite(shadow["forecast"]).all():
        return TrialResult(
            outcome="reject", reason=f"{challenger} has diverged: its forecasts are not finite."
        )
    origins = pairs["night"].nunique()
    if not is_enough(pairs, min_origins):
        needed = min_origins or f"{LEAST_ORIGINS}, and {LEAST_STEPS} scored steps in all"
        progress = f"{origins} of its origins are scored, and it needs {needed}"
        return TrialResult(outcome="wait", reason=f"{challenger} forecasts in the shadow: {progress}.")
    own, rival = (mean_loss(errors(pairs, name, metric), metric) for name in ("forecast_shadow", "forecast"))
    wins = own <= rival
    reason = (
        f"{challenger} is {'promoted' if wins else 'rejected'}: its {metric.upper()} was {own:.4g} "
        f"against the champion's {rival:.4g}, "
        f"over {origins} origin{'s' * (origins > 1)} that neither trained on."
    )
    return TrialResult(outcome="promote" if wins else "reject", reason=reason)


def is_enough(scored: pd.DataFrame, min_origins: int | None = None) -> bool:
    if min_origins:
        return scored["night"].nunique() >= min_origins
    steps = len(scored[["night", "lead"]].drop_duplicates())
    return scored["night"].nunique() >= LEAST_ORIGINS and steps >= LEAST_STEPS


def errors(scored: pd.DataFrame, column: str, metric: Metric) -> np.ndarray:
    """[rows, 1] the same terms as selection minimises."""
    actual = scored[["actual"]].to_numpy()
    return losses(Origins(scored, scored["time"], actual, actual), scored[[column]].to_numpy(), metric)
