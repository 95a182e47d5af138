"""Measure how much each input mattered in the test period."""

from pathlib import Path

from nightcast.evaluation.drivers import measure_drivers
from nightcast.evaluation.origins import Origins
from nightcast.models.predictor import Predictor
from nightcast.schemas.models import ModelSpec
from nightcast.schemas.study import Metric
from nightcast.store.exports import export
from nightcast.tasks.outputs import Findings, FittedModel, History, OriginSet
from nightcast.tasks.step import step


@step(Findings)
def drivers(
    out: Path,
    specs: dict[str, ModelSpec],
    fits: dict[str, FittedModel],
    weights: dict[str, float],
    history: History,
    origins: OriginSet,
    metric: Metric,
) -> None:
    """Write drivers.csv, and the same by series."""
    predictors = {name: Predictor.load(fit.folder, specs) for name, fit in fits.items()}
    at = Origins.load(origins.folder)
    first = min(each.first_step_read(int(at["step"].min())) for each in predictors.values())
    overall, by_series = measure_drivers(
        predictors, weights, history.read(first), at, history.suspects, metric
    )
    export(out / "drivers.csv", overall)
    (out / "details").mkdir()
    overall.to_parquet(out / "details/drivers_overall.parquet", index=False)
    by_series.to_parquet(out / "details/drivers.parquet", index=False)
