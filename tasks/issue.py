"""Forecast with a packaged model. `run`, `retrain`, `rollback` and `predict` all come here."""

from pathlib import Path

from nightcast.evaluation.ahead import forecast_ahead
from nightcast.evaluation.bundle import Bundle
from nightcast.evaluation.periods import step_limits
from nightcast.evaluation.sums import check_periods
from nightcast.evaluation.suspects import list_suspects, with_suspects
from nightcast.models.grid import observed_ends
from nightcast.models.kinds import built_in_modules
from nightcast.models.suspects import PUBLISHED_COLUMNS
from nightcast.schemas.layout import Layout
from nightcast.schemas.plan import IssueSettings
from nightcast.store.exports import as_exported, export
from nightcast.tasks.outputs import IssuedForecast, PackagedModel, Rows, Screened
from nightcast.tasks.step import step


@step(IssuedForecast, uses=built_in_modules("forecast"))
def issue(
    out: Path,
    model: PackagedModel,
    rows: Rows,
    layout: Layout,
    screened: Screened,
    settings: IssueSettings,
) -> None:
    """Write the forecast from the rows between `split.start` and `split.end`, and the values that it set aside."""
    frame, bundle = rows.read(*step_limits(settings.split, layout.calendar)), Bundle.load(model.folder)
    suspects, problem = screened.suspects, bundle.manifest.problem
    assert suspects is not None
    check_periods(settings.adding.sums, layout.calendar)
    ahead = forecast_ahead(bundle, frame, layout, suspects, settings)
    origin = int(frame["step"].iloc[observed_ends(frame)[1]].max())
    listed = list_suspects(suspects, origin, problem)[[*PUBLISHED_COLUMNS, "step"]]
    if not bundle.is_screened(settings.user_models):
        listed = listed.head(0)
    with_suspects(ahead.summary, listed, origin, problem).write(out / IssuedForecast.SUMMARY)

    (out / "details").mkdir()
    exported = {
        "forecast": ahead.forecast,
        "suspects": listed,
        "totals": ahead.totals.table,
        "sums": ahead.sums,
        "with_inputs": ahead.with_inputs,
    }
    for name, table in (exported | {"totals_history": ahead.totals.history, "parts": ahead.parts}).items():
        if len(table.columns):
            table.to_parquet(out / "details" / f"{name}.parquet", index=False)
            if name in exported:
                export(out / f"{name}.csv", as_exported(table))
