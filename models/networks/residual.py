"""`recipe: auto`: a network that corrects the ridge forecast, and starts by correcting nothing.

The spec's layers read the centred window (a recurrent or convolutional stack reads a season a step). Their
summary is spread over the leads, where one small shared network joins it with each lead's own inputs.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import keras
import numpy as np
import tensorflow as tf
from keras import layers

from nightcast.models.effort import BUDGETS
from nightcast.models.features import Features, sample_for_features
from nightcast.models.grid import Grid
from nightcast.models.interface import Facts, Training
from nightcast.models.networks.plain import hidden_layers
from nightcast.models.networks.stopping import BATCH_SIZE, careful_trainer, stop_early, top_up
from nightcast.models.networks.stored import FILE, load_network, tensorflow_for
from nightcast.models.networks.trainer import Examples, predict
from nightcast.models.ridge import Ridge
from nightcast.models.windows import Windows
from nightcast.schemas.base import Document
from nightcast.schemas.models import ModelSpec
from nightcast.schemas.plan import Problem

INPUTS = ("window", "context", "leads", "importance")
MOST_EPOCHS = 30
MOST_SEGMENTS = 16
# The share of the steps that early stopping chose that is added whenever new rows are learned.
TOP_UP = 0.3


class _Stopped(Document):
    steps: int
    facts: Facts


@dataclass
class Residual:
    ridge: Ridge
    network: keras.Model
    steps: int  # how many steps of training did best on the holdout
    facts: Facts

    @classmethod
    def fit(cls, training: Training, spec: ModelSpec, problem: Problem, parent: Self | None) -> Self:
        ridge = (
            Ridge.fit(training, spec, problem, parent.ridge)
            if parent
            else Ridge.tuned(training, spec, problem)
        )
        windows = sample_for_features(training.grid, training.everything, spec, problem)
        features = Features.of(windows, ridge)
        with tensorflow_for(spec.seed):
            network = parent.network if parent else _build(spec, _inputs(features))
            loss = spec.loss or ("mse" if problem.metric == "rmse" else "mae")
            trainer = careful_trainer(network, _examples(features), spec, loss)
            if parent:
                steps, facts = parent.steps, parent.facts
            else:
                early, late = (
                    np.flatnonzero(np.isin(windows.offsets, part))
                    for part in (training.train, training.holdout)
                )
                most = min(MOST_EPOCHS * -(-len(early) // BATCH_SIZE), BUDGETS[problem.effort].network_steps)
                steps, facts = stop_early(network, trainer, early, late, spec, most)
            if TOP_UP * steps >= 3:
                top_up(network, trainer, len(windows), spec, int(TOP_UP * steps))
        return cls(ridge, network, steps, facts)

    @classmethod
    def load(cls, folder: Path, spec: ModelSpec, problem: Problem) -> Self:
        stopped = _Stopped.read(folder / "stopped.json")
        return cls(Ridge.load(folder, spec, problem), load_network(folder), stopped.steps, stopped.facts)

    def save(self, folder: Path) -> None:
        self.ridge.save(folder)
        self.network.save(folder / FILE)
        _Stopped(steps=self.steps, facts=self.facts).write(folder / "stopped.json")

    def forecast(self, grid: Grid, offsets: np.ndarray) -> np.ndarray:
        windows = Windows.at(grid, offsets, self.ridge.spec, self.ridge.problem)
        if not len(windows):
            return windows.spread_out(offsets, np.empty((0, 1)))
        features = Features.of(windows, self.ridge)
        with tensorflow_for(self.ridge.spec.seed):
            corrections = predict(self.network, _inputs(features)) / features.importance
        return windows.spread_out(offsets, features.corrected(np.nan_to_num(corrections, nan=np.inf)))


def _inputs(features: Features) -> list[np.ndarray]:
    windows = features.windows
    history, season = windows.history, windows.season
    length = history.shape[1]
    width = season if season > 1 else -(-length // MOST_SEGMENTS)
    width *= -(-length // (width * MOST_SEGMENTS))
    centred = (history - windows.last) / windows.spread
    segments = centred[:, length % width :].reshape(len(history), -1, width)
    return [segments, features.context, features.leads, features.importance]


def _build(spec: ModelSpec, examples: list[np.ndarray]) -> keras.Model:
    window, context, leads, importance = (
        keras.Input(x.shape[1:], name=n) for x, n in zip(examples, INPUTS, strict=True)
    )
    horizon, width = leads.shape[1], 48
    stack = spec if spec.units else spec.model_copy(update={"units": (128,) if spec.kind == "mlp" else (64,)})
    summary = layers.Dense(64, activation="relu")(
        layers.Concatenate()([hidden_layers(stack, window), context])
    )
    by_lead = layers.Reshape((horizon, 4))(layers.Dense(horizon * 4)(summary))
    shared = layers.Reshape((1, width))(layers.Dense(width)(layers.Concatenate()([summary, context])))
    joined = layers.Add()([layers.Dense(width)(layers.Concatenate()([leads, by_lead])), shared])
    hidden = layers.Dense(width // 2, activation="relu")(layers.ReLU()(joined))
    corrections = layers.Flatten()(layers.Dense(1, kernel_initializer="zeros")(hidden))
    return keras.Model([window, context, leads, importance], layers.Multiply()([corrections, importance]))


def _examples(features: Features) -> Examples:
    inputs = dict(zip(INPUTS, _inputs(features), strict=True))

    def gather(arrays: dict[str, tf.Tensor], batch: tf.Tensor) -> tuple[list[tf.Tensor], tf.Tensor]:
        return [tf.gather(arrays[name], batch) for name in INPUTS], tf.gather(arrays["targets"], batch)

    return Examples(inputs | {"targets": features.corrections * features.importance}, gather)
