"""Gradient-boosted trees that correct the ridge forecast, with a row for each window and lead."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import lightgbm
import numpy as np

from nightcast.models import worker
from nightcast.models.effort import BUDGETS
from nightcast.models.features import Features, sample_for_features
from nightcast.models.grid import Grid
from nightcast.models.interface import Facts, Training
from nightcast.models.ridge import Ridge
from nightcast.models.windows import Windows
from nightcast.schemas.models import ModelSpec
from nightcast.schemas.plan import Problem

PATIENCE = 25
# The share of the rounds that early stopping chose that is added whenever new rows are learned.
TOP_UP = 0.25
# Time grows with the columns, so of a wider table a short pilot fit picks this many.
MOST_COLUMNS = 128
PILOT_ROUNDS, PILOT_ROWS = 20, 20_000


@dataclass
class Trees:
    ridge: Ridge
    boosters: list[lightgbm.Booster]  # their outputs add up; the first is the one that was stopped early
    facts: Facts

    @classmethod
    def fit(cls, training: Training, spec: ModelSpec, problem: Problem, parent: Self | None) -> Self:
        earlier = parent or cls._stopped_early(training, spec, problem)
        ridge, boosters = Ridge.fit(training, spec, problem, earlier.ridge), list(earlier.boosters)
        if parent and (rounds := int(TOP_UP * training.renewal * boosters[0].current_iteration())):
            rows = _Rows(training.grid, training.everything, ridge, share=0.5 * training.renewal)
            settings = _settings(spec, problem, len(rows.labels))
            settings["learning_rate"] /= 2
            dataset = rows.dataset(_most_useful(boosters[0]), parent._correct(rows.inputs))
            boosters.append(lightgbm.train(settings, dataset, rounds))
        params = ridge.weights.size + sum(map(count_leaves, boosters))
        return cls(ridge, boosters, earlier.facts.model_copy(update={"params": params}))

    @classmethod
    def _stopped_early(cls, training: Training, spec: ModelSpec, problem: Problem) -> Self:
        ridge = Ridge.tuned(training, spec, problem)
        train = _Rows(training.grid, training.train, ridge, share=1.0)
        stop = training.holdout if len(training.holdout) else training.train
        holdout = _Rows(training.grid, stop, ridge, share=0.2)
        rounds = BUDGETS[problem.effort].tree_rounds
        curves: dict[str, Any] = {}
        settings = _settings(spec, problem, len(train.labels))
        columns = train.screened(settings)
        booster = lightgbm.train(
            settings,
            train.dataset(columns),
            rounds,
            valid_sets=[holdout.dataset(columns)],
            callbacks=[
                lightgbm.early_stopping(PATIENCE, verbose=False),
                lightgbm.record_evaluation(curves),
                lambda state: worker.report_progress(0.8 * state.iteration / rounds) and None,
            ],
        )
        (losses,) = curves["valid_0"].values()
        return cls(ridge, [booster], Facts(holdout_loss=losses))

    @classmethod
    def load(cls, folder: Path, spec: ModelSpec, problem: Problem) -> Self:
        stored = json.loads((folder / "trees.json").read_text())
        boosters = [lightgbm.Booster(model_str=text) for text in stored["boosters"]]
        return cls(Ridge.load(folder, spec, problem), boosters, Facts(holdout_loss=stored["holdout_loss"]))

    def save(self, folder: Path) -> None:
        self.ridge.save(folder)
        texts = [booster.model_to_string() for booster in self.boosters]
        (folder / "trees.json").write_text(
            json.dumps({"boosters": texts, "holdout_loss": self.facts.holdout_loss})
        )

    def forecast(self, grid: Grid, offsets: np.ndarray) -> np.ndarray:
        windows = Windows.at(grid, offsets, self.ridge.spec, self.ridge.problem)
        if not len(windows):
            return windows.spread_out(offsets, np.empty((0, 1)))
        features = Features.of(windows, self.ridge)
        inputs = _table(features, *np.indices(features.base.shape).reshape(2, -1))
        return windows.spread_out(offsets, features.corrected(self._correct(inputs)))

    def _correct(self, inputs: np.ndarray) -> np.ndarray:
        return np.sum(
            [booster.predict(inputs, num_threads=worker.threads) for booster in self.boosters], axis=0
        )


class _Rows:
    """A sample of the observed (window, lead) pairs."""

    def __init__(self, grid: Grid, offsets: np.ndarray, ridge: Ridge, share: float) -> None:
        spec, problem = ridge.spec, ridge.problem
        most = int(share * BUDGETS[problem.effort].tree_rows)
        rng = np.random.default_rng([spec.seed or 0, len(offsets)])
        windows = sample_for_features(grid, offsets, spec, problem)
        # A few leads of many windows teach more than every lead of a few.
        windows = windows.thinned(most // min(problem.horizon, 10), rng)
        features = Features.of(windows, ridge)
        corrections = features.corrections
        seen = np.flatnonzero(~np.isnan(corrections))
        window, lead = np.divmod(np.sort(rng.permutation(seen)[:most]), problem.horizon)
        self.inputs, self.labels = _table(features, window, lead), corrections[window, lead]
        self.weights = features.importance[window, 0] ** 2

    def screened(self, settings: dict[str, Any]) -> np.ndarray:
        """[columns] which are worth learning from."""
        if self.inputs.shape[1] <= MOST_COLUMNS:
            return np.ones(self.inputs.shape[1], bool)
        some = slice(None, None, -(-len(self.labels) // PILOT_ROWS))
        pilot = lightgbm.Dataset(self.inputs[some].copy(), self.labels[some], weight=self.weights[some])
        return _most_useful(lightgbm.train(settings, pilot, PILOT_ROUNDS))

    def dataset(self, columns: np.ndarray, start: np.ndarray | float = 0.0) -> lightgbm.Dataset:
        """The other columns are zeroed, and LightGBM skips a constant one."""
        weights = self.weights / self.weights.mean()
        return lightgbm.Dataset(self.inputs * columns, self.labels - start, weight=weights)


def _most_useful(booster: lightgbm.Booster) -> np.ndarray:
    """[columns] true for at most MOST_COLUMNS, by what their splits gained."""
    return np.argsort(np.argsort(-booster.feature_importance("gain"), kind="stable")) < MOST_COLUMNS


def _table(features: Features, window: np.ndarray, lead: np.ndarray) -> np.ndarray:
    return np.concatenate([features.leads[window, lead], features.context[window]], axis=1)


def count_leaves(booster: lightgbm.Booster) -> int:
    lines = booster.model_to_string().splitlines()
    return sum(int(line.removeprefix("num_leaves=")) for line in lines if line.startswith("num_leaves="))


def _settings(spec: ModelSpec, problem: Problem, rows: int) -> dict[str, Any]:
    loss = (
        {"objective": "l2"}
        if problem.metric == "rmse"
        else {"objective": "huber", "alpha": 1.0, "metric": "l1"}
    )
    return loss | {
        "learning_rate": spec.learning_rate or (0.05 if problem.metric == "rmse" else 0.2),
        "num_leaves": 63,
        "min_data_in_leaf": int(np.clip(rows // 1000, 20, 200)),
        "feature_fraction": 0.5,
        "max_bin": 63,
        "boost_from_average": False,
        **repeatable(spec),
    }


def repeatable(spec: ModelSpec) -> dict[str, Any]:
    """The settings under which LightGBM gives the same trees on any number of threads."""
    return {
        "seed": spec.seed or 0,
        "deterministic": True,
        "force_col_wise": True,
        "num_threads": worker.threads,
        "verbosity": -1,
    }
