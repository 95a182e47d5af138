"""The textbook networks, in stock Keras layers."""

import keras
from keras import KerasTensor, layers

from nightcast.schemas.models import ModelSpec

DEFAULT_UNITS = (64,)
RECURRENT_LAYERS = {"rnn": layers.SimpleRNN, "lstm": layers.LSTM, "gru": layers.GRU}


def build_plain(spec: ModelSpec, input_shape: tuple[int, ...], outputs: int) -> keras.Model:
    """The hidden layers and a linear `Dense(outputs)`, on (lookback, features) or (features,)."""
    inputs = keras.Input(input_shape)
    return keras.Model(inputs, layers.Dense(outputs)(hidden_layers(spec, inputs)), name=spec.kind)


def hidden_layers(spec: ModelSpec, x: KerasTensor) -> KerasTensor:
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


def _dense(spec: ModelSpec, units: tuple[int, ...], x: KerasTensor) -> KerasTensor:
    for width in units:
        x = _dropout(spec, layers.Dense(width, activation=spec.activation or "relu")(x))
    return x


def _convolutions(spec: ModelSpec, filters: tuple[int, ...], x: KerasTensor) -> KerasTensor:
    for width in filters:
        # Causal padding keeps the length, so that any depth fits any lookback.
        layer = layers.Conv1D(width, spec.kernel_size, padding="causal", activation=spec.activation or "relu")
        x = _dropout(spec, layer(x))
    return x


def _recurrent(spec: ModelSpec, cell: str, units: tuple[int, ...], x: KerasTensor) -> KerasTensor:
    for depth, width in enumerate(units, start=1):
        layer = RECURRENT_LAYERS[cell](
            width, activation=spec.activation or "tanh", return_sequences=spec.flatten or depth < len(units)
        )
        x = _dropout(spec, (layers.Bidirectional(layer) if spec.bidirectional else layer)(x))
    return x


def _dropout(spec: ModelSpec, x: KerasTensor) -> KerasTensor:
    return layers.Dropout(spec.dropout)(x) if spec.dropout else x


def _flat(x: KerasTensor) -> KerasTensor:
    return layers.Flatten()(x) if len(x.shape) > 2 else x
