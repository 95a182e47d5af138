"""A published model: the chosen predictors, with all that it takes to forecast from a file's recent rows."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from nightcast.evaluation.members import MemberForecast
from nightcast.evaluation.origins import LEAST_RECENT, Origins
from nightcast.evaluation.published import interval_columns, published_forecast
from nightcast.models import records
from nightcast.models.predictor import Predictor
from nightcast.models.records import FitRecord
from nightcast.schemas.manifest import Manifest
from nightcast.schemas.models import ModelSpec
from nightcast.schemas.selection import WeightedModel

MANIFEST = "model.json"


@dataclass(frozen=True)
class Bundle:
    """model.json, and in members/NAME/ each model that it weighs."""

    folder: Path
    manifest: Manifest

    @classmethod
    def load(cls, folder: Path) -> "Bundle":
        return cls(folder, Manifest.read(folder / MANIFEST))

    @property
    def members(self) -> dict[str, Path]:
        return {
            path.parent.name: path.parent for path in sorted(self.folder.glob(f"members/*/{records.FILE}"))
        }

    @property
    def specs(self) -> dict[str, ModelSpec]:
        return {name: FitRecord.read(folder / records.FILE).spec for name, folder in self.members.items()}

    @property
    def steps_read(self) -> int:
        """How many steps up to an origin its forecast and intervals can depend on."""
        lookbacks = [spec.settings["lookback"] for spec in self.specs.values()]
        return max(self.manifest.lookback, LEAST_RECENT, *lookbacks) + self.manifest.problem.max_gap

    def origins(self, frame: pd.DataFrame, offsets: np.ndarray) -> Origins:
        origins = Origins.at(frame, offsets, self.manifest.problem, self.manifest.lookback)
        lines = pd.MultiIndex.from_frame(origins.windows[["series", "target"]].astype(str))
        origins.windows["never_negative"] &= ~lines.isin(self.manifest.negative)
        return origins

    def forecast(
        self,
        frame: pd.DataFrame,
        offsets: np.ndarray,
        model: WeightedModel,
        user_models: Mapping[str, ModelSpec],
    ) -> pd.DataFrame:
        """A row for each window and lead, with the intervals and `baseline`: whether one had to stand in."""
        origins = self.origins(frame, offsets)
        members = {
            name: MemberForecast.make(Predictor.load(self.members[name], user_models), frame, origins)
            for name in model.weights
        }
        forecast = published_forecast(origins, {name: each.forecast for name, each in members.items()}, model)
        stood_in = np.any([member.stood_in for member in members.values()], axis=0)
        baseline = np.repeat(stood_in, origins.horizon)
        return origins.table(forecast=forecast.point, **interval_columns(forecast), baseline=baseline)
