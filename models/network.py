"""The networks as models. What needs TensorFlow is in networks/, and is imported on use."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from nightcast.models.classifiers import with_missing_flags
from nightcast.models.contract import Classifier, FitSummary, Forecaster, Reads, TrainingSet
from nightcast.models.filled_windows import CentringModel
from nightcast.models.network_settings import GATES, PLAIN_EPOCHS, NetworkSettings
from nightcast.schemas.plan import Problem
from nightcast.schemas.study import ScalerKind

if TYPE_CHECKING:
    from optuna import Trial


class Network(CentringModel, NetworkSettings):
    @property
    def can_warm_start(self) -> bool:
        return not self.is_plain

    def choose_lookback(self, problem: Problem, default: int) -> int:
        return (self.lookback or default) if self.is_plain else super().choose_lookback(problem, default)

    def reads(self, problem: Problem, study_scaler: ScalerKind) -> Reads:
        if self.is_plain:
            return Reads(study_scaler, unbroken_steps=self.steps_read, sampling="plain", cleaned=False)
        return super().reads(problem, study_scaler)

    def cost(self, rows: int) -> float:
        if not self.is_plain:
            return 3e11
        width = sum(units**2 + 10_000 for units in self.units or (64,)) * GATES.get(self.kind, 1)
        return rows * (self.epochs or PLAIN_EPOCHS) * width * (1 if self.kind == "mlp" else self.steps_read)

    def suggest(self, trial: "Trial") -> dict[str, Any]:
        width = 2 ** trial.suggest_int("log2 units", 4, 7)
        units = [width] * trial.suggest_int("layers", 1, 3)
        return {"units": units, "learning_rate": self.suggest_learning_rate(trial)}

    def fit(self, training: TrainingSet) -> Forecaster:
        from nightcast.models.networks.plain import PlainNetwork
        from nightcast.models.networks.residual import ResidualNetwork

        return PlainNetwork.fit(self, training) if self.is_plain else ResidualNetwork.fit(self, training)

    def load(self, folder: Path, problem: Problem) -> Forecaster:
        from nightcast.models.networks.plain import PlainNetwork
        from nightcast.models.networks.residual import ResidualNetwork

        return PlainNetwork.load(self, folder) if self.is_plain else ResidualNetwork.load(self, folder)


class NetworkClassifier(Classifier, NetworkSettings):
    def scaler(self, study_scaler: ScalerKind) -> ScalerKind:
        return study_scaler if self.is_plain else "standard"

    def fit(self, folder: Path, inputs: np.ndarray, labels: np.ndarray) -> FitSummary:
        from nightcast.models.networks.classifier import fit_network

        return fit_network(folder, self, self._filled(inputs), labels)

    def probabilities(self, folder: Path, inputs: np.ndarray) -> np.ndarray:
        from nightcast.models.networks.classifier import network_probabilities

        return network_probabilities(folder, self._filled(inputs))

    def _filled(self, inputs: np.ndarray) -> np.ndarray:
        return np.nan_to_num(inputs).astype(np.float32) if self.is_plain else with_missing_flags(inputs)
