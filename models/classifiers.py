"""Classifiers. Inputs are [rows, features] with NaN where missing; labels count from 0."""

import json
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
from scipy.special import softmax

from nightcast.models.interface import Facts
from nightcast.schemas.models import NETWORKS, ModelSpec


def fit_classifier(folder: Path, spec: ModelSpec, inputs: np.ndarray, labels: np.ndarray) -> Facts:
    """Fit a model and save it in the folder, without pickle."""
    if spec.kind in NETWORKS:
        from nightcast.models.networks.classifier import fit_network

        return fit_network(folder, spec, with_flags(inputs, spec), labels)
    fits: dict[str, Callable[..., Facts]] = {
        "majority": _fit_majority,
        "logistic": _fit_logistic,
        "trees": _fit_trees,
    }
    return fits[spec.kind](folder, spec, inputs, labels)


def probabilities(folder: Path, spec: ModelSpec, inputs: np.ndarray) -> np.ndarray:
    """[rows, classes]"""
    if spec.kind in NETWORKS:
        from nightcast.models.networks.classifier import logits

        return softmax(logits(folder, with_flags(inputs, spec)).astype(float), axis=1)
    if spec.kind == "trees":
        import lightgbm

        return np.asarray(lightgbm.Booster(model_str=(folder / "trees.txt").read_text()).predict(inputs))
    linear = json.loads((folder / "linear.json").read_text())
    return softmax(with_flags(inputs, spec) @ np.array(linear["weights"]) + linear["bias"], axis=1)


def with_flags(inputs: np.ndarray, spec: ModelSpec) -> np.ndarray:
    """Missing values as zero, the mean of a z-score, and but for a plain network a flag for each."""
    flags = np.isnan(inputs[:, : 0 if spec.recipe == "plain" else None])
    return np.concatenate([np.nan_to_num(inputs), flags], axis=1, dtype=np.float32)


def hold_out(labels: np.ndarray, seed: int | None) -> tuple[np.ndarray, np.ndarray]:
    """Training rows, and a fifth of each class to decide when to stop."""
    order = np.random.default_rng(seed).permutation(len(labels))
    order = order[np.argsort(labels[order], kind="stable")]
    held = order[4::5]
    return np.setdiff1d(order, held), held if len(held) else order


def _fit_majority(folder: Path, spec: ModelSpec, inputs: np.ndarray, labels: np.ndarray) -> Facts:
    _save_linear(folder, np.zeros((2 * inputs.shape[1], labels.max() + 1)), np.log(np.bincount(labels)))
    return Facts()


def _fit_logistic(folder: Path, spec: ModelSpec, inputs: np.ndarray, labels: np.ndarray) -> Facts:
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import GridSearchCV

    model, folds = LogisticRegression(max_iter=300), min(5, np.bincount(labels).min())
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # separable classes never converge, and need not
        if folds >= 2 and len(labels) <= 20_000:
            search = GridSearchCV(model, {"C": [0.01, 0.1, 1, 10, 100]}, scoring="neg_log_loss", cv=folds)
            model = search.fit(with_flags(inputs, spec), labels).best_estimator_
        else:
            model.fit(with_flags(inputs, spec), labels)
    weights, bias = model.coef_.T, model.intercept_
    if len(bias) == 1:  # two classes: the first has the logit 0
        weights, bias = np.pad(weights, ((0, 0), (1, 0))), np.pad(bias, (1, 0))
    _save_linear(folder, weights, bias)
    return Facts(params=model.coef_.size + model.intercept_.size)


def _fit_trees(folder: Path, spec: ModelSpec, inputs: np.ndarray, labels: np.ndarray) -> Facts:
    import lightgbm

    from nightcast.models.trees import count_leaves, repeatable

    settings = repeatable(spec) | {
        "objective": "multiclass",
        "num_class": int(labels.max()) + 1,
        "learning_rate": spec.learning_rate or 0.05,
        "min_data_in_leaf": int(np.clip(len(labels) // 20, 2, 20)),
        "feature_fraction": 0.8,
    }
    train, held = (lightgbm.Dataset(inputs[rows], labels[rows]) for rows in hold_out(labels, spec.seed))
    stop: list[Callable] = [lightgbm.early_stopping(30, verbose=False)]
    rounds = lightgbm.train(settings, train, 600, valid_sets=[held], callbacks=stop).best_iteration
    booster = lightgbm.train(settings, lightgbm.Dataset(inputs, labels), max(rounds, 1))
    (folder / "trees.txt").write_text(booster.model_to_string())
    return Facts(params=count_leaves(booster))


def _save_linear(folder: Path, weights: np.ndarray, bias: np.ndarray) -> None:
    (folder / "linear.json").write_text(json.dumps({"weights": weights.tolist(), "bias": bias.tolist()}))
