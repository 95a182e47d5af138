"""Choose the model to publish."""

from pathlib import Path

from nightcast.evaluation.members import MemberForecast
from nightcast.evaluation.origins import Origins
from nightcast.evaluation.selection import select_best, select_first
from nightcast.schemas.study import Metric
from nightcast.tasks.outputs import Forecasts, OriginSet, Selected
from nightcast.tasks.step import step


@step(Selected)
def select(
    out: Path,
    models: list[str],
    needs_future_inputs: list[str],
    metric: Metric,
    ensemble: bool = False,
    origins: OriginSet | None = None,
    forecasts: dict[str, Forecasts] | None = None,
) -> None:
    """Write the selection. With no validation origins, the first model is selected."""
    if origins and forecasts:
        members = {name: MemberForecast.load(forecasts[name].path("validation")).forecast for name in models}
        selection = select_best(Origins.load(origins.folder), members, needs_future_inputs, metric, ensemble)
    else:
        selection = select_first(models, needs_future_inputs)
    selection.write(out / Selected.FILE)
