"""The networks' layers, all of them stock Keras."""

import math

import keras
import numpy as np
from keras import KerasTensor, layers

from nightcast.models.keras_parameters import RECURRENT_LAYERS
from nightcast.models.network_settings import NetworkSettings

DEFAULT_UNITS = (64,)


def build_plain(spec: NetworkSettings, input_shape: tuple[int, ...], outputs: int) -> keras.Model:
    """The hidden layers and a linear `Dense(outputs)`, on (lookback, features) or (features,)."""
    inputs = keras.Input(input_shape)
    network = keras.Model(inputs, layers.Dense(outputs)(hidden_layers(spec, inputs)), name=spec.kind)
    if spec.init == "pytorch":
        start_as_pytorch(network.layers, spec.seed)
    return network


def start_as_pytorch(stack: list[layers.Layer], seed: int | None) -> None:
    """Draw weights and biases from U(−k, k): k is 1/√inputs, or 1/√units in a recurrent layer.

    Keras starts biases at 0, and weights up to 2.4 times as wide. The draws are those that PyTorch makes
    after `manual_seed(seed)`: 24 bits at a time from a Mersenne Twister, with the axes reversed.
    """
    twister = np.random.RandomState(seed)

    def uniform(shape: tuple[int, ...]) -> np.ndarray:
        bits = twister.randint(2**32, size=shape[::-1], dtype=np.uint32) % 2**24
        return (2 * bits / 2**24 - 1).T

    for layer in (layer for layer in stack if layer.weights):
        recurrent = getattr(layer, "forward_layer", layer)
        fan_in = recurrent.units if isinstance(recurrent, layers.RNN) else math.prod(layer.kernel.shape[:-1])
        layer.set_weights([uniform(tuple(weight.shape)) / math.sqrt(fan_in) for weight in layer.weights])


def hidden_layers(spec: NetworkSettings, x: KerasTensor) -> KerasTensor:
    """Apply the spec's stack to (batch, steps, features) or (batch, features); return (batch, width).

    A stack that reads a sequence takes a row of features as that many steps of one value.
    """
    units = spec.units or DEFAULT_UNITS
    if spec.kind == "mlp":
        return _dense(spec, units, _flat(x))
    if len(x.shape) == 2:
        x = layers.Reshape((x.shape[1], 1))(x)
    if spec.kind == "cnn":
        return _flat(_convolutions(spec, units, x))
    if spec.kind == "cnn_rnn":
        return _flat(_recurrent(spec, spec.cell, units, _convolutions(spec, (spec.filters,), x)))
    return _flat(_recurrent(spec, spec.kind, units, x))


def _dense(spec: NetworkSettings, units: tuple[int, ...], x: KerasTensor) -> KerasTensor:
    for width in units:
        x = _dropout(
            spec, layers.Dense(width, activation=spec.activation or "relu", **spec.layer_settings)(x)
        )
    return x


def _convolutions(spec: NetworkSettings, filters: tuple[int, ...], x: KerasTensor) -> KerasTensor:
    for width in filters:
        layer = layers.Conv1D(
            width,
            spec.kernel_size,
            padding="causal",  # keeps the length, so that any depth fits any lookback
            data_format="channels_last",
            activation=spec.activation or "relu",
            **(spec.layer_settings if spec.kind == "cnn" else {}),
        )
        x = _dropout(spec, layer(x))
    return x


def _recurrent(spec: NetworkSettings, cell: str, units: tuple[int, ...], x: KerasTensor) -> KerasTensor:
    for depth, width in enumerate(units, start=1):
        layer = RECURRENT_LAYERS[cell](
            width,
            activation=spec.activation or "tanh",
            return_sequences=spec.flatten or depth < len(units),
            **spec.layer_settings,
        )
        x = _dropout(spec, (layers.Bidirectional(layer) if spec.bidirectional else layer)(x))
    return x


def _dropout(spec: NetworkSettings, x: KerasTensor) -> KerasTensor:
    return layers.Dropout(spec.dropout)(x) if spec.dropout else x


def _flat(x: KerasTensor) -> KerasTensor:
    return layers.Flatten("channels_last")(x) if len(x.shape) > 2 else x
