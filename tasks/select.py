"""Choose the model to publish."""

from pathlib import Path

from nightcast.evaluation.members import MemberForecast
from nightcast.evaluation.origins import Origins
from nightcast.evaluation.selection import Evidence, Field, select_model
from nightcast.schemas.plan import PeriodName
from nightcast.tasks.outputs import Forecasts, OriginSet, Selected
from nightcast.tasks.step import step


@step(Selected)
def select(
    out: Path,
    field: Field,
    origins: dict[PeriodName, OriginSet],
    forecasts: dict[PeriodName, dict[str, Forecasts]],
) -> None:
    """Write the selection, from the forecasts for these periods."""
    periods = [read_evidence(origins[period], own, period) for period, own in forecasts.items()]
    select_model(field, Evidence.of_periods(periods) if periods else None).write(out / Selected.FILE)


def read_evidence(origins: OriginSet, forecasts: dict[str, Forecasts], period: PeriodName) -> Evidence:
    members = {name: MemberForecast.load(each.path(period)) for name, each in forecasts.items()}
    return Evidence(Origins.load(origins.folder), members)
