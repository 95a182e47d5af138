"""Score every model, and give the verdict on the selected one."""

from pathlib import Path

import pandas as pd

from nightcast.evaluation.leaderboard import Entry, describe
from nightcast.evaluation.members import MemberForecast
from nightcast.evaluation.origins import Origins
from nightcast.evaluation.significance import SIGNIFICANT
from nightcast.evaluation.verdict import verdict
from nightcast.models import records
from nightcast.models.records import FitRecord
from nightcast.schemas.plan import PeriodName
from nightcast.schemas.study import Metric
from nightcast.store.files import write_json
from nightcast.store.tables import write_stacked
from nightcast.tasks.outputs import Evaluation, FittedModel, Forecasts, OriginSet, Selected
from nightcast.tasks.step import step


@step(Evaluation)
def evaluate(
    out: Path,
    selected: Selected,
    metric: Metric,
    fits: dict[str, list[FittedModel]],
    origins: dict[PeriodName, OriginSet],
    forecasts: dict[PeriodName, dict[str, Forecasts]],
) -> None:
    """Write metrics.json and backtest.parquet, and in details/ the errors by lead and series and the fit."""
    selection = selected.selection
    fit_records = {name: [FitRecord.read(fit / records.FILE) for fit in own] for name, own in fits.items()}
    models = {name: describe(candidate, fit_records) for name, candidate in selection.candidates.items()}
    (out / "details").mkdir()
    for period in (period for period in origins if not origins[period].is_empty):
        at = Origins.load(origins[period].folder)
        members = {name: MemberForecast.load(forecasts[period][name].path(period)) for name in fits}
        # Intervals are scored only on rows that did not calibrate them.
        changes = {} if period == "test" else {"factors": None}
        entries = [
            Entry(each.model_copy(update=changes), at, members, metric)
            for each in selection.candidates.values()
        ]
        for entry in entries:
            models[entry.model.name] |= {period: entry.measures()} | (
                entry.details() if period == "test" else {}
            )
        if period == "train":
            write_stacked(
                out / "details/fitted.parquet", (entry.table(with_intervals=False) for entry in entries)
            )
        elif period == "test":
            _write_backtest(out, entries)

    test = models[selection.selected]["test"]
    metrics = {
        "selected": selection.selected,
        "metric": metric,
        "reason": selection.reason,
        "skilful": test.get("p_value", 1.0) < SIGNIFICANT,
        "verdict": verdict(selection.selected, test, metric),
        "models": models,
    }
    write_json(out / Evaluation.METRICS, metrics)


def _write_backtest(out: Path, entries: list[Entry]) -> None:
    write_stacked(out / "backtest.parquet", (entry.table(with_intervals=True) for entry in entries))
    by_lead = [entry.scores.by_lead().assign(model=entry.model.name) for entry in entries]
    by_series = [entry.scores.by("series", "target").assign(model=entry.model.name) for entry in entries]
    pd.concat(by_lead).to_parquet(out / "details/by_lead.parquet", index=False)
    pd.concat(by_series).to_parquet(out / "details/by_series.parquet", index=False)
