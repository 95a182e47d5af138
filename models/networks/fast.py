"""A stock network's graph with its recurrent and dropout layers swapped for faster functions."""

import math
from collections.abc import Callable
from typing import Any

import keras
import tensorflow as tf
from keras import layers

from nightcast.models.networks import recurrence
from nightcast.models.networks.dropout import drop, scramble
from nightcast.models.tensorflow_setup import has_gpu


class FastNetwork:
    """Computes what a functional network does, from the network's own variables.

    A layer with an option that the fast functions lack runs as it is, and with a GPU all do.
    """

    def __init__(self, network: keras.Model) -> None:
        self._key: tf.Tensor | None = None
        self._graph = network
        if not has_gpu():
            self._graph = keras.models.clone_model(
                network, clone_function=lambda layer: layer, call_function=self._swap
            )

    def __call__(self, inputs: list[tf.Tensor], key: tf.Tensor | None = None) -> tf.Tensor:
        """The outputs for a batch of static shape: in training if there is a `key` to draw dropout from."""
        self._key = key
        inputs = keras.tree.pack_sequence_as(self._graph.input, inputs)
        return self._graph(inputs, training=key is not None)

    def penalty(self) -> tf.Tensor | float:
        """What the network's regularisers add to the loss of the last call."""
        return sum(self._graph.losses, 0.0)

    @property
    def separable(self) -> bool:
        """Whether a batch may be padded and split: no layer keeps state or looks across rows."""
        return not has_gpu() and not any(
            layer.non_trainable_weights
            or layer.activity_regularizer
            or (layer.non_trainable_variables and not isinstance(layer, _Swapped))
            for layer in self._graph.layers
        )

    @property
    def work(self) -> int:
        """About how many multiply-adds one row takes: each weight, once for each position it is used at."""
        total = 0
        for layer in self._graph.layers:
            if layer.weights:
                shape = keras.tree.flatten(layer.input)[0].shape
                total += layer.count_params() * math.prod(size or 1 for size in shape[1:-1])
        return total

    def _swap(self, layer: keras.Operation, *args: Any, **options: Any) -> Any:
        x = args[0] if len(args) == 1 else None
        if (
            isinstance(x, keras.KerasTensor)
            and x.dtype == "float32"
            and None not in x.shape[1:]
            and getattr(x, "_keras_mask", None) is None
            and all(value is None or value is False for value in keras.tree.flatten(options))
            and not getattr(layer, "activity_regularizer", None)
        ):
            if recurrence.covers(layer):
                return _Swapped(layer, lambda x: recurrence.recur(layer, x, self._key is not None))(x)
            if type(layer) is layers.Dropout and layer.rate and layer.noise_shape is None:
                return _Swapped(layer, self._dropout(layer))(x)
        return layer(*args, **options)

    def _dropout(self, layer: layers.Dropout) -> Callable[[tf.Tensor], tf.Tensor]:
        # The layer's own generator is seeded with the model, and moves on if the layer is used twice.
        seed, uses = (int(number) for number in layer.seed_generator.next())
        salt = scramble(scramble(seed) + uses).numpy()
        return lambda x: x if self._key is None else drop(x, layer.rate, scramble(self._key) + salt)


class _Swapped(layers.Layer):
    """Stands where `stock` stood, and computes `function`."""

    def __init__(self, stock: layers.Layer, function: Callable[[tf.Tensor], tf.Tensor]) -> None:
        super().__init__()
        self.stock, self._function = stock, function
        self.built = True

    def compute_output_spec(self, x: keras.KerasTensor) -> keras.KerasTensor:
        return self.stock.compute_output_spec(x)

    def call(self, x: tf.Tensor) -> tf.Tensor:
        return self._function(x)
