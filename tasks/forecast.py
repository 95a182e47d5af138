"""Forecast from sets of origins with one model."""

from pathlib import Path

from nightcast.evaluation.members import MemberForecast
from nightcast.evaluation.origins import Origins
from nightcast.models.predictor import Predictor
from nightcast.schemas.models import ModelSpec
from nightcast.schemas.plan import PeriodName
from nightcast.tasks.outputs import FittedModel, Forecasts, History, OriginSet
from nightcast.tasks.step import step


@step(Forecasts)
def forecast(
    out: Path, spec: ModelSpec, model: FittedModel, history: History, origins: dict[PeriodName, OriginSet]
) -> None:
    """Write the model's forecasts for each period."""
    predictor = Predictor.load(model.folder, {spec.kind: spec})
    for period, origin_set in origins.items():
        if not origin_set.is_empty:
            at = Origins.load(origin_set.folder)
            rows = history.read(
                predictor.first_step_read(int(at["step"].min())), int(at["step"].max()) + at.horizon
            )
            MemberForecast.make(predictor, rows, at, history.suspects, is_backtest=True).save(
                out / f"{period}.npz"
            )
