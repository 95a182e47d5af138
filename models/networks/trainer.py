"""Train and apply any functional Keras network, with stock Keras's mathematics.

For a batch in parts p, each with a summed loss Lₚ over nₚ targets, an update hands the optimiser

    g = (Σ ∇Lₚ) / (Σ nₚ)

which is the gradient of the batch's mean loss. Padding counts in neither sum.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from nightcast.models.networks.batches import count_parts, decode, lay_out
from nightcast.models.networks.fast import FastNetwork
from nightcast.models.networks.losses import Loss, summed_loss
from nightcast.models.networks.runtime import cores, map_on_cores
from nightcast.models.tensorflow_setup import has_gpu
from nightcast.schemas.errors import TrainingError

__all__ = ["Examples", "Loss", "Trainer", "predict"]

Arrays = dict[str, tf.Tensor]
Tensors = list[tf.Tensor]

# Every call has the same shapes, so that nothing is traced or compiled twice.
BATCHES_A_CALL = 256
INFERENCE_ROWS = 128
# For a light network: one without recurrence, or with a few steps of it.
BATCHES_WORTH_COMPILING = 4000


@dataclass
class Examples:
    """Arrays, and how to gather a batch `(inputs, targets)` from them by example index."""

    arrays: dict[str, np.ndarray]
    gather: Callable[[Arrays, tf.Tensor], tuple[Any, tf.Tensor]]

    @classmethod
    def of(cls, inputs: np.ndarray, targets: np.ndarray) -> "Examples":
        """Examples that are the rows of two arrays."""

        def gather(arrays: Arrays, batch: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            return tf.gather(arrays["inputs"], batch), tf.gather(arrays["targets"], batch)

        return cls({"inputs": inputs, "targets": targets}, gather)


class Trainer:
    """Updates a network's own weights, batch by batch. NaN targets are left out of the loss.

    `clip_norm` bounds the norm of all gradients together. `average` is the momentum of a moving
    average of the weights, which `loss` and `weights` then use. Compiling takes seconds, which a
    short or light job never earns back.
    """

    def __init__(
        self,
        network: keras.Model,
        examples: Examples,
        *,
        optimizer: str,
        learning_rate: float | None,
        loss: Loss,
        batch_size: int,
        optimizer_settings: dict[str, Any] | None = None,
        clip_norm: float | None = None,
        average: float | None = None,
        compiled: bool = True,
    ) -> None:
        self._network, self._fast = network, FastNetwork(network)
        self._gather, self._loss, self._batch_size = examples.gather, loss, batch_size
        self._arrays = {name: tf.constant(array) for name, array in examples.arrays.items()}
        self._separable = self._fast.separable
        self._parts = count_parts(batch_size, self._fast.work) if self._separable else 1

        rate = {} if learning_rate is None else {"learning_rate": learning_rate}
        config = {**rate, **(optimizer_settings or {})}
        if not {"clipnorm", "clipvalue", "global_clipnorm"} & set(config):
            config["global_clipnorm"] = clip_norm
        self._optimizer = keras.optimizers.get({"class_name": optimizer, "config": config})
        self._optimizer.build(network.trainable_weights)
        self._momentum = average
        self._averages = [tf.Variable(tf.zeros(weight.shape)) for weight in network.weights if average]

        # One part: the whole loop is one XLA program. Several: TensorFlow's executor runs the loop,
        # and a program for each part side by side. A GPU gets no XLA, which would bypass cuDNN.
        whole = self._parts == 1 and self._separable
        self._run = tf.function(self._train_batches, jit_compile=compiled and whole, autograph=False)
        self._run_part = tf.function(self._part_with, jit_compile=compiled, autograph=False)
        self._run_update = tf.function(self._update, jit_compile=compiled and not has_gpu(), autograph=False)
        self._run_score = tf.function(self._score, autograph=False)

    def train(self, order: np.ndarray, learning_rate: float | None = None) -> float:
        """One pass over these examples, in batches; returns their mean loss."""
        if learning_rate is not None:
            self._optimizer.learning_rate = learning_rate
        short = 0 if self._separable else len(order) % self._batch_size  # such a batch cannot be padded
        sums = np.zeros(2)
        even, rest = np.split(order, [len(order) - short])
        for examples, size in ((even, self._batch_size), (rest, short)):
            for start in range(0, len(examples), max(size, 1) * BATCHES_A_CALL):
                batches = lay_out(examples[start : start + size * BATCHES_A_CALL], size, self._parts)
                padded = np.pad(batches, [(0, BATCHES_A_CALL - len(batches)), (0, 0), (0, 0)])
                sums += self._run(self._arrays, padded, tf.constant(len(batches))).numpy()
                if not np.isfinite(sums[0]):
                    raise TrainingError(
                        f"the training loss became {sums[0]}. Lower learning_rate, or use activation: tanh"
                    )
        return _mean(sums)

    def loss(self, order: np.ndarray) -> float:
        """The mean loss of `weights()` on these examples, without dropout."""
        if not len(order):
            return 0.0
        weights = [tf.constant(weight) for weight in self.weights()]
        parts = lay_out(order, INFERENCE_ROWS, 1)[:, 0]
        score = self._run_score.get_concrete_function(self._arrays, weights, tf.constant(parts[0]))
        sums = map_on_cores(lambda part: score(self._arrays, weights, tf.constant(part)).numpy(), parts)
        return _mean(np.sum(sums, axis=0, dtype=float))

    def weights(self) -> list[np.ndarray]:
        """The averaged weights if `average` is set, else the current ones, for `network.set_weights`."""
        updates = int(self._optimizer.iterations.numpy())
        if not self._momentum or not updates:
            return self._network.get_weights()
        # The average starts at zero, so its coefficients add up to 1 − momentum^updates.
        return [average.numpy() / (1 - self._momentum**updates) for average in self._averages]

    def _train_batches(self, arrays: Arrays, batches: tf.Tensor, count: tf.Tensor) -> tf.Tensor:
        def body(done: tf.Tensor, sums: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            return done + 1, sums + self._train_batch(arrays, tf.unstack(batches[done]))

        return tf.while_loop(lambda done, _: done < count, body, (0, tf.zeros(2)), parallel_iterations=1)[1]

    def _train_batch(self, arrays: Arrays, parts: Tensors) -> tf.Tensor:
        update = tf.cast(self._optimizer.iterations, tf.int32)
        if len(parts) == 1:
            variables = [weight.value for weight in self._network.trainable_weights]
            return self._update([self._part(arrays, variables, parts[0], update)])
        # A device cannot read another's variables, so the parts are handed their values.
        weights = [tf.convert_to_tensor(weight) for weight in self._network.trainable_weights]
        devices, results = cores(), []
        for number, part in enumerate(parts):
            key = update * len(parts) + number
            with tf.device(devices[number % len(devices)]):
                results.append(self._run_part(arrays, weights, part, key))
        return self._run_update(results)

    def _part_with(self, arrays: Arrays, weights: Tensors, part: tf.Tensor, key: tf.Tensor) -> Tensors:
        with _using(self._network.trainable_weights, weights):
            return self._part(arrays, weights, part, key)

    def _part(self, arrays: Arrays, weights: Tensors, part: tf.Tensor, key: tf.Tensor) -> Tensors:
        """[(Lₚ, nₚ), *∇Lₚ]"""
        with tf.GradientTape(watch_accessed_variables=False) as tape:
            tape.watch(weights)
            total, count = self._sums(arrays, part, key)
        gradients = tape.gradient(total, weights, unconnected_gradients=tf.UnconnectedGradients.ZERO)
        return [tf.stack([total, count]), *map(tf.convert_to_tensor, gradients)]

    def _update(self, parts: list[Tensors]) -> tf.Tensor:
        sums, *gradients = (sum(terms[1:], terms[0]) for terms in zip(*parts, strict=True))
        count = tf.maximum(sums[1], 1.0)
        self._optimizer.apply([gradient / count for gradient in gradients], self._network.trainable_weights)
        if self._momentum:
            for average, weight in zip(self._averages, self._network.weights, strict=True):
                average.assign_add((1 - self._momentum) * (weight - average))
        return sums

    def _score(self, arrays: Arrays, weights: Tensors, part: tf.Tensor) -> tf.Tensor:
        with _using(self._network.weights, weights):
            return tf.stack(self._sums(arrays, part, None))

    def _sums(self, arrays: Arrays, part: tf.Tensor, key: tf.Tensor | None) -> tuple[tf.Tensor, tf.Tensor]:
        indices, real = decode(part)
        inputs, targets = self._gather(arrays, indices)
        inputs = [
            tf.ensure_shape(tensor, [part.shape[0], *expected.shape[1:]])
            for tensor, expected in zip(keras.tree.flatten(inputs), self._network.inputs, strict=True)
        ]
        total, count = summed_loss(self._loss, self._fast(inputs, key), targets, real)
        return total + count * self._fast.penalty(), count


def predict(network: keras.Model, inputs: np.ndarray | list[np.ndarray]) -> np.ndarray:
    """The network's outputs for these rows, each computed in a batch of one fixed shape."""
    arrays = keras.tree.flatten(inputs)
    rows = len(arrays[0])
    if not rows:
        return np.empty((0, *network.outputs[0].shape[1:]), np.float32)
    forward = _forward(network)

    def run(start: int) -> np.ndarray:
        chosen = np.minimum(np.arange(start, start + INFERENCE_ROWS), rows - 1)
        batch = [
            tf.constant(array[chosen].astype(expected.dtype, copy=False))
            for array, expected in zip(arrays, network.inputs, strict=True)
        ]
        return forward(batch).numpy()

    return np.concatenate(map_on_cores(run, range(0, rows, INFERENCE_ROWS)))[:rows]


@lru_cache(maxsize=1)
def _forward(network: keras.Model) -> Callable[[Tensors], tf.Tensor]:
    """The network's inference graph. It is not compiled: that would take longer than most calls."""
    fast = FastNetwork(network)
    batch = [tf.TensorSpec([INFERENCE_ROWS, *each.shape[1:]], each.dtype) for each in network.inputs]
    return tf.function(lambda inputs: fast(inputs), autograph=False).get_concrete_function(batch)


def _using(variables: list[keras.Variable], values: Tensors) -> keras.StatelessScope:
    """A scope in which the variables read as these values."""
    mapping = list(zip(variables, values, strict=True))
    return keras.StatelessScope(mapping, collect_losses=True, initialize_variables=False)


def _mean(sums: np.ndarray) -> float:
    return float(sums[0] / max(sums[1], 1))
