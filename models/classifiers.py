"""The linear classifiers, and what all classifiers share."""

import json
import warnings
from pathlib import Path

import numpy as np

from nightcast.models.contract import Classifier, FitSummary
from nightcast.models.library_settings import LibrarySettings

MOST_ROWS_TO_SEARCH = 20_000


class _Linear(Classifier):
    def probabilities(self, folder: Path, inputs: np.ndarray) -> np.ndarray:
        from scipy.special import softmax

        linear = json.loads((folder / "linear.json").read_text())
        return softmax(with_missing_flags(inputs) @ np.array(linear["weights"]) + linear["bias"], axis=1)

    @staticmethod
    def _save(folder: Path, weights: np.ndarray, bias: np.ndarray) -> None:
        (folder / "linear.json").write_text(json.dumps({"weights": weights.tolist(), "bias": bias.tolist()}))


class Majority(_Linear):
    def fit(self, folder: Path, inputs: np.ndarray, labels: np.ndarray) -> FitSummary:
        self._save(folder, np.zeros((2 * inputs.shape[1], labels.max() + 1)), np.log(np.bincount(labels)))
        return FitSummary()


class Logistic(_Linear, LibrarySettings):
    def library_parameters(self) -> set[str]:
        from sklearn.linear_model import LogisticRegression

        return set(LogisticRegression().get_params())

    def fit(self, folder: Path, inputs: np.ndarray, labels: np.ndarray) -> FitSummary:
        from sklearn.linear_model import LogisticRegression
        from sklearn.model_selection import GridSearchCV

        model = LogisticRegression(**{"max_iter": 300} | self.library_settings)
        folds = min(5, np.bincount(labels).min())
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # separable classes never converge, and need not
            if folds >= 2 and len(labels) <= MOST_ROWS_TO_SEARCH and "C" not in self.library_settings:
                search = GridSearchCV(model, {"C": [0.01, 0.1, 1, 10, 100]}, scoring="neg_log_loss", cv=folds)
                model = search.fit(with_missing_flags(inputs), labels).best_estimator_
            else:
                model.fit(with_missing_flags(inputs), labels)
        weights, bias = model.coef_.T, model.intercept_
        if len(bias) == 1:  # two classes: the first has the logit 0
            weights, bias = np.pad(weights, ((0, 0), (1, 0))), np.pad(bias, (1, 0))
        self._save(folder, weights, bias)
        return FitSummary(params=model.coef_.size + model.intercept_.size)


def with_missing_flags(inputs: np.ndarray) -> np.ndarray:
    """Missing values as zero, the mean of a z-score, and a flag for each column that says so."""
    return np.concatenate([np.nan_to_num(inputs), np.isnan(inputs)], axis=1, dtype=np.float32)


def hold_out(labels: np.ndarray, seed: int | None) -> tuple[np.ndarray, np.ndarray]:
    """Training rows, and a fifth of each class to decide when to stop."""
    order = np.random.default_rng(seed).permutation(len(labels))
    order = order[np.argsort(labels[order], kind="stable")]
    held = order[4::5]
    return np.setdiff1d(order, held), held if len(held) else order
