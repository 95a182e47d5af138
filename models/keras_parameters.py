"""The parameters of Keras's own that a study may set."""

import inspect

from nightcast.models.backend import importing_keras

with importing_keras():
    import keras
    from keras import layers

RECURRENT_LAYERS = {"rnn": layers.SimpleRNN, "lstm": layers.LSTM, "gru": layers.GRU}
SET_BY_THE_STACK = {"kwargs", "padding", "data_format", "return_sequences", "return_state", "stateful"}


def layer_parameters(kind: str) -> set[str]:
    layer = ({"mlp": layers.Dense, "cnn": layers.Conv1D} | RECURRENT_LAYERS)[kind]
    return set(inspect.signature(layer).parameters) - SET_BY_THE_STACK


def optimizer_parameters(name: str) -> set[str]:
    return set(inspect.signature(type(keras.optimizers.get(name))).parameters) - {"kwargs", "name"}
