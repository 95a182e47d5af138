"""Forecast with a packaged model. `run`, `retrain`, `rollback` and `predict` all come here."""

from pathlib import Path

from nightcast.evaluation.ahead import forecast_ahead
from nightcast.evaluation.bundle import Bundle
from nightcast.evaluation.periods import step_limits
from nightcast.models.kinds import built_in_modules
from nightcast.schemas.calendar import Calendar
from nightcast.schemas.models import ModelSpec
from nightcast.schemas.study import SplitSpec
from nightcast.store.exports import FORECAST_COLUMNS, export
from nightcast.tasks.outputs import IssuedForecast, PackagedModel, Rows
from nightcast.tasks.step import step


@step(IssuedForecast, uses=built_in_modules("forecast"))
def issue(
    out: Path,
    model: PackagedModel,
    rows: Rows,
    calendar: Calendar,
    split: SplitSpec | None = None,
    user_models: dict[str, ModelSpec] | None = None,
) -> None:
    """Write the forecast from the rows between `split.start` and `split.end`."""
    frame = rows.read(*step_limits(split or SplitSpec(), calendar))
    table, summary = forecast_ahead(Bundle.load(model.folder), frame, calendar, user_models or {})
    table.to_parquet(out / IssuedForecast.TABLE)
    export(out / IssuedForecast.CSV, table[FORECAST_COLUMNS])
    summary.write(out / IssuedForecast.SUMMARY)
