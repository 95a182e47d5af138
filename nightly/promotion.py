"""Decide whether a new version may go live: at once if it agrees with the champion, and else by a trial."""

import numpy as np
import pandas as pd

from nightcast.evaluation.origins import Origins, lead_blocks
from nightcast.evaluation.scores import losses, mean_loss
from nightcast.nightly.ledger import KEY
from nightcast.schemas.review import TrialResult
from nightcast.schemas.study import Metric

# With a short horizon, three origins would be a toss of a coin.
LEAST_ORIGINS, LEAST_STEPS = 3, 10
# A few leads' errors are noisy, so a challenger loses there only by more than this.
LOSES_BY = 1.1
# As shares of the width of the champion's 80% interval: how far, on average, the same models may move when they
# learn new rows, and how far another choice may lie at the leads that its trial has not yet reached.
SAME_MODELS, UNSEEN_LEADS = 0.35, 0.03


def agrees(champion: pd.DataFrame, refitted: pd.DataFrame) -> bool:
    """Whether two forecasts from the same rows are close, at the near, the middle and the far leads."""
    pairs = champion.merge(refitted[[*KEY, "forecast"]], on=KEY, suffixes=("", "_shadow"))
    distances = [
        _distance(pairs[pairs["lead"].isin(block + 1)]) for block in lead_blocks(pairs["lead"].max())
    ]
    return bool(np.isfinite(refitted["forecast"]).all() and max(distances) <= SAME_MODELS)


def judge(
    scored: pd.DataFrame, challenger: str, metric: Metric, min_origins: int | None = None
) -> TrialResult:
    """It must have the lower error, and lose at no lead. `scored` is the ledger with its actuals."""
    shadow = scored.loc[scored["shadow"] & (scored["version"] == challenger), [*KEY, "forecast"]]
    if not np.isfinite(shadow["forecast"]).all():
        return TrialResult(
            outcome="reject", reason=f"{challenger} has diverged: its forecasts are not finite."
        )
    issued = scored[~scored["shadow"]].merge(shadow, on=KEY, suffixes=("", "_shadow"))
    pairs = issued[issued["actual"].notna() & (issued["step"] > issued["night"])]
    origins = pairs["night"].nunique()
    if not is_enough(pairs, min_origins):
        needed = min_origins or f"{LEAST_ORIGINS}, and {LEAST_STEPS} scored steps in all"
        progress = f"{origins} of its origins are scored, and it needs {needed}"
        return TrialResult(outcome="wait", reason=f"{challenger} forecasts in the shadow: {progress}.")

    def compare(rows: pd.DataFrame, where: str) -> tuple[float, str]:
        own, rival = (
            mean_loss(errors(rows, name, metric), metric) for name in ("forecast_shadow", "forecast")
        )
        text = f"its {metric.upper()} was {own:.4g} against the champion's {rival:.4g}, {where}"
        return own / rival if rival else 1 + own * 1e9, text

    ratio, overall = compare(pairs, f"over {origins} origin{'s' * (origins > 1)} that neither trained on")
    if ratio > 1:
        return TrialResult(outcome="reject", reason=f"{challenger} is rejected: {overall}.")
    unseen = issued[issued["lead"] > pairs["lead"].max()]
    is_unproven = any(_distance(rows) > UNSEEN_LEADS for _, rows in unseen.groupby("lead"))
    for block in lead_blocks(issued["lead"].max()):
        if len(rows := pairs[pairs["lead"].isin(block + 1)]):
            ratio, text = compare(rows, f"at leads {rows['lead'].min()} to {rows['lead'].max()}")
            # Leads that are still coming in may yet be won, unless they are lost by far.
            if ratio > (LOSES_BY if rows["lead"].max() > block[-1] or not is_unproven else 3.0):
                return TrialResult(outcome="reject", reason=f"{challenger} is rejected: {text}.")
    if is_unproven:
        progress = f"it leads up to lead {pairs['lead'].max()}, and the later ones are not yet scored"
        return TrialResult(outcome="wait", reason=f"{challenger} forecasts in the shadow: {progress}.")
    return TrialResult(outcome="promote", reason=f"{challenger} is promoted: {overall}.")


def _distance(pairs: pd.DataFrame) -> float:
    """The mean gap between two forecasts, in widths of the champion's interval. No one row counts for more than 3."""
    width = (pairs["hi_80"] - pairs["lo_80"]).fillna(0.2 * pairs["forecast"].abs())
    gaps = (pairs["forecast_shadow"] - pairs["forecast"]).abs()
    return float((gaps / width).clip(upper=3).where(gaps > 0, 0.0).mean()) if len(pairs) else 0.0


def is_enough(scored: pd.DataFrame, min_origins: int | None = None) -> bool:
    if min_origins:
        return scored["night"].nunique() >= min_origins
    steps = len(scored[["night", "lead"]].drop_duplicates())
    return scored["night"].nunique() >= LEAST_ORIGINS and steps >= LEAST_STEPS


def errors(scored: pd.DataFrame, column: str, metric: Metric) -> np.ndarray:
    """[rows, 1] the same terms as selection minimises."""
    actual = scored[["actual"]].to_numpy()
    return losses(Origins(scored, scored["time"], actual, actual), scored[[column]].to_numpy(), metric)
