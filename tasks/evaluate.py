"""Score every model, and give the verdict on the way that the published one was chosen."""

import shutil
from pathlib import Path

import pandas as pd

from nightcast.evaluation.leaderboard import Entry, describe, judge, list_entries
from nightcast.evaluation.selection import Field, select_model
from nightcast.models import records
from nightcast.models.records import FitRecord
from nightcast.schemas.plan import PeriodName
from nightcast.store.files import read_json, write_json
from nightcast.store.tables import write_stacked
from nightcast.tasks.outputs import Evaluation, Findings, FittedModel, Forecasts, OriginSet, Selected
from nightcast.tasks.select import read_evidence
from nightcast.tasks.step import step


@step(Evaluation)
def evaluate(
    out: Path,
    field: Field,
    tested: Selected,
    published: Selected,
    fits: dict[str, list[FittedModel]],
    origins: dict[PeriodName, OriginSet],
    forecasts: dict[PeriodName, dict[str, Forecasts]],
    quantiles: tuple[float, ...] = (),
    totals: Findings | None = None,
    drivers: Findings | None = None,
) -> None:
    """Write metrics.json and backtest.parquet, and in details/ the errors by lead and series and the fit.

    `tested` was selected before the test period, and `published` after it.
    """
    fit_records = {name: [FitRecord.read(fit / records.FILE) for fit in own] for name, own in fits.items()}
    models = {
        name: describe(each, fit_records, published.selection)
        for name, each in tested.selection.candidates.items()
    }
    (out / "details").mkdir()
    for period in (period for period in origins if not origins[period].is_empty):
        # Before the validation period, all that was known was the prior weights.
        selection = select_model(field, None) if period == "validation" else tested.selection
        evidence = read_evidence(origins[period], forecasts[period], period)
        entries = list_entries(selection, evidence, field.problem, scores_intervals=period == "test")
        for name in (name for name in entries if name in models):
            models[name][period] = entries[name].measures()
        if period == "train":
            write_stacked(out / "details/fitted.parquet", (entry.table() for entry in entries.values()))
        elif period == "test":
            _write_backtest(out, list(entries.values()), quantiles)
            models = {name: model | entries[name].details() for name, model in models.items()}
            summary = judge(entries, tested.selection, published.selection)
    (out / "drivers.csv").write_text("input,importance\n")
    for findings in filter(None, (totals, drivers)):
        shutil.copytree(findings.folder, out, dirs_exist_ok=True, ignore=shutil.ignore_patterns("*.json"))
    if totals:
        summary["levels"] = read_json(totals / Findings.LEVELS)
    write_json(out / Evaluation.METRICS, summary | {"models": models})


def _write_backtest(out: Path, entries: list[Entry], quantiles: tuple[float, ...]) -> None:
    write_stacked(out / "backtest.parquet", (entry.table(quantiles) for entry in entries))
    by_lead = [entry.scores.by_lead().assign(model=entry.model.name) for entry in entries]
    by_series = [entry.scores.by("series", "target").assign(model=entry.model.name) for entry in entries]
    pd.concat(by_lead).to_parquet(out / "details/by_lead.parquet", index=False)
    pd.concat(by_series).to_parquet(out / "details/by_series.parquet", index=False)
