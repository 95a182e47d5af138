"""TensorFlow's process-wide state: threads, seeds and the memory that a model leaves behind."""

import gc
import logging
from collections.abc import Iterator
from contextlib import contextmanager

import keras
import tensorflow as tf


def configure(threads: int) -> None:
    """Keep this process to `threads` cores. Call it once, before any TensorFlow op."""
    tf.get_logger().setLevel(logging.ERROR)
    # An op shared between threads may sum in an order that depends on their number. So each op
    # has one thread, and the cores are filled by running the parts of a batch side by side.
    tf.config.threading.set_intra_op_parallelism_threads(1)
    tf.config.threading.set_inter_op_parallelism_threads(threads)


@contextmanager
def fresh(seed: int) -> Iterator[None]:
    """Seed everything for one model, and free its graphs and compiled code afterwards."""
    keras.utils.set_random_seed(seed)
    try:
        yield
    finally:
        keras.backend.clear_session(free_memory=False)
        gc.collect()
