"""What networks share in a process: its cores, its seeds and the memory that a model leaves behind."""

import gc
import random
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import keras
import tensorflow as tf
from keras.src.random import seed_generator
from tensorflow.python.framework.ops import gradient_registry


def cores() -> list[str]:
    """The names of the devices that can work side by side."""
    return [device.name for device in tf.config.list_logical_devices("CPU")]


def map_on_cores(function: Callable, items: Iterable) -> list[Any]:
    """`function` of each item, in order. TensorFlow releases the interpreter's lock while it runs."""
    with ThreadPoolExecutor(len(cores())) as pool:
        return list(pool.map(function, items))


@contextmanager
def fresh(seed: int) -> Iterator[None]:
    """Seed everything for one model, and free its graphs afterwards.

    TensorFlow has no call that frees compiled programs, so a long-lived worker still grows a little.
    """
    keras.utils.set_random_seed(seed)
    try:
        with own_generator(seed):
            yield
    finally:
        _forget_custom_gradients()
        keras.backend.clear_session(free_memory=False)
        gc.collect()


@contextmanager
def own_generator(seed: int) -> Iterator[None]:
    """Keras seeds its layers from Python's global generator, which callers and other threads draw from too."""
    before, seed_generator.python_random = seed_generator.python_random, random.Random(seed)
    try:
        yield
    finally:
        seed_generator.python_random = before


def _forget_custom_gradients() -> None:
    """`tf.custom_gradient` registers each use for good, and with it the graph that it was traced in."""
    for name in list(gradient_registry.list()):
        if name.startswith("CustomGradient-"):
            gradient_registry._registry.pop(name, None)
