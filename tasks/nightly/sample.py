"""Record what a new version forecasts, so that it can prove later that it still does."""

from pathlib import Path

import numpy as np

from nightcast.evaluation.bundle import Bundle
from nightcast.models.kinds import built_in_modules
from nightcast.nightly.versions import sample_forecast, sample_rows
from nightcast.schemas.errors import TrainingError
from nightcast.schemas.models import ModelSpec
from nightcast.tasks.outputs import PackagedModel, Rows, Sample
from nightcast.tasks.step import step


@step(Sample, uses=built_in_modules("forecast"))
def sample(out: Path, model: PackagedModel, rows: Rows, user_models: dict[str, ModelSpec]) -> None:
    """Write a few series' last rows and the model's forecast from them."""
    bundle = Bundle.load(model.folder)
    few = sample_rows(bundle, rows.read())
    forecast = sample_forecast(bundle, few, user_models)
    if not np.isfinite(forecast["forecast"]).all():
        raise TrainingError("its forecasts are not finite")
    few.to_parquet(out / Sample.FILE, index=False)
    forecast.to_parquet(out / Sample.FORECAST)
