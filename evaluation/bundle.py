"""A published model: the chosen predictors, with all that it takes to forecast from a file's recent rows."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from nightcast.evaluation.members import MemberForecast
from nightcast.evaluation.origins import LEAST_RECENT, Origins
from nightcast.evaluation.published import number_columns, published_forecast
from nightcast.models import records
from nightcast.models.forecast import Forecast
from nightcast.models.kinds import authorise, build_model
from nightcast.models.predictor import Predictor
from nightcast.models.records import FitRecord
from nightcast.models.suspects import Suspects
from nightcast.schemas.manifest import Manifest
from nightcast.schemas.models import ModelSpec
from nightcast.schemas.plan import IssueSettings
from nightcast.schemas.selection import WeightedModel

MANIFEST = "model.json"
BASELINE = "baseline"  # in place of a model's name, where no member had a forecast of its own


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
        problem, lookbacks = (
            self.manifest.problem,
            [spec.settings["lookback"] for spec in self.specs.values()],
        )
        reach = max(self.manifest.lookback, LEAST_RECENT, *lookbacks) + problem.max_gap
        return reach + (3 * problem.season if problem.inputs_version > 1 else 0)

    def is_screened(self, user_models: Mapping[str, ModelSpec]) -> bool:
        """Whether suspect values are hidden from any model that makes its forecast."""
        problem, specs = self.manifest.problem, self.specs
        models = (
            build_model(authorise(specs[name], name, user_models)) for name in self.manifest.choice.weights
        )
        return problem.inputs_version > 1 and any(
            model.reads(problem, "none").cleaned if model.learns else model.is_screened for model in models
        )

    @property
    def large_models(self) -> dict[Path, ModelSpec]:
        return large_models(self.members.values())

    def predictor(self, name: str, settings: IssueSettings) -> Predictor:
        return Predictor.load(self.folder / "members" / name, settings.user_models)

    def origins(
        self, frame: pd.DataFrame, offsets: np.ndarray, settings: IssueSettings, horizon: int = 0
    ) -> Origins:
        changes = {"bounds": settings.bounds, "horizon": horizon or self.manifest.problem.horizon}
        origins = Origins.at(
            frame, offsets, self.manifest.problem.model_copy(update=changes), self.manifest.lookback
        )
        # A series may have been negative before the rows at hand.
        lines = pd.MultiIndex.from_frame(origins.windows[["series", "target"]].astype(str))
        has_no_floor = (
            origins.windows["target"]
            .map(lambda name: settings.bounds.get(name, (None,))[0] is None)
            .astype(bool)
        )
        origins.windows.loc[lines.isin(self.manifest.negative) & has_no_floor, "floor"] = -np.inf
        return origins

    def forecast(
        self,
        frame: pd.DataFrame,
        origins: Origins,
        model: WeightedModel,
        suspects: Suspects | None,
        settings: IssueSettings,
    ) -> "BundleForecast":
        members = {
            name: MemberForecast.make(
                self.predictor(name, settings), frame, origins, suspects, is_backtest=False
            )
            for name in model.weights
        }
        published = published_forecast(origins, members, model, self.manifest.problem, settings.widening)
        is_baseline = np.all([member.stood_in for member in members.values()], axis=0)
        made_by = (
            np.where(is_baseline, BASELINE, model.name)
            .astype(object)[:, None]
            .repeat(origins.horizon, axis=1)
        )
        return BundleForecast(origins, members, published, made_by, np.ones(made_by.shape, bool))


def large_models(folders: Iterable[Path]) -> dict[Path, ModelSpec]:
    """Those of these fitted models that are pretrained, and so can forecast any series."""
    specs = {folder: FitRecord.read(folder / records.FILE).spec for folder in folders}
    return {
        folder: spec for folder, spec in specs.items() if not spec.is_users and build_model(spec).is_resident
    }


@dataclass(frozen=True)
class BundleForecast:
    origins: Origins
    members: dict[str, MemberForecast]
    published: Forecast
    made_by: np.ndarray  # [windows, H] the name of a model
    has_inputs: np.ndarray  # [windows, H]

    def table(self, levels: Sequence[float] = ()) -> pd.DataFrame:
        table = self.origins.table(**number_columns(self.origins, self.published, levels), model=self.made_by)
        return table.astype({"series": str, "target": str, "model": str})

    def series_where(self, windows: np.ndarray) -> set[str]:
        return set(
            self.origins.windows.loc[windows & ~np.isnan(self.origins["last"][:, 0]), "series"].astype(str)
        )
