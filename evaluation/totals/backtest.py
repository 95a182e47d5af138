"""Backtest the totals: settle how far to reconcile, calibrate their intervals, and score every level."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from nightcast.evaluation.calibration import fit_stretch
from nightcast.evaluation.origins import Origins
from nightcast.evaluation.published import number_columns
from nightcast.evaluation.significance import stretch_of
from nightcast.evaluation.sums import fit_sum_widths, sum_over_time
from nightcast.evaluation.totals.groups import Groups
from nightcast.evaluation.totals.own import OwnForecast
from nightcast.evaluation.totals.reconcile import around, calibrated, reconciled_means
from nightcast.models.forecast import Forecast
from nightcast.schemas.calendar import Calendar
from nightcast.schemas.models import ModelSpec
from nightcast.schemas.plan import Problem, ScreenSettings
from nightcast.schemas.selection import LevelFit, TotalsFit

SERIES = "series"  # the level below all totals
STRENGTHS = (0.0, 0.3, 1.0)  # divided among the levels
MOST_ORIGINS = 24
# Reconciling must lower each level's error by so much, and help in this share of at least so many horizons.
LEAST_GAIN, SHARE_HELPED, FEWEST_HORIZONS = 0.02, 0.75, 4


@dataclass(frozen=True)
class TotalsEvidence:
    """One period. Lists are by strength."""

    origins: Origins
    own: Forecast
    means: list[np.ndarray]
    series_errors: list[float]
    is_whole: (
        bool  # false where the backtest took a sample of the series. `means` are then the own forecasts.
    )

    @classmethod
    def of(
        cls,
        groups: Groups,
        totals: pd.DataFrame,
        series: tuple[Origins, Forecast],
        series_count: pd.Series,
        problem: Problem,
        calendar: Calendar,
        screening: ScreenSettings,
        large_models: Mapping[Path, ModelSpec],
    ) -> Self:
        """`series_count` says how many series have a row at each step."""
        origins, forecast = series
        steps = np.unique(origins["step"])
        steps = np.unique(steps[np.linspace(0, len(steps) - 1, MOST_ORIGINS).astype(int)])
        own = OwnForecast.make(totals, steps, problem, calendar, screening, large_models)
        delivered = origins.windows.groupby("step")[["first_lead", "last_lead"]].max()
        own.origins.windows[list(delivered)] = delivered.loc[own.origins["step"][:, 0]].to_numpy()
        taken = origins.windows.groupby("step")["series"].nunique()
        if (taken < 0.8 * series_count.reindex(taken.index)).any():
            return cls(
                own.origins,
                own.forecast,
                [own.forecast.expected] * len(STRENGTHS),
                [0.0] * len(STRENGTHS),
                False,
            )

        matrix = groups.matrix(own.origins.windows, origins.windows, ["target", "step"])

        def summed(means: np.ndarray) -> np.ndarray:
            """Series that began or ended within a horizon have no forecast. They err as the total's own one does."""
            actual, scored = own.origins.actual, np.nan_to_num(origins.actual)
            rest = np.abs(actual - matrix @ scored)
            share = rest / (rest + matrix @ np.abs(scored) + 1e-300)
            sums = actual + matrix @ np.nan_to_num(means - origins.actual)
            sums += share * np.nan_to_num(own.forecast.expected - actual)
            return np.where(np.isnan(sums), matrix @ np.nan_to_num(means), sums)

        gaps, levels = own.forecast.expected - summed(forecast.expected), groups.names["level"].nunique()
        means = [
            reconciled_means(origins, forecast, matrix, gaps, strength / levels) for strength in STRENGTHS
        ]
        errors = [float(np.nansum(np.abs(each - origins.actual))) for each in means]
        return cls(own.origins, own.forecast, [summed(each) for each in means], errors, True)

    @classmethod
    def of_periods(cls, periods: Sequence[Self]) -> Self:
        return cls(
            Origins.concatenate([each.origins for each in periods]),
            Forecast.concatenate([each.own for each in periods]),
            [np.concatenate(means) for means in zip(*(each.means for each in periods), strict=True)],
            list(np.sum([each.series_errors for each in periods], axis=0)),
            all(each.is_whole for each in periods),
        )


def fit_totals(groups: Groups, evidence: TotalsEvidence) -> TotalsFit:
    chosen = max((place for place in range(1, len(STRENGTHS)) if _helps(groups, evidence, place)), default=0)
    forecast, levels = around(evidence.means[chosen], evidence.own), {}
    for level, rows in by_level(groups, evidence.origins):
        origins = evidence.origins.only(rows)
        if np.isfinite(origins.actual).any():
            fit = levels[level] = LevelFit(stretch=fit_stretch(origins, forecast[rows], 1))
            fit.sum_widths = fit_sum_widths(origins, calibrated(origins, forecast[rows], fit))
            # What moves all the series at once comes seldom, and a few horizons may well have missed it.
            fit.stretch = (
                (np.array(fit.stretch) * (1 + 0.5 / len(np.unique(stretch_of(origins))))).round(4).tolist()
            )
    return TotalsFit(strength=STRENGTHS[chosen], levels=levels)


def by_level(groups: Groups, origins: Origins) -> Iterator[tuple[str, np.ndarray]]:
    """Each level, with a mask of its windows."""
    levels = groups.names["level"].loc[origins.windows["series"].astype(str)].to_numpy()
    return ((level, levels == level) for level in dict.fromkeys(levels))


def _helps(groups: Groups, evidence: TotalsEvidence, place: int) -> bool:
    errors = {
        each: np.nansum(np.abs(evidence.means[each] - evidence.origins.actual), axis=1) for each in (0, place)
    }
    for _, rows in by_level(groups, evidence.origins):
        by_horizon = pd.DataFrame(errors)[rows].groupby(stretch_of(evidence.origins)[rows]).sum()
        is_steady = (
            len(by_horizon) >= FEWEST_HORIZONS and (by_horizon[place] < by_horizon[0]).mean() >= SHARE_HELPED
        )
        if not is_steady or by_horizon[place].sum() > (1 - LEAST_GAIN) * by_horizon[0].sum():
            return False
    return evidence.series_errors[place] <= 1.002 * evidence.series_errors[0]


def tabulate_totals(
    groups: Groups,
    evidence: TotalsEvidence,
    fit: TotalsFit,
    sums: Sequence[str],
    calendar: Calendar,
    levels: Sequence[float],
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The test period's totals, and their sums over time. `summed` is what adding the series' means gave."""
    forecast, steps, periods = around(evidence.means[STRENGTHS.index(fit.strength)], evidence.own), [], []
    summed = Forecast(evidence.means[0] if evidence.is_whole else np.full_like(forecast.point, np.nan))
    for level, rows in by_level(groups, evidence.origins):
        origins, own_fit = evidence.origins.only(rows).as_delivered(), fit.levels.get(level, LevelFit())
        own = calibrated(origins, forecast[rows], own_fit)
        steps.append(
            origins.table(
                **number_columns(origins, own, levels), summed=summed.point[rows], actual=origins.actual
            )
        )
        if len(table := sum_over_time(origins, own, own_fit.sum_widths, sums, calendar, levels)):
            periods.append(
                table.assign(summed=sum_over_time(origins, summed[rows], None, sums, calendar)["mean"])
            )
    return groups.named(pd.concat(steps)), groups.named(pd.concat(periods)) if periods else pd.DataFrame()


def score_levels(table: pd.DataFrame) -> list[dict[str, Any]]:
    """The errors of the means, for each level and period."""
    scores = []
    for (level, period), rows in table.dropna(subset="actual").groupby(["level", "period"], sort=False):
        mae = (rows["mean"] - rows["actual"]).abs().mean()
        figures = {
            "mae": mae,
            "wape": 100 * mae / size if (size := rows["actual"].abs().mean()) else np.nan,
            "summed_mae": (rows.get("summed", np.nan) - rows["actual"]).abs().mean(),
            "coverage_80": rows["actual"].between(rows["lo_80"], rows["hi_80"]).mean(),
        }
        counts = {"series": rows["series"].nunique(), "count": len(rows)}
        scores.append({"level": level, "period": period, **counts, **pd.Series(figures).dropna().to_dict()})
    return scores
