"""`recipe: auto`: a network that corrects the ridge forecast, and starts by correcting nothing.

The spec's layers read the centred window (a recurrent or convolutional stack reads a season a step). Their
summary is spread over the leads, where one small shared network joins it with each lead's own inputs.
"""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Self

import keras
import numpy as np
import tensorflow as tf
from keras import layers

from nightcast.models.contract import FitSummary, Forecaster, TrainingSet
from nightcast.models.features import Features, sample_for_features
from nightcast.models.filled_windows import FilledWindows, forecast_filled
from nightcast.models.forecast import Forecast
from nightcast.models.networks import stopping
from nightcast.models.networks.layers import hidden_layers, start_as_pytorch
from nightcast.models.networks.stopping import CarefulTrainer, EarlyStop, loss_for, train_forecaster
from nightcast.models.networks.stored import FILE, apply_network, load_network, training_with
from nightcast.models.networks.trainer import Examples
from nightcast.models.ridge import FittedRidge
from nightcast.models.windows import Windows

if TYPE_CHECKING:
    from nightcast.models.network import Network

WIDTH = 48
LEADS_AN_EXAMPLE = 12
MOST_KNOTS = 24
MOST_SEGMENTS = 8


@dataclass
class ResidualNetwork(Forecaster):
    model: "Network"
    ridge: FittedRidge
    network: keras.Model
    stop: EarlyStop

    @classmethod
    def fit(cls, model: "Network", training: TrainingSet) -> Self:
        ridge = FittedRidge.fit_before_holdout(model, training)
        windows = sample_for_features(training.windows, model)
        features = Features.of(windows, ridge)
        examples, groups = _examples(features)
        with training_with(model.seed):
            network = _build(model, features)
            stop = train_forecaster(network, examples, windows.offsets.repeat(groups), model, training)
        return cls(model, ridge, network, stop)

    def warm_start(self, training: TrainingSet) -> Self:
        model, ridge = self.model, self.ridge.warm_start(training)
        if batches := self.stop.top_up_batches(training.warm_start_fraction):
            most = max(batches * (model.batch_size or stopping.BATCH_SIZE) // 2, 1)
            windows = sample_for_features(training.windows, model).thinned(
                most, np.random.default_rng(model.seed)
            )
            examples, groups = _examples(Features.of(windows, ridge))
            with training_with(model.seed):
                trainer = CarefulTrainer(
                    self.network, examples, model, loss_for(model, training.problem), batches
                )
                trainer.top_up(groups * len(windows), batches)
        return replace(self, ridge=ridge)

    @classmethod
    def load(cls, model: "Network", folder: Path) -> Self:
        stop = EarlyStop.read(folder / stopping.FILE)
        return cls(model, FittedRidge.load(model, folder), load_network(folder), stop)

    def save(self, folder: Path) -> None:
        self.ridge.save(folder)
        self.network.save(folder / FILE)
        self.stop.write(folder / stopping.FILE)

    def summary(self) -> FitSummary:
        return self.stop.facts

    def forecast(self, windows: Windows) -> Forecast:
        return forecast_filled(windows, self.model, self._predict)

    def _predict(self, windows: FilledWindows) -> np.ndarray:
        features, knots = Features.of(windows, self.ridge), _knots(windows.horizon)
        inputs = [
            *_inputs(features).values(),
            features.leads,
            np.broadcast_to(knots, (len(windows), *knots.shape)),
        ]
        return features.corrected(apply_network(self.network, inputs)[:, :, 0] / features.importance)


def _inputs(features: Features) -> dict[str, np.ndarray]:
    """What is the same for all of a window's leads."""
    windows = features.windows
    history, season = windows.history, windows.season
    length = history.shape[1]
    width = season if season > 1 else math.ceil(length / MOST_SEGMENTS)
    width *= math.ceil(length / (width * MOST_SEGMENTS))
    centred = (history - windows.last) / windows.spread
    segments = centred[:, length % width :].reshape(len(history), -1, width)
    return {"window": segments, "context": features.context, "importance": features.importance}


def _knots(horizon: int) -> np.ndarray:
    """[H, knots] each lead as a blend of the two nearest of some evenly spaced leads."""
    count = min(horizon, MOST_KNOTS)
    distance = np.linspace(0, count - 1, horizon)[:, None] - np.arange(count)
    return np.maximum(1 - np.abs(distance), 0).astype(np.float32)


def _build(spec: "Network", features: Features) -> keras.Model:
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
    network = keras.Model([window, context, importance, leads, knots], weighed)
    if spec.init == "pytorch":
        # The last layer with weights stays at zero, so that the network starts by correcting nothing.
        start_as_pytorch([layer for layer in network.layers if layer.weights][:-1], spec.seed)
    return network


def _examples(features: Features) -> tuple[Examples, int]:
    """Neighbouring leads teach alike, so an example is a window with one of `groups` combs of leads."""
    horizon = features.leads.shape[1]
    groups = math.ceil(horizon / LEADS_AN_EXAMPLE)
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
