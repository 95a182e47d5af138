"""Forecast from a set of origins with one model."""

from pathlib import Path

import numpy as np
import pandas as pd

from nightcast.models.origins import Origins
from nightcast.models.predictor import Predictor
from nightcast.store.refs import Ref
from nightcast.store.tables import read_steps, write_table
from nightcast.tasks.cut import HISTORY
from nightcast.tasks.step import step


@step
def forecast(out: Path, model: Ref, history: Ref, origins: Ref, fitted: Ref | None = None) -> None:
    """Write the forecasts in the order of the origins' leads; likewise for those in the training rows."""
    predictor = Predictor.load(model.folder)
    for name, ref in (("forecast", origins), ("fitted", fitted)):
        if ref and (ref / "windows.parquet").exists():
            at = Origins.load(ref.folder)
            first, last = int(at["step"].min()) - predictor.reach, int(at["step"].max()) + at.horizon
            values, short = predictor.forecast(read_steps(history / HISTORY, first, last), at)
            table = {"forecast": values.ravel(), "fallback": np.repeat(short, at.horizon)}
            write_table(out / f"{name}.parquet", pd.DataFrame(table))


def read_forecast(ref: Ref, origins: Origins, name: str = "forecast", column: str = "forecast") -> np.ndarray:
    """[windows, H]"""
    values = pd.read_parquet(ref / f"{name}.parquet", columns=[column])[column]
    return values.to_numpy().reshape(origins.actual.shape)
