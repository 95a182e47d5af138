"""The swapped layers' outputs and gradients against the stock layers'."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from keras import layers

from nightcast.models.networks import recurrence
from nightcast.models.networks.dropout import drop
from nightcast.models.networks.fast import FastNetwork

CELLS = [layers.SimpleRNN, layers.LSTM, layers.GRU]
RARE_ACTIVATIONS = [
    pytest.param(name, marks=pytest.mark.slow)
    for name in ("gelu", "sigmoid", "elu", "selu", "silu", "linear")
]


def assert_matches_stock(*stack, steps=5):
    keras.utils.set_random_seed(0)
    inputs = outputs = keras.Input((steps, 3))
    for layer in stack:
        outputs = layer(outputs)
    network = keras.Model(inputs, outputs)
    random = np.random.default_rng(0)
    network.set_weights([random.normal(0, 0.4, weight.shape) for weight in network.weights])
    x = random.normal(size=(7, steps, 3)).astype("float32")
    x[0, -1] = 0  # a step for Masking to skip
    x = tf.constant(x)

    def output_and_gradients(function):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = function()
            loss = tf.reduce_sum(tf.sin(y))
        return [y, *map(tf.convert_to_tensor, tape.gradient(loss, [x, *network.trainable_weights]))]

    fast = FastNetwork(network)
    stock = output_and_gradients(lambda: network(x))
    ours = output_and_gradients(lambda: fast([x], tf.constant(0)))
    for one, other in zip([fast([x]), *ours], [stock[0], *stock], strict=True):
        np.testing.assert_allclose(one, other, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("cell", CELLS)
@pytest.mark.parametrize("activation", ["tanh", "relu", *RARE_ACTIVATIONS])
def test_every_activation(cell, activation):
    layer = cell(4, activation=activation)
    assert recurrence.covers(layer)
    assert_matches_stock(layer)


@pytest.mark.parametrize("cell", CELLS)
@pytest.mark.parametrize("sequences", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_stacked_and_bidirectional(cell, sequences):
    stack = [layers.Bidirectional(cell(4, return_sequences=each)) for each in (True, sequences)]
    assert all(map(recurrence.covers, stack))
    assert_matches_stock(*stack)


@pytest.mark.parametrize("cell", CELLS)
def test_a_single_step(cell):
    assert_matches_stock(cell(1), steps=1)


@pytest.mark.slow
@pytest.mark.parametrize(
    "make_stack",
    [
        lambda: [layers.GRU(4, reset_after=False)],
        lambda: [layers.LSTM(4, use_bias=False)],
        lambda: [layers.SimpleRNN(4, activation="softmax")],
        lambda: [layers.Bidirectional(layers.GRU(4), merge_mode="sum")],
        lambda: [layers.Masking(), layers.LSTM(4)],
    ],
)
def test_other_options_keep_their_meaning(make_stack):
    assert_matches_stock(*make_stack())


def test_dropout_keeps_the_mean_and_its_masks_are_unrelated():
    first, second = (drop(tf.ones((64, 30, 50)), 0.2, tf.constant(key)).numpy().ravel() for key in (0, 1))
    assert set(first) == {0, 1.25}
    assert first.mean() == pytest.approx(1, abs=0.01)
    for other in (second, np.roll(first, 1), np.roll(first, 50), np.roll(first, 1500)):
        assert abs(np.corrcoef(first, other)[0, 1]) < 0.015


def test_two_dropout_layers_draw_different_masks():
    keras.utils.set_random_seed(0)
    inputs = keras.Input((1000,))
    network = FastNetwork(keras.Model(inputs, layers.Dropout(0.5)(layers.Dropout(0.5)(inputs))))
    assert np.mean(network([tf.ones((16, 1000))], tf.constant(0)) > 0) == pytest.approx(0.25, abs=0.02)
