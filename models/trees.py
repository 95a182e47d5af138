"""Gradient-boosted trees, by LightGBM. To forecast they correct a ridge, with a row for each window and lead."""

import functools
import json
import math
import sys
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from pydantic import PositiveFloat

from nightcast.models import worker
from nightcast.models.backend import as_if_absent
from nightcast.models.classifiers import hold_out
from nightcast.models.contract import Classifier, FitSummary, Forecaster, TrainingSet
from nightcast.models.effort import BUDGETS
from nightcast.models.features import Features, sample_pairs
from nightcast.models.filled_windows import CentringModel, FilledWindows, forecast_filled
from nightcast.models.forecast import Forecast
from nightcast.models.library_settings import LibrarySettings
from nightcast.models.ridge import FittedRidge
from nightcast.models.windows import Windows
from nightcast.schemas.errors import TrainingError
from nightcast.schemas.plan import Problem

if TYPE_CHECKING:
    from lightgbm import Booster, Dataset
    from optuna import Trial

PATIENCE = 25
# The share of the rounds that early stopping chose that is added whenever new rows are learned.
TOP_UP = 0.25
# Time grows with the columns, so of a wider table a short pilot fit picks this many.
MOST_COLUMNS = 128
PILOT_ROUNDS, PILOT_ROWS = 20, 20_000


class _LightGbmSettings(LibrarySettings):
    learning_rate: PositiveFloat | None = None

    def library_parameters(self) -> set[str]:
        return {alias for aliases in _aliases().values() for alias in aliases}

    def parameters(self, defaults: dict[str, Any]) -> dict[str, Any]:
        """Ours, overridden by the user's. These settings give the same trees on any number of threads."""
        repeatable = {"seed": self.seed or 0, "deterministic": True, "force_col_wise": True}
        chosen = defaults | repeatable | {"num_threads": worker.threads, "verbosity": -1}
        for name, value in self.library_settings.items():
            chosen[next(main for main, aliases in _aliases().items() if name in aliases)] = value
        return chosen | ({"learning_rate": self.learning_rate} if self.learning_rate else {})


class Trees(CentringModel, _LightGbmSettings):
    @property
    def can_warm_start(self) -> bool:
        return True

    def cost(self, rows: int) -> float:
        return 2e11

    def suggest(self, trial: "Trial") -> dict[str, Any]:
        return {"learning_rate": round(trial.suggest_float("learning_rate", 0.03, 0.4, log=True), 3)}

    def fit(self, training: TrainingSet) -> Forecaster:
        lightgbm, ridge = _lightgbm(), FittedRidge.fit_before_holdout(self, training)
        train = _Rows(training.before_holdout, ridge, share=1.0)
        holdout = _Rows(
            training.holdout if len(training.holdout) else training.before_holdout, ridge, share=0.2
        )
        parameters = self.parameters_for(training.problem, len(train.labels))
        rounds = parameters.pop("num_iterations")
        columns = train.useful_columns(parameters)
        curves: dict[str, Any] = {}
        callbacks = [
            lightgbm.early_stopping(PATIENCE, verbose=False),
            lightgbm.record_evaluation(curves),
            lambda state: worker.report_progress(0.8 * state.iteration / rounds),
        ]
        booster = lightgbm.train(
            parameters,
            train.dataset(columns),
            rounds,
            valid_sets=[holdout.dataset(columns)],
            callbacks=callbacks,
        )
        holdout_loss = next(iter(curves["valid_0"].values()))
        return FittedTrees(self, ridge.warm_start(training), [booster], holdout_loss)

    def load(self, folder: Path, problem: Problem) -> Forecaster:
        stored = json.loads((folder / "trees.json").read_text())
        boosters = [_lightgbm().Booster(model_str=text) for text in stored["boosters"]]
        return FittedTrees(self, FittedRidge.load(self, folder), boosters, stored["holdout_loss"])

    def parameters_for(self, problem: Problem, rows: int) -> dict[str, Any]:
        squared = {"objective": "l2", "learning_rate": 0.05}
        robust = {"objective": "huber", "alpha": 1.0, "metric": "l1", "learning_rate": 0.2}
        shape = {
            "num_iterations": BUDGETS[problem.effort].tree_rounds,
            "num_leaves": 63,
            "min_data_in_leaf": int(np.clip(rows // 1000, 20, 200)),
            "feature_fraction": 0.35,
            "max_bin": 63,
            "bin_construct_sample_cnt": 20_000,
            "boost_from_average": False,
        }
        return self.parameters((squared if problem.metric == "rmse" else robust) | shape)


@dataclass
class FittedTrees(Forecaster):
    model: Trees
    ridge: FittedRidge
    boosters: list["Booster"]  # their outputs add up; the first is the one that was stopped early
    holdout_loss: list[float]

    def warm_start(self, training: TrainingSet) -> Self:
        ridge, boosters = self.ridge.warm_start(training), list(self.boosters)
        if rounds := int(TOP_UP * training.warm_start_fraction * boosters[0].current_iteration()):
            rows = _Rows(training.windows, ridge, share=0.5 * training.warm_start_fraction)
            parameters = self.model.parameters_for(training.problem, len(rows.labels))
            parameters |= {"learning_rate": parameters["learning_rate"] / 2, "num_iterations": rounds}
            dataset = rows.dataset(_most_useful(boosters[0]), self._corrections(rows.inputs))
            boosters.append(_lightgbm().train(parameters, dataset))
        return type(self)(self.model, ridge, boosters, self.holdout_loss)

    def save(self, folder: Path) -> None:
        self.ridge.save(folder)
        texts = [booster.model_to_string() for booster in self.boosters]
        (folder / "trees.json").write_text(json.dumps({"boosters": texts, "holdout_loss": self.holdout_loss}))

    def summary(self) -> FitSummary:
        params = self.ridge.weights.size + sum(map(_count_leaves, self.boosters))
        return FitSummary(params=params, holdout_loss=self.holdout_loss)

    def forecast(self, windows: Windows) -> Forecast:
        return forecast_filled(windows, self.model, self._predict)

    def _predict(self, windows: FilledWindows) -> np.ndarray:
        features = Features.of(windows, self.ridge)
        return features.corrected(self._corrections(features.table(*features.every_pair)))

    def _corrections(self, inputs: np.ndarray) -> np.ndarray:
        outputs = [booster.predict(inputs, num_threads=worker.threads) for booster in self.boosters]
        return np.sum(outputs, axis=0)


class TreeClassifier(Classifier, _LightGbmSettings):
    def fit(self, folder: Path, inputs: np.ndarray, labels: np.ndarray) -> FitSummary:
        lightgbm = _lightgbm()
        defaults = {
            "objective": "multiclass",
            "num_class": int(labels.max()) + 1,
            "num_iterations": 600,
            "learning_rate": 0.05,
            "min_data_in_leaf": int(np.clip(len(labels) // 20, 2, 20)),
            "feature_fraction": 0.8,
        }
        parameters = self.parameters(defaults)
        train, held = (lightgbm.Dataset(inputs[rows], labels[rows]) for rows in hold_out(labels, self.seed))
        stop = lightgbm.early_stopping(30, verbose=False)
        rounds = lightgbm.train(parameters, train, valid_sets=[held], callbacks=[stop]).best_iteration
        booster = lightgbm.train(
            parameters | {"num_iterations": max(rounds, 1)}, lightgbm.Dataset(inputs, labels)
        )
        (folder / "trees.txt").write_text(booster.model_to_string())
        return FitSummary(params=_count_leaves(booster))

    def probabilities(self, folder: Path, inputs: np.ndarray) -> np.ndarray:
        return np.asarray(_lightgbm().Booster(model_str=(folder / "trees.txt").read_text()).predict(inputs))


class _Rows:
    """A sample of the observed (window, lead) pairs."""

    def __init__(self, windows: Windows, ridge: FittedRidge, share: float) -> None:
        most = int(share * BUDGETS[windows.problem.effort].tree_rows)
        features, window, lead = sample_pairs(windows, ridge.model, ridge, most)
        self.inputs, self.labels = features.table(window, lead), features.corrections[window, lead]
        self.weights = features.importance[window, 0] ** 2

    def useful_columns(self, parameters: dict[str, Any]) -> np.ndarray:
        """[columns] which are worth learning from."""
        if self.inputs.shape[1] <= MOST_COLUMNS:
            return np.ones(self.inputs.shape[1], bool)
        some = slice(None, None, math.ceil(len(self.labels) / PILOT_ROWS))
        pilot = _lightgbm().Dataset(self.inputs[some].copy(), self.labels[some], weight=self.weights[some])
        return _most_useful(_lightgbm().train(parameters, pilot, PILOT_ROUNDS))

    def dataset(self, columns: np.ndarray, start: np.ndarray | float = 0.0) -> "Dataset":
        """The other columns are zeroed, and LightGBM skips a constant one."""
        inputs = self.inputs if columns.all() else self.inputs * columns
        return _lightgbm().Dataset(inputs, self.labels - start, weight=self.weights / self.weights.mean())


def _most_useful(booster: "Booster") -> np.ndarray:
    """[columns] true for at most MOST_COLUMNS, by what their splits gained."""
    ranks = np.argsort(np.argsort(-booster.feature_importance("gain"), kind="stable"))
    return ranks < MOST_COLUMNS


def _count_leaves(booster: "Booster") -> int:
    lines = booster.model_to_string().splitlines()
    return sum(int(line.removeprefix("num_leaves=")) for line in lines if line.startswith("num_leaves="))


def _aliases() -> dict[str, list[str]]:
    """Every spelling of each of LightGBM's parameters, by its main name."""
    return _lightgbm().basic._ConfigAliases._get_all_param_aliases()


@functools.cache
def _lightgbm() -> ModuleType:
    """On first use, since it fails on a machine that has no OpenMP. Most of its load time is scikit-learn's."""
    try:
        with as_if_absent("sklearn") as is_partial:
            import lightgbm
    except OSError as error:
        cause = str(error).splitlines()[0]
        raise TrainingError(
            f"LightGBM could not be loaded ({cause}). It needs OpenMP: `brew install libomp` on macOS, "
            "or `apt install libgomp1` on Linux"
        ) from None
    if is_partial:  # a user's model that imports it must get the whole
        for name in [name for name in sys.modules if name.partition(".")[0] == "lightgbm"]:
            del sys.modules[name]
    return lightgbm
