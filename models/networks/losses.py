"""Keras's losses as sums, so that the parts of a batch add up, with missing targets left out."""

from typing import Literal

import tensorflow as tf

Loss = Literal["mse", "mae", "huber", "cross_entropy"]

_OF_ERROR = {
    "mse": tf.square,
    "mae": tf.abs,
    "huber": lambda error: tf.where(tf.abs(error) <= 1, tf.square(error) / 2, tf.abs(error) - 0.5),
}


def summed_loss(
    loss: Loss, outputs: tf.Tensor, targets: tf.Tensor, real: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """The loss summed over the targets that are not NaN in the rows marked `real`, and their number."""
    rows = real.shape[0]
    targets = tf.reshape(tf.cast(targets, tf.float32), [rows, -1])
    counted = real[:, None] & ~tf.math.is_nan(targets)
    targets = tf.where(counted, targets, 0.0)
    if loss == "cross_entropy":
        chosen = tf.one_hot(tf.cast(targets[:, 0], tf.int32), outputs.shape[-1])
        losses = -tf.reduce_sum(chosen * tf.nn.log_softmax(outputs), 1, keepdims=True)
    else:
        losses = _OF_ERROR[loss](tf.reshape(outputs, tf.shape(targets)) - targets)
    return tf.reduce_sum(tf.where(counted, losses, 0.0)), tf.reduce_sum(tf.cast(counted, tf.float32))
