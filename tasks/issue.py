"""Forecast with a packaged model. `run`, `retrain`, `rollback` and `predict` all come here."""

from pathlib import Path

from nightcast.evaluation.ahead import forecast_ahead
from nightcast.evaluation.bundle import Bundle
from nightcast.evaluation.periods import step_limits
from nightcast.evaluation.suspects import list_suspects, with_suspects
from nightcast.models.grid import observed_ends
from nightcast.models.kinds import built_in_modules
from nightcast.models.suspects import PUBLISHED_COLUMNS
from nightcast.schemas.calendar import Calendar
from nightcast.schemas.plan import IssueSettings
from nightcast.store.exports import FORECAST_COLUMNS, export
from nightcast.tasks.outputs import IssuedForecast, PackagedModel, Rows, Screened
from nightcast.tasks.step import step


@step(IssuedForecast, uses=built_in_modules("forecast"))
def issue(
    out: Path,
    model: PackagedModel,
    rows: Rows,
    calendar: Calendar,
    screened: Screened,
    settings: IssueSettings,
) -> None:
    """Write the forecast from the rows between `split.start` and `split.end`, and the values that it set aside."""
    frame, bundle = rows.read(*step_limits(settings.split, calendar)), Bundle.load(model.folder)
    suspects, problem = screened.suspects, bundle.manifest.problem
    assert suspects is not None
    table, summary = forecast_ahead(bundle, frame, calendar, suspects, settings)
    origin = int(frame["step"].iloc[observed_ends(frame)[1]].max())
    listed = list_suspects(suspects, origin, problem)
    if not bundle.is_screened(settings.user_models):
        listed = listed.head(0)
    table.to_parquet(out / IssuedForecast.TABLE)
    listed[[*PUBLISHED_COLUMNS, "step"]].to_parquet(out / IssuedForecast.SUSPECTS_TABLE)
    export(out / IssuedForecast.CSV, table[FORECAST_COLUMNS])
    export(out / IssuedForecast.SUSPECTS, listed[PUBLISHED_COLUMNS])
    with_suspects(summary, listed, origin, problem).write(out / IssuedForecast.SUMMARY)
