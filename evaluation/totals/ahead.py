"""Add a published forecast up: over series, and over time."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from nightcast.evaluation.bundle import Bundle, BundleForecast
from nightcast.evaluation.calibration import widen
from nightcast.evaluation.origins import Origins
from nightcast.evaluation.published import number_columns
from nightcast.evaluation.sums import sum_over_time
from nightcast.evaluation.totals.backtest import SERIES, by_level
from nightcast.evaluation.totals.groups import Groups
from nightcast.evaluation.totals.own import OwnForecast
from nightcast.evaluation.totals.reconcile import around, calibrated, reconciled_means
from nightcast.schemas.layout import Layout
from nightcast.schemas.panel import columns, name_of
from nightcast.schemas.plan import IssueSettings
from nightcast.schemas.selection import LevelFit


@dataclass(frozen=True)
class Totals:
    series: BundleForecast  # with its means reconciled
    table: pd.DataFrame = field(default_factory=pd.DataFrame)
    history: pd.DataFrame = field(default_factory=pd.DataFrame)
    sums: list[pd.DataFrame] = field(default_factory=list)
    groups: Groups | None = None


def add_up_series(
    bundle: Bundle, rows: pd.DataFrame, layout: Layout, series: BundleForecast, settings: IssueSettings
) -> Totals:
    if not settings.adding.totals:
        return Totals(series)
    manifest, calendar, origin = bundle.manifest, layout.calendar, int(series.origins["step"].min())
    groups, fit = Groups.of(rows, layout, settings.adding.totals), manifest.totals
    problem = manifest.problem.model_copy(update={"horizon": series.origins.horizon})
    panel = groups.add_up(rows, layout, problem, origin + problem.horizon)
    own = OwnForecast.make(
        panel, np.array([origin]), problem, calendar, settings.adding.screen, bundle.large_models
    )
    leads = series.origins.windows.loc[series.origins["step"][:, 0].argmin(), ["first_lead", "last_lead"]]
    own.origins.windows[list(leads.index)] = leads.to_numpy(int)

    matrix = groups.matrix(own.origins.windows, series.origins.windows, ["target"])
    gaps = own.forecast.expected - matrix @ _from(origin, series.origins, series.published.expected)
    strength = fit.strength / len(settings.adding.totals)
    means = reconciled_means(series.origins, series.published, matrix, gaps, strength)
    forecast = widen(
        own.origins, around(matrix @ _from(origin, series.origins, means), own.forecast), settings.widening
    )
    tables, sums = [], []
    for level, own_rows in by_level(groups, own.origins):
        own_rows = own_rows & (
            matrix.sum(axis=1) > 0
        )  # a total whose series have all stopped has no forecast
        origins, level_fit = own.origins.only(own_rows), fit.levels.get(level, LevelFit())
        published = calibrated(origins, forecast[own_rows], level_fit)
        tables.append(origins.table(**number_columns(origins, published, settings.quantiles)))
        sums.append(
            sum_over_time(
                origins, published, level_fit.sum_widths, settings.adding.sums, calendar, settings.quantiles
            )
        )
    return Totals(
        replace(series, published=replace(series.published, mean=means)),
        groups.named(pd.concat(tables, ignore_index=True)),
        history_of(groups, panel[panel["step"] <= origin]),
        [groups.named(table) for table in sums if len(table)],
        groups,
    )


def add_up_time(
    totals: Totals, widths: list[float] | None, layout: Layout, settings: IssueSettings
) -> pd.DataFrame:
    origins, forecast = totals.series.origins, totals.series.published
    own = sum_over_time(origins, forecast, widths, settings.adding.sums, layout.calendar, settings.quantiles)
    if own.empty:
        return own
    own = own.astype({"series": str, "target": str}).assign(level=SERIES)
    table = pd.concat([*totals.sums, own], ignore_index=True).drop(columns="actual")
    return table[["level", *table.columns.drop("level")]]


def history_of(groups: Groups, panel: pd.DataFrame) -> pd.DataFrame:
    targets = {label: name_of(label) for label in columns(panel.columns, "target")}
    rows = panel.rename(columns=targets | {"series": "__series", "time": "__time"})
    rows = rows.melt(["__series", "__time"], list(targets.values()), "__target", "__actual")
    return groups.named(rows.rename(columns=lambda name: name.removeprefix("__")))


def _from(origin: int, origins: Origins, means: np.ndarray) -> np.ndarray:
    """[windows, H] from a common origin. A series that is ahead of it has its last value until its forecast begins."""
    leads = np.arange(origins.horizon) - (origins["step"] - origin)
    return np.nan_to_num(
        np.where(leads < 0, origins["last"], np.take_along_axis(means, leads.clip(0), axis=1))
    )
