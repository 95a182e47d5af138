"""How a pass over the examples is cut into batches, and a batch into parts of one fixed shape."""

import numpy as np
import tensorflow as tf

MOST_PARTS = 8
FEWEST_ROWS = 16  # two AVX registers: narrower products run well below the arithmetic rate
FULL_RATE_ROWS = 64  # narrower parts are worth having only for the second core
LEAST_WORK = 4_000_000  # multiply-adds in a part that repay handing it to another thread


def count_parts(batch_size: int, work: int) -> int:
    """How many parts a batch has, if a row takes `work` multiply-adds.

    The machine has no say, so that sums are rounded alike on any number of threads. Each further
    halving asks for more work, because it is pure cost where there is no core to take it.
    """
    parts = 1
    while parts < MOST_PARTS:
        rows = batch_size // (2 * parts)
        if rows < (FEWEST_ROWS if parts == 1 else FULL_RATE_ROWS) or rows * work < LEAST_WORK * parts**2:
            break
        parts *= 2
    return parts


def lay_out(order: np.ndarray, batch_size: int, parts: int) -> np.ndarray:
    """Example indices as (batches, parts, rows). Padding repeats the last example i, written as ~i."""
    padding = ~int(order[-1])
    batches = np.pad(order.astype(np.int32), (0, -len(order) % batch_size), constant_values=padding)
    batches = np.pad(
        batches.reshape(-1, batch_size), [(0, 0), (0, -batch_size % parts)], constant_values=padding
    )
    return batches.reshape(len(batches), parts, -1)


def decode(part: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """The example in each row of a part, and whether the row is real or padding."""
    return tf.maximum(part, -1 - part), part >= 0
