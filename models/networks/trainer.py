"""Train and apply any functional Keras network."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import keras
import numpy as np
import tensorflow as tf

from nightcast.schemas.errors import TrainingError

Loss = Literal["mse", "mae", "huber", "cross_entropy"]


@dataclass
class Examples:
    """Arrays, and how to gather a batch `(inputs, targets)` from them by example index."""

    arrays: dict[str, np.ndarray]
    gather: Callable[[dict[str, tf.Tensor], tf.Tensor], tuple[Any, tf.Tensor]]


class Trainer:
    """Updates a network's own weights, batch by batch."""

    def __init__(
        self,
        network: keras.Model,
        examples: Examples,
        *,
        optimizer: str,
        learning_rate: float | None,
        loss: Loss,
        batch_size: int,
        clip_norm: float | None = None,
        average: float | None = None,
    ) -> None:
        self._network, self._gather, self._loss = network, examples.gather, loss
        self._arrays = {name: tf.constant(array) for name, array in examples.arrays.items()}
        self._batch_size, self._momentum = batch_size, average
        config = {"global_clipnorm": clip_norm} | ({"learning_rate": learning_rate} if learning_rate else {})
        self._optimizer = keras.optimizers.get({"class_name": optimizer, "config": config})
        self._optimizer.build(network.trainable_variables)
        self._averages = [tf.Variable(tf.zeros(w.shape)) for w in network.weights] if average else []
        self._step = tf.function(self._train_step, jit_compile=True, autograph=False)
        self._score = tf.function(self._sums, autograph=False, reduce_retracing=True)

    def train(self, order: np.ndarray, learning_rate: float | None = None) -> float:
        """One pass over these examples; returns the mean loss."""
        if learning_rate is not None:
            self._optimizer.learning_rate = learning_rate
        loss = self._mean(lambda batch: self._step(self._arrays, batch), order)
        if not np.isfinite(loss):
            raise TrainingError(f"the loss became {loss}. Lower learning_rate, or use another activation")
        return loss

    def loss(self, order: np.ndarray) -> float:
        """The mean loss of `weights()` on these examples, without dropout."""
        current = self._network.get_weights()
        self._network.set_weights(self.weights())
        loss = self._mean(lambda batch: self._score(self._arrays, batch, False), order)
        self._network.set_weights(current)
        return loss

    def weights(self) -> list[np.ndarray]:
        """The averaged weights if `average` is set, else the current ones."""
        steps = int(self._optimizer.iterations.numpy())
        if not self._momentum or not steps:
            return self._network.get_weights()
        return [average.numpy() / (1 - self._momentum**steps) for average in self._averages]

    def _mean(self, run: Callable, order: np.ndarray) -> float:
        size = self._batch_size
        padded = np.pad(order.astype(np.int32), (0, -len(order) % size), constant_values=-1)
        total, count = np.sum([run(batch) for batch in padded.reshape(-1, size)], axis=0)
        return float(total / max(count, 1))

    def _sums(self, arrays: dict, batch: tf.Tensor, training: bool) -> tf.Tensor:
        inputs, targets = self._gather(arrays, tf.where(batch < 0, batch[0], batch))
        outputs = self._network(inputs, training=training)
        weight = tf.cast(batch >= 0, tf.float32)
        if self._loss == "cross_entropy":
            labels = tf.cast(tf.reshape(targets, [-1]), tf.int32)
            losses = tf.nn.sparse_softmax_cross_entropy_with_logits(labels, outputs)
        else:
            targets = tf.reshape(tf.cast(targets, tf.float32), [tf.size(batch), -1])
            known = ~tf.math.is_nan(targets)
            weight = weight[:, None] * tf.cast(known, tf.float32)
            error = tf.reshape(outputs, tf.shape(targets)) - tf.where(known, targets, 0.0)
            size = tf.abs(error)
            huber = tf.where(size <= 1, error**2 / 2, size - 0.5)
            losses = {"mse": error**2, "mae": size, "huber": huber}[self._loss]
        return tf.stack([tf.reduce_sum(losses * weight), tf.reduce_sum(weight)])

    def _train_step(self, arrays: dict, batch: tf.Tensor) -> tf.Tensor:
        variables = self._network.trainable_variables
        with tf.GradientTape() as tape:
            sums = self._sums(arrays, batch, True)
            loss = sums[0] / tf.maximum(sums[1], 1.0)
        self._optimizer.apply(tape.gradient(loss, variables), variables)
        if self._momentum:
            for average, weight in zip(self._averages, self._network.weights, strict=True):
                average.assign_add((1 - self._momentum) * (weight - average))
        return sums


def predict(network: keras.Model, inputs: np.ndarray | list[np.ndarray]) -> np.ndarray:
    """The network's outputs for these rows."""
    return network.predict(inputs, batch_size=256, verbose=0)
