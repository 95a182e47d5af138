"""Whether one model's lower error is more than noise."""

import numpy as np
import pandas as pd
from scipy.special import stdtr

from nightcast.evaluation.origins import Origins

SIGNIFICANT = 0.05
ENOUGH = 8
SERIES_CORRELATION, MOST_INDEPENDENT_LEADS = 0.03, 4


def p_value(origins: Origins, losses: np.ndarray, rival: np.ndarray) -> float | None:
    """One-sided Diebold–Mariano test that `losses` are lower; None where there is too little to go on.

    Errors of one horizon, and of series that move together, are not independent, so each stretch of
    `horizon` steps counts once. With few stretches and many series, each series counts once instead.
    """
    gains = rival - losses
    sums = pd.DataFrame({"gain": np.nansum(gains, axis=1), "count": np.isfinite(gains).sum(axis=1)})
    scored = sums["count"].to_numpy() > 0
    stretches, series = stretch_of(origins), origins.codes("series")
    over_time = len(np.unique(stretches[scored])) >= ENOUGH or len(np.unique(series[scored])) < ENOUGH
    totals = sums[scored].groupby((stretches if over_time else series)[scored]).sum()
    count = len(totals)
    if count < 3:
        return None
    mean = totals["gain"].sum() / totals["count"].sum()
    departures = ((totals["gain"] - mean * totals["count"]) / totals["count"].mean()).to_numpy()
    plain = departures @ departures
    # Newey–West, but never below the plain variance: a short sample can show a spurious negative correlation.
    lags = int(count ** (1 / 3)) if over_time else 0
    linked = sum(
        2 * (1 - lag / (lags + 1)) * departures[lag:] @ departures[:-lag] for lag in range(1, lags + 1)
    )
    variance = (plain + max(linked, 0)) / (count * (count - 1))
    if variance == 0:
        return 0.0 if mean > 0 else 1.0
    return float(stdtr(count - 1, -mean / variance**0.5))


def stretch_of(origins: Origins) -> np.ndarray:
    """[windows] which block of `horizon` steps each origin falls in."""
    steps = origins["step"][:, 0]
    return (steps - steps.min()) // origins.horizon


def independent_errors(origins: Origins) -> float:
    """About how many independent errors these windows are worth.

    The leads of a horizon err together, overlapping horizons repeat each other, and series move together.
    """
    scored = np.isfinite(origins.actual)
    steps = np.unique(origins["step"][scored.any(axis=1), 0])
    stretches = 1 + np.minimum(np.diff(steps) / origins.horizon, 1).sum()
    lines = scored.any(axis=1).sum() / max(len(steps), 1)
    return count_independent(stretches, lines, scored.sum(axis=1).max())


def count_independent(horizons: float, series: float, leads: float) -> float:
    independent_series = series / (1 + SERIES_CORRELATION * (series - 1))
    return float(horizons * independent_series * min(leads**0.5, MOST_INDEPENDENT_LEADS))
