"""The trainer against stock Keras, from the same weights and batches."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from keras import layers

from nightcast.models.network import Network
from nightcast.models.networks import batches, fast, trainer
from nightcast.models.networks.layers import build_plain
from nightcast.models.networks.runtime import fresh
from nightcast.models.networks.trainer import Examples, Trainer, predict
from nightcast.schemas.errors import TrainingError

slow = pytest.mark.slow
ROWS = 77  # two batches of 32, then one so short that its second part is all padding
ORDER = np.arange(ROWS)


@pytest.fixture(autouse=True)
def seeded():
    keras.utils.set_random_seed(0)


@pytest.fixture
def in_parts(monkeypatch):
    monkeypatch.setattr(batches, "LEAST_WORK", 0)


def noise(*shape):
    return np.random.default_rng(shape).normal(size=(ROWS, *shape)).astype("float32")


def make_trainer(network, x, y, **settings):
    inputs = {f"x{number}": array for number, array in enumerate(keras.tree.flatten(x))}

    def gather(arrays, indices):
        return [tf.gather(arrays[name], indices) for name in inputs], tf.gather(arrays["y"], indices)

    defaults = {"optimizer": "sgd", "learning_rate": 0.05, "loss": "mse", "batch_size": 32}
    return Trainer(network, Examples({**inputs, "y": y}, gather), **defaults | settings)


def assert_close(ours, theirs):
    for one, other in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(one, other, atol=1e-4, rtol=1e-4)


def assert_trains_like_keras(network, x, y, optimizer="sgd", loss="mse", batch_size=32, clip_norm=None):
    stock = keras.models.clone_model(network)
    stock.set_weights(network.get_weights())
    config = {"learning_rate": 0.02, "global_clipnorm": clip_norm}
    stock.compile(
        keras.optimizers.get({"class_name": optimizer, "config": config}),
        keras.losses.SparseCategoricalCrossentropy(from_logits=True) if loss == "cross_entropy" else loss,
    )
    losses = stock.fit(x, y, batch_size, epochs=2, shuffle=False, verbose=0).history["loss"]

    settings = {"optimizer": optimizer, "loss": loss, "batch_size": batch_size, "clip_norm": clip_norm}
    ours = make_trainer(network, x, y, learning_rate=0.02, **settings)
    assert_close([ours.train(ORDER), ours.train(ORDER)], losses)
    assert_close(ours.weights(), stock.get_weights())
    assert_close([predict(network, x)], [stock(x)])


def linear(outputs=2):
    inputs = keras.Input((3,))
    return keras.Model(inputs, layers.Dense(outputs)(inputs))


@pytest.mark.parametrize("kind", ["lstm", pytest.param("rnn", marks=slow), pytest.param("gru", marks=slow)])
def test_a_batch_in_parts_trains_like_keras(kind, in_parts):
    network = build_plain(Network(kind=kind, units=5), (6, 3), 2)
    assert_trains_like_keras(network, noise(6, 3), noise(2), optimizer="adam")


@slow
@pytest.mark.parametrize("kind", ["rnn", "lstm", "gru", "cnn_rnn", "cnn", "mlp"])
@pytest.mark.parametrize(
    "options",
    [{"units": (5, 4), "activation": "relu", "flatten": True}, {"units": (4, 3), "bidirectional": True}],
)
def test_every_plain_network_trains_like_keras(kind, options):
    network = build_plain(Network(kind=kind, **options), (6, 3), 2)
    assert_trains_like_keras(network, noise(6, 3), noise(2))


def test_a_network_of_several_inputs_trains_like_keras():
    window, known = keras.Input((12,)), keras.Input((3,))
    state = layers.GRU(4)(layers.Dense(5, activation="relu")(layers.Reshape((4, 3))(window)))
    output = layers.Add()([layers.Dense(2)(layers.Concatenate()([state, known])), layers.Dense(2)(window)])
    network = keras.Model([window, known], output)
    assert_trains_like_keras(network, [noise(12), noise(3)], noise(2), "rmsprop", "huber", clip_norm=0.1)


@slow
@pytest.mark.parametrize("optimizer", ["adam", "adamw", "rmsprop", "sgd", "nadam", "adagrad"])
@pytest.mark.parametrize("loss", ["mse", "mae", "huber"])
def test_every_optimizer_and_loss_match_keras(optimizer, loss, in_parts):
    assert_trains_like_keras(linear(), noise(3), noise(2), optimizer, loss)


def test_cross_entropy_matches_keras_in_parts_of_unequal_size(in_parts):
    assert_trains_like_keras(linear(3), noise(3), ORDER % 3, loss="cross_entropy", batch_size=67)


@pytest.mark.parametrize(
    "make_layer",
    [
        layers.BatchNormalization,
        pytest.param(lambda: layers.Dense(3, kernel_regularizer="l2"), marks=slow),
        pytest.param(lambda: layers.Dense(3, activity_regularizer="l2"), marks=slow),
        pytest.param(lambda: layers.Dense(3, trainable=False), marks=slow),
    ],
)
def test_layers_with_state_or_penalties_train_like_keras(make_layer, in_parts):
    inputs = keras.Input((3,))
    network = keras.Model(inputs, layers.Dense(2)(make_layer()(inputs)))
    assert_trains_like_keras(network, noise(3), noise(2))


@slow
def test_with_a_gpu_the_stock_layers_train(monkeypatch):
    for module in (fast, trainer):
        monkeypatch.setattr(module, "has_gpu", lambda: True)
    monkeypatch.delattr(fast.recurrence, "recur")
    assert_trains_like_keras(build_plain(Network(kind="lstm", units=4), (6, 3), 2), noise(6, 3), noise(2))


def test_missing_targets_count_in_neither_loss_nor_gradient():
    network, x, y = linear(), noise(3), noise(2)
    y[::3, 0] = y[5] = np.nan
    kernel, bias = network.get_weights()
    error, count = np.nan_to_num(x @ kernel + bias - y), np.isfinite(y).sum()
    ours = make_trainer(network, x, y, batch_size=ROWS)
    assert_close([ours.loss(ORDER), ours.train(ORDER)], [(error**2).sum() / count] * 2)
    assert_close(ours.weights(), [kernel - 0.1 * x.T @ error / count, bias - 0.1 * error.sum(0) / count])


def test_the_average_is_bias_corrected_and_scored():
    network, x, y = linear(), noise(3), noise(2)
    ours = make_trainer(network, x, y, average=0.5)
    ours.train(ORDER[:32])
    first = network.get_weights()
    ours.train(ORDER[32:64])
    second = network.get_weights()
    kernel, bias = ((one + 2 * other) / 3 for one, other in zip(first, second, strict=True))
    assert_close(ours.weights(), [kernel, bias])
    assert_close([ours.loss(ORDER)], [np.mean((x @ kernel + bias - y) ** 2)])
    assert_close(network.get_weights(), second)


def test_a_new_length_or_learning_rate_takes_effect_without_tracing_again():
    network, traces = linear(), []

    def gather(arrays, indices):
        traces.append(indices)
        return tf.gather(arrays["x"], indices), tf.gather(arrays["y"], indices)

    examples = Examples({"x": noise(3), "y": noise(2)}, gather)
    ours = Trainer(network, examples, optimizer="sgd", learning_rate=None, loss="mse", batch_size=4)
    ours.train(ORDER)
    before, traced = network.get_weights(), len(traces)
    long_pass = np.tile(ORDER, 20)  # more steps than one call takes
    loss = ours.train(long_pass, learning_rate=0.0)
    assert len(traces) == traced
    assert_close([loss, *network.get_weights()], [ours.loss(ORDER), *before])


def test_a_loss_that_diverges_is_an_error():
    with pytest.raises(TrainingError, match="Lower learning_rate"):
        make_trainer(linear(), noise(3), noise(2), learning_rate=1e30).train(ORDER)


def test_each_step_and_part_draws_its_own_dropout(in_parts):
    inputs = keras.Input((1000,))
    network = keras.Model(inputs, layers.Dense(1, use_bias=False)(layers.Dropout(0.5)(inputs)))
    ours = make_trainer(network, np.ones((32, 1000)), np.full(32, 1e6), loss="mae", learning_rate=1.0)
    kept = []  # in how many of the 32 rows each input was kept
    for _ in range(2):
        before = network.get_weights()[0]
        ours.train(ORDER[:32])
        kept.append(16 * (network.get_weights()[0] - before).ravel())
    assert np.mean(kept) == pytest.approx(16, abs=0.3)
    assert np.var(kept) == pytest.approx(8, abs=1)  # binomial; twice this if the parts drew alike
    assert abs(np.corrcoef(kept)[0, 1]) < 0.12


def test_a_prediction_depends_on_its_own_row_alone():
    network = build_plain(Network(kind="gru", units=5, dropout=0.5), (6, 3), 2)
    x = np.tile(noise(6, 3), (4, 1, 1))
    outputs = predict(network, x)
    assert_close([outputs], [network(x)])
    x[1:] = np.nan
    np.testing.assert_array_equal(predict(network, x)[0], outputs[0])
    np.testing.assert_array_equal(predict(network, x[:1]), outputs[:1])
    assert predict(network, x[:0]).shape == (0, 2)


@slow
def test_a_trained_network_is_saved_as_stock_layers(tmp_path):
    with fresh(0):
        network = build_plain(Network(kind="rnn", units=3, dropout=0.1), (6, 3), 2)
        make_trainer(network, noise(6, 3), noise(2)).train(ORDER)
        network.save(tmp_path / "network.keras")
        loaded = keras.saving.load_model(tmp_path / "network.keras")
        assert all(type(layer).__module__.startswith("keras.") for layer in loaded.layers)
        assert_close([loaded(noise(6, 3))], [predict(network, noise(6, 3))])
