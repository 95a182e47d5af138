"""Backtest the totals and the sums over time."""

from pathlib import Path

import pandas as pd

from nightcast.evaluation.bundle import large_models
from nightcast.evaluation.published import published_forecast
from nightcast.evaluation.selection import restricted
from nightcast.evaluation.sums import sum_over_time
from nightcast.evaluation.totals.backtest import (
    SERIES,
    TotalsEvidence,
    fit_totals,
    score_levels,
    tabulate_totals,
)
from nightcast.evaluation.totals.groups import Groups
from nightcast.models.kinds import built_in_modules
from nightcast.schemas.layout import Layout
from nightcast.schemas.plan import PeriodName, Problem, TotalsSettings
from nightcast.schemas.selection import TotalsFit
from nightcast.store.files import write_json
from nightcast.tasks.outputs import Findings, FittedModel, Forecasts, History, OriginSet, Selected
from nightcast.tasks.select import read_evidence
from nightcast.tasks.step import step


@step(Findings, name="totals", uses=built_in_modules("forecast"))
def backtest_totals(
    out: Path,
    tested: Selected,
    fits: dict[str, FittedModel],
    histories: dict[PeriodName, History],
    origins: dict[PeriodName, OriginSet],
    forecasts: dict[PeriodName, dict[str, Forecasts]],
    layout: Layout,
    problem: Problem,
    settings: TotalsSettings,
    quantiles: tuple[float, ...],
) -> None:
    """Write each level's test scores, from what was settled before the test period; and what is settled after it."""
    calendar, choice, series = layout.calendar, tested.selection.choices[0], {}
    for period, own in forecasts.items():
        evidence = read_evidence(origins[period], own, period)
        if model := restricted(choice, set(evidence.members)):
            series[period] = (
                evidence.origins,
                published_forecast(evidence.origins, evidence.members, model, problem),
            )
    test_origins, test_forecast = series["test"]
    sums = sum_over_time(test_origins, test_forecast, choice.sum_widths, settings.sums, calendar, quantiles)
    steps, periods, fit = [], [sums.assign(level=SERIES)] if len(sums) else [], TotalsFit()

    if settings.totals:
        groups, found = Groups.of(histories["test"].read(), layout, settings.totals), {}
        large = large_models(fits[name].folder for name in choice.weights)
        for period, made in series.items():
            rows = histories[period].read()
            panel = groups.add_up(rows, layout, problem, int(rows["step"].max()))
            counts = rows["step"].value_counts()
            found[period] = TotalsEvidence.of(
                groups, panel, made, counts, problem, calendar, settings.screen, large
            )
        before = fit_totals(groups, found["validation"]) if "validation" in found else TotalsFit()
        table, totals_sums = tabulate_totals(
            groups, found["test"], before, settings.sums, calendar, quantiles
        )
        steps, periods = [table], [totals_sums, *periods] if len(totals_sums) else periods
        fit = fit_totals(groups, TotalsEvidence.of_periods(list(found.values())))

    (out / "details").mkdir()
    for name, tables in (("totals", steps), ("sums", periods)):
        if tables:
            pd.concat(tables).astype({"series": str, "target": str}).to_parquet(
                out / f"details/{name}_backtest.parquet", index=False
            )
    scored = [*(table.assign(period="step") for table in steps), *periods]
    write_json(out / Findings.LEVELS, score_levels(pd.concat(scored)) if scored else [])
    fit.write(out / Findings.FIT)
