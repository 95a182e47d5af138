"""`recipe: auto`: a network that corrects the ridge forecast, and starts by correcting nothing.

The spec's layers read the centred window (a recurrent or convolutional stack reads a season a step). Their
summary is spread over the leads, where one small shared network joins it with each lead's own inputs.
"""

from dataclasses import dataclass, replace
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
from nightcast.models.networks.trainer import Examples, Loss, predict
from nightcast.models.ridge import Ridge
from nightcast.models.windows import Windows
from nightcast.schemas.base import Document
from nightcast.schemas.models import ModelSpec
from nightcast.schemas.plan import Problem

WIDTH = 48
LEADS_AN_EXAMPLE = 12
MOST_KNOTS = 24
MOST_EPOCHS = 30
MOST_SEGMENTS = 8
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
        if parent:
            return parent._gone_on(training, spec, problem)
        ridge = Ridge.tuned(training, spec, problem)
        windows = sample_for_features(training.grid, training.everything, spec, problem)
        features = Features.of(windows, ridge)
        examples, groups = _examples(features)
        early, late = (
            np.flatnonzero(np.isin(windows.offsets, part).repeat(groups))
            for part in (training.train, training.holdout)
        )
        most = min(MOST_EPOCHS * -(-len(early) // BATCH_SIZE), BUDGETS[problem.effort].network_steps)
        with tensorflow_for(spec.seed):
            network = _build(spec, features)
            trainer = careful_trainer(network, examples, spec, _loss(spec, problem), most)
            steps, facts = stop_early(network, trainer, early, late, spec, most)
            top_up(network, trainer, groups * len(windows), spec, int(TOP_UP * steps))
        return cls(ridge, network, steps, facts)

    def _gone_on(self, training: Training, spec: ModelSpec, problem: Problem) -> Self:
        ridge = Ridge.fit(training, spec, problem, self.ridge)
        # A network that had nothing to add has no steps, so only the ridge learns the new rows.
        if steps := int(TOP_UP * training.renewal * self.steps):
            windows = sample_for_features(training.grid, training.everything, spec, problem)
            most = max(steps * (spec.batch_size or BATCH_SIZE) // 2, 1)
            windows = windows.thinned(most, np.random.default_rng(spec.seed))
            examples, groups = _examples(Features.of(windows, ridge))
            with tensorflow_for(spec.seed):
                trainer = careful_trainer(self.network, examples, spec, _loss(spec, problem), steps)
                top_up(self.network, trainer, groups * len(windows), spec, steps)
        return replace(self, ridge=ridge)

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
            knots = _knots(features.base.shape[1])
            inputs = [
                *_inputs(features).values(),
                features.leads,
                np.broadcast_to(knots, (len(windows), *knots.shape)),
            ]
            corrections = predict(self.network, inputs)[:, :, 0] / features.importance
        return windows.spread_out(offsets, features.corrected(np.nan_to_num(corrections, nan=np.inf)))


def _loss(spec: ModelSpec, problem: Problem) -> Loss:
    return spec.loss or ("mse" if problem.metric == "rmse" else "huber")


def _inputs(features: Features) -> dict[str, np.ndarray]:
    """What is the same for all of a window's leads."""
    windows = features.windows
    history, season = windows.history, windows.season
    length = history.shape[1]
    width = season if season > 1 else -(-length // MOST_SEGMENTS)
    width *= -(-length // (width * MOST_SEGMENTS))
    centred = (history - windows.last) / windows.spread
    segments = centred[:, length % width :].reshape(len(history), -1, width)
    return {"window": segments, "context": features.context, "importance": features.importance}


def _knots(horizon: int) -> np.ndarray:
    """[H, knots] each lead as a blend of the two nearest of some evenly spaced leads."""
    count = min(horizon, MOST_KNOTS)
    distance = np.linspace(0, count - 1, horizon)[:, None] - np.arange(count)
    return np.maximum(1 - np.abs(distance), 0).astype(np.float32)


def _build(spec: ModelSpec, features: Features) -> keras.Model:
    window, context, importance = (keras.Input(x.shape[1:], name=n) for n, x in _inputs(features).items())
    horizon, count = features.leads.shape[1:]
    leads = keras.Input((None, count), name="leads")
    knots = keras.Input((None, min(horizon, MOST_KNOTS)), name="knots")

    stack = spec if spec.units else spec.model_copy(update={"units": (96,) if spec.kind == "mlp" else (48,)})
    summary = layers.Dense(64, activation="relu")(
        layers.Concatenate()([hidden_layers(stack, window), context])
    )
    at_knots = layers.Reshape((knots.shape[2], 4))(layers.Dense(knots.shape[2] * 4)(summary))
    by_lead = layers.Concatenate()([leads, layers.Dot(axes=(2, 1))([knots, at_knots])])
    shared = layers.Reshape((1, WIDTH))(layers.Dense(WIDTH)(layers.Concatenate()([summary, context])))
    joined = layers.ReLU()(layers.Add()([layers.Dense(WIDTH, use_bias=False)(by_lead), shared]))
    corrections = layers.Dense(1, kernel_initializer="zeros")(
        layers.Dense(WIDTH // 2, activation="relu")(joined)
    )
    weighed = layers.Multiply()([corrections, layers.Reshape((1, 1))(importance)])
    return keras.Model([window, context, importance, leads, knots], weighed)


def _examples(features: Features) -> tuple[Examples, int]:
    """Neighbouring leads teach alike, so an example is a window with one of `groups` combs of leads."""
    horizon = features.leads.shape[1]
    groups = -(-horizon // LEADS_AN_EXAMPLE)
    combs = np.minimum(np.arange(groups)[:, None] + np.arange(0, horizon, groups), horizon - 1)
    whole = _inputs(features)
    arrays = whole | {
        "leads": features.leads.reshape(-1, features.leads.shape[2]),
        "targets": (features.corrections * features.importance).reshape(-1),
        "knots": _knots(horizon),
        "combs": combs.astype(np.int32),
    }

    def gather(arrays: dict[str, tf.Tensor], batch: tf.Tensor) -> tuple[list[tf.Tensor], tf.Tensor]:
        window, leads = batch // groups, tf.gather(arrays["combs"], batch % groups)
        rows = window[:, None] * horizon + leads
        inputs = [tf.gather(arrays[name], window) for name in whole]
        inputs += [tf.gather(arrays["leads"], rows), tf.gather(arrays["knots"], leads)]
        return inputs, tf.gather(arrays["targets"], rows)

    return Examples(arrays, gather), groups
