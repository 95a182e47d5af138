"""A published model: the chosen predictors, with all that it takes to forecast from a file's recent rows."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from nightcast.models.ensemble import combine
from nightcast.models.intervals import bounds
from nightcast.models.origins import Origins
from nightcast.models.predictor import Predictor
from nightcast.schemas.base import Document
from nightcast.schemas.choice import Choice
from nightcast.schemas.errors import InputError
from nightcast.schemas.layout import Layout
from nightcast.schemas.plan import Problem

FORMAT = 1


class Manifest(Document):
    """model.json. Each model that a choice weighs is in members/NAME/."""

    format: int = FORMAT
    layout: Layout
    columns: list[str]  # the panel's, as ROLE:NAME
    problem: Problem
    lookback: int
    choice: Choice
    without_known: Choice
    negative: list[tuple[str, str]]  # the series and targets that have been below zero
    cutoff: int  # the last step of the data at the time


@dataclass(frozen=True)
class Bundle:
    folder: Path
    manifest: Manifest

    @classmethod
    def load(cls, folder: Path) -> Self:
        manifest = Manifest.read(folder / "model.json")
        if manifest.format > FORMAT:
            raise InputError(
                f"{folder} was written by a newer Nightcast (format {manifest.format}). Upgrade."
            )
        return cls(folder, manifest)

    def origins(self, frame: pd.DataFrame, offsets: np.ndarray) -> Origins:
        origins = Origins.at(frame, offsets, self.manifest.problem, self.manifest.lookback)
        lines = pd.MultiIndex.from_frame(origins.windows[["series", "target"]].astype(str))
        origins.windows["never_negative"] &= ~lines.isin(self.manifest.negative)
        return origins

    def forecast(self, frame: pd.DataFrame, origins: Origins, choice: Choice) -> pd.DataFrame:
        """The forecasts contract, with the intervals and `baseline`: whether a baseline had to stand in."""
        made = {
            name: Predictor.load(self.folder / "members" / name).forecast(frame, origins)
            for name in choice.weights
        }
        forecast = combine({name: values for name, (values, _) in made.items()}, choice.weights)
        short = np.repeat(np.any([short for _, short in made.values()], axis=0), origins.horizon)
        return origins.table(forecast=forecast, **bounds(origins, forecast, choice.factors), baseline=short)
