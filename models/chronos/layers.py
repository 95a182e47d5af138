"""The layers of Chronos-2, as functions of their weights.

States are float32. A product is taken in the type of its matrix, which is [outputs, inputs]. Each layer is
traced once for all shapes and all twelve blocks, so a fresh process starts quickly.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from nightcast.models.tensorflow_setup import tf

WIDTH = 768
HEADS = 12
HEAD_WIDTH = WIDTH // HEADS
# A product with fewer rows goes to another kernel, which rounds differently.
_FEWEST_ROWS = 16


class Attention(NamedTuple):
    query: tf.Tensor
    key: tf.Tensor
    value: tf.Tensor
    output: tf.Tensor


class FeedForward(NamedTuple):
    hidden: tf.Tensor
    output: tf.Tensor


class Residual(NamedTuple):
    """output(relu(hidden(x))) + skip(x), which leads into the network and out of it."""

    hidden: tf.Tensor
    hidden_bias: tf.Tensor
    output: tf.Tensor
    skip: tf.Tensor
    bias: tf.Tensor


def _traced(layer: Callable[..., tf.Tensor]) -> Callable[..., tf.Tensor]:
    """One graph for each combination of its arguments' types and ranks."""

    @functools.cache
    def graph(*specs: tf.TensorSpec) -> Callable[..., tf.Tensor]:
        return tf.function(layer, autograph=False).get_concrete_function(*specs)

    def of_any_size(tensor: tf.Tensor) -> tf.TensorSpec:
        return _spec(tensor.shape.rank, tensor.dtype)

    @functools.wraps(layer)
    def run(*arguments: object) -> tf.Tensor:
        return graph(*tf.nest.map_structure(of_any_size, arguments))(*arguments)

    return run


@functools.cache
def _spec(rank: int, dtype: tf.DType) -> tf.TensorSpec:
    return tf.TensorSpec([None] * rank, dtype)


@_traced
def residual(inputs: tf.Tensor, weights: Residual) -> tf.Tensor:
    """[patches, inputs] to [patches, outputs]"""
    hidden = tf.nn.relu(tf.nn.bias_add(_product(inputs, weights.hidden), weights.hidden_bias))
    output = tf.cast(_product(hidden, weights.output), tf.float32)
    return tf.nn.bias_add(output + _product(inputs, weights.skip), weights.bias)


@_traced
def feed_forward(states: tf.Tensor, weights: FeedForward) -> tf.Tensor:
    hidden = tf.nn.relu(_product(normalize(states), weights.hidden))
    return _add(states, _product(hidden, weights.output))


@_traced
def attend_in_time(
    states: tf.Tensor, mask: tf.Tensor, rotation: tf.Tensor, first: tf.Tensor, weights: Attention
) -> tf.Tensor:
    """[rows, patches, WIDTH] to the new states of the patches from `first` on."""
    rows = tf.shape(states)[0]
    inputs = tf.cast(normalize(states), weights.key.dtype)
    asking = tf.reshape(tf.reshape(inputs, [rows, -1, WIDTH])[:, first:], [-1, WIDTH])
    query = _rotate(_product(asking, weights.query), rotation[:, first:])
    key = _rotate(_product(inputs, weights.key), rotation)
    mixed = _attend(query, key, _product(inputs, weights.value), mask)
    return _add(states[:, first:], _product(mixed, weights.output))


@_traced
def attend_in_group(states: tf.Tensor, mask: tf.Tensor, weights: Attention) -> tf.Tensor:
    """[groups * patches, rows, WIDTH]. The rows of a group have no order, so nothing is rotated."""
    inputs = tf.cast(normalize(states), weights.key.dtype)
    query, key, value = (_product(inputs, matrix) for matrix in (weights.query, weights.key, weights.value))
    return _add(states, _product(_attend(query, key, value, mask), weights.output))


@_traced
def attend_alone(states: tf.Tensor, output_of_value: tf.Tensor) -> tf.Tensor:
    """In a group of one, all the attention is on the row itself, and two matrices become one."""
    return _add(states, _product(normalize(states), output_of_value))


def normalize(states: tf.Tensor) -> tf.Tensor:
    """[patches, WIDTH] with a root mean square of 1. The learned gain is folded into the next matrix."""
    flat = tf.reshape(states, [-1, WIDTH])
    mean_square = tf.reduce_mean(tf.square(flat), axis=1, keepdims=True)
    # In float32 the root is approximate, and differs between the body of an array and its last few values.
    factor = tf.math.rsqrt(tf.cast(mean_square, tf.float64) + 1e-6)
    return flat * tf.cast(factor, tf.float32)


def rotation_of(patches: int) -> tf.Tensor:
    """[2, patches, WIDTH]: the cosines and signed sines of the rotary position encoding, for every head."""
    angles = np.outer(np.arange(patches), 10_000.0 ** (-np.arange(0, HEAD_WIDTH, 2) / HEAD_WIDTH))
    cos, sin = np.cos(angles), np.sin(angles)
    of_one_head = np.array([np.hstack([cos, cos]), np.hstack([-sin, sin])], np.float32)
    return tf.constant(np.tile(of_one_head, HEADS))


def _rotate(vectors: tf.Tensor, rotation: tf.Tensor) -> tf.Tensor:
    """The two halves (a, b) of each head become (a cos - b sin, b cos + a sin)."""
    cos, sin = tf.unstack(tf.reshape(rotation, [2, 1, -1]), 2)
    by_row = [-1, tf.size(cos)]
    vectors = tf.cast(vectors, tf.float32)
    swapped = tf.reverse(tf.reshape(vectors, [-1, 2, HEAD_WIDTH // 2]), [1])
    return tf.reshape(vectors, by_row) * cos + tf.reshape(swapped, by_row) * sin


def _attend(query: tf.Tensor, key: tf.Tensor, value: tf.Tensor, mask: tf.Tensor) -> tf.Tensor:
    """softmax(query key' + mask) value, for each head. The mask is [sequences, keys]. Scores are not scaled."""
    sequences = tf.shape(mask)[0]

    def by_head(vectors: tf.Tensor) -> tf.Tensor:
        split = tf.reshape(tf.cast(vectors, tf.float32), [sequences, -1, HEADS, HEAD_WIDTH])
        return tf.transpose(split, [0, 2, 1, 3])

    scores = tf.matmul(by_head(query), by_head(key), transpose_b=True) + mask[:, None, None, :]
    mixed = tf.matmul(tf.nn.softmax(scores), by_head(value))
    return tf.reshape(tf.transpose(mixed, [0, 2, 1, 3]), [-1, WIDTH])


def _product(inputs: tf.Tensor, matrix: tf.Tensor) -> tf.Tensor:
    rows = tf.shape(inputs)[0]
    padded = tf.pad(tf.cast(inputs, matrix.dtype), [[0, tf.maximum(_FEWEST_ROWS - rows, 0)], [0, 0]])
    return tf.matmul(padded, matrix, transpose_b=True)[:rows]


def _add(states: tf.Tensor, change: tf.Tensor) -> tf.Tensor:
    return states + tf.reshape(tf.cast(change, tf.float32), tf.shape(states))
