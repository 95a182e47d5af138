"""Dropout whose mask is a function of a key, so that the parts of a batch share no random state."""

import tensorflow as tf


def drop(x: tf.Tensor, rate: float, key: tf.Tensor) -> tf.Tensor:
    """Zero each value with probability `rate`, and scale the others by 1 / (1 − rate)."""
    # With the batch last, as in the recurrence, the transposes between two layers cancel.
    rank = x.shape.rank
    x = tf.transpose(x, [*range(1, rank), 0])
    positions = tf.reshape(tf.range(x.shape.num_elements()), x.shape)
    bits = scramble(scramble(positions) + scramble(key))
    x *= tf.where(bits >= tf.constant(int(rate * 2**32), tf.uint32), 1 / (1 - rate), 0.0)
    return tf.transpose(x, [rank - 1, *range(rank - 1)])


def scramble(integers: tf.Tensor) -> tf.Tensor:
    """MurmurHash3's 32-bit finaliser: a few integer ops, which XLA fuses into the product above."""

    def fold(bits: tf.Tensor, shift: int) -> tf.Tensor:
        return bits ^ tf.bitwise.right_shift(bits, tf.constant(shift, tf.uint32))

    bits = fold(tf.cast(integers, tf.uint32), 16) * tf.constant(0x85EBCA6B, tf.uint32)
    return fold(fold(bits, 13) * tf.constant(0xC2B2AE35, tf.uint32), 16)
