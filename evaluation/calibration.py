"""Stretch a forecast's quantiles until they hold their share of out-of-sample errors.

A model with no quantiles gets a first guess from each window's spread. Each side is stretched by itself, so
intervals lean as the errors do. With few errors to go by, the quantiles stay nearer to where they were.
"""

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.special import ndtri

from nightcast.evaluation.intermittent import with_intermittent_means
from nightcast.evaluation.origins import Origins
from nightcast.evaluation.significance import independent_errors
from nightcast.models.forecast import LEVELS, Forecast
from nightcast.schemas.plan import Widening
from nightcast.schemas.selection import IntervalFactors

# Each central interval, by its percentage, with the levels of its ends.
INTERVALS = {50: (0.25, 0.75), 80: (0.1, 0.9), 95: (0.025, 0.975)}
# How many independent errors a model's own quantiles count as, and a first guess from the spread.
TRUST_IN_OWN, TRUST_IN_GUESS = 8.0, 1.0
# A lean or a tail needs this many times more errors than a width: one period's bias seldom lasts.
LEAN_NEEDS, TAIL_NEEDS = 15.0, 10.0
TRUST_IN_AVERAGE = 16.0
MEAN_TO_DEVIATION = 1.25


def with_quantiles(origins: Origins, forecast: Forecast, season: int) -> Forecast:
    """A first guess is a normal error that grows with each season ahead, and with the forecast's own level."""
    if forecast.quantiles is not None:
        return forecast
    growth = np.sqrt(1 + np.arange(origins.horizon) // season)
    with np.errstate(divide="ignore", invalid="ignore"):
        relative = np.nan_to_num(np.clip(forecast.point / origins["level"], 0.25, 4), nan=1.0)
    deviation = (
        MEAN_TO_DEVIATION * origins["spread"] * growth * np.where(origins["floor"] >= 0, relative**0.7, 1)
    )
    return Forecast(
        forecast.point, forecast.mean, forecast.point[:, :, None] + deviation[:, :, None] * ndtri(LEVELS)
    )


def fit_stretch(origins: Origins, forecast: Forecast, season: int) -> list[list[list[float]]]:
    """[targets][levels][leads]"""
    trust = TRUST_IN_GUESS if forecast.quantiles is None else TRUST_IN_OWN
    guess, targets = with_quantiles(origins, forecast, season), origins.codes("target")
    assert guess.quantiles is not None
    errors, offsets = origins.actual - guess.point, guess.quantiles - guess.point[:, :, None]
    # Small counts are published rounded, so their intervals reach half a unit further.
    errors = np.where(
        origins.is_small_count, np.sign(errors) * np.maximum(np.abs(errors) - 0.5, 1e-3), errors
    )
    count = independent_errors(origins)
    return [
        _stretch(errors[targets == target], offsets[targets == target], count, trust).round(4).tolist()
        for target in range(targets.max() + 1)
    ]


def calibrate(
    origins: Origins, forecast: Forecast, stretch: list[list[list[float]]] | None, season: int
) -> Forecast:
    guess = with_quantiles(origins, forecast, season)
    if stretch is None or guess.quantiles is None:
        return guess
    point, factors = guess.point[:, :, None], np.array(stretch).transpose(0, 2, 1)[origins.codes("target")]
    factors = factors.take(np.arange(origins.horizon), axis=1, mode="clip")
    return Forecast(guess.point, guess.mean, np.sort(point + factors * (guess.quantiles - point), axis=2))


def fit_mean_factor(origins: Origins, forecast: Forecast) -> float:
    """What would have made the means of the intermittent series add up to what they sold."""
    is_scored = np.isfinite(origins.actual) & np.isfinite(origins["average"])
    if not (sold := origins.actual[is_scored].sum()) > 0:
        return 1.0
    factors = np.geomspace(0.5, 2, 15)
    sums = [
        with_intermittent_means(forecast.point, forecast.point, factor * origins["average"])[is_scored].sum()
        for factor in factors
    ]
    count = independent_errors(origins.only(is_scored.any(axis=1)))
    return round(float(np.interp(sold, sums, factors) ** (count / (count + TRUST_IN_AVERAGE))), 4)


def widen(origins: Origins, forecast: Forecast, widening: Widening | None) -> Forecast:
    if not widening or forecast.quantiles is None:
        return forecast
    leads = np.arange(origins.horizon)
    learned = [widening.get(name, [1.0]) for name in origins.windows["target"].cat.categories]
    by_target = [np.take(factors, leads, mode="clip") for factors in learned]
    point, factors = forecast.point[:, :, None], np.array(by_target)[origins.codes("target"), :, None]
    return Forecast(forecast.point, forecast.mean, point + factors * (forecast.quantiles - point))


def calibrate_format_1(origins: Origins, forecast: Forecast, factors: IntervalFactors | None) -> Forecast:
    """point ± factor × spread, as the first format's models forecast."""
    point = forecast.point
    quantiles = np.full((*point.shape, len(LEVELS)), np.nan)
    # A window that never moved has no spread, and its interval must still hold the value that it kept.
    kept = np.where(origins["spread"] == 0, origins["last"], point)
    for interval, by_target in (factors or {}).items():
        half = np.array(by_target, float)[origins.codes("target")] * origins["spread"]
        low, high = map(LEVELS.index, INTERVALS[interval])
        quantiles[:, :, low], quantiles[:, :, high] = (
            np.minimum(point, kept) - half,
            np.maximum(point, kept) + half,
        )
    return Forecast(point, forecast.mean, quantiles)


def _stretch(errors: np.ndarray, offsets: np.ndarray, count: float, trust: float) -> np.ndarray:
    """[levels, leads], from [windows, leads] errors and [windows, leads, levels] distances from the point."""
    stretch, horizon = np.ones((len(LEVELS), errors.shape[1])), errors.shape[1]

    def pulled(found: np.ndarray, toward: np.ndarray | float, needs: float) -> np.ndarray:
        share = count / (count + needs)
        return np.clip(found, toward / 4, toward * 4) ** share * toward ** (1 - share)

    def reaches(interval: int) -> list[np.ndarray]:
        """Each error as a multiple of the distance to the interval's lower end, and to its upper."""
        widths = [np.abs(offsets[:, :, LEVELS.index(level)]) for level in INTERVALS[interval]]
        floor = 0.05 * sum(widths) + 1e-300
        return [sign * errors / np.maximum(width, floor) for sign, width in zip((-1, 1), widths, strict=True)]

    outward = np.maximum(*reaches(80))
    if not (scored := np.isfinite(outward)).any() or not (width := np.quantile(outward[scored], 0.8)) > 0:
        return stretch
    # How the errors grow by lead, beyond what the quantiles foresaw. Neighbouring leads are pooled.
    span, capped = horizon // 6 * 2 + 1, np.where(scored, np.minimum(outward, 2 * width), 0)
    totals, counts = (
        uniform_filter1d(part.sum(axis=0, dtype=float), span, mode="nearest") for part in (capped, scored)
    )
    last_scored = np.flatnonzero(scored.any(axis=0))[-1]
    by_lead = (totals / np.maximum(counts, 1e-9) / capped[scored].mean())[
        np.minimum(np.arange(horizon), last_scored)
    ]
    by_lead = pulled(by_lead, 1.0, 2 * trust)

    # The finite-sample correction: the next error is as likely to be the largest as any before it.
    overall = np.quantile((outward / by_lead)[scored], min(0.8 * (1 + 0.5 / count), 0.95))
    overall = np.clip(overall, 0.02, 50) ** (count / (count + trust))
    for interval, levels in INTERVALS.items():
        sides, share = [(side / by_lead)[scored] for side in reaches(interval)], interval / 100
        both = (
            overall
            if interval == 80
            else pulled(np.quantile(np.maximum(*sides), share), overall, TAIL_NEEDS * trust)
        )
        for side, level in zip(sides, levels, strict=True):
            own = pulled(np.quantile(side, (1 + share) / 2), both, LEAN_NEEDS * TRUST_IN_OWN)
            stretch[LEVELS.index(level)] = own * by_lead
    return stretch
