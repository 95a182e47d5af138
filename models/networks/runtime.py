"""TensorFlow's process-wide state: threads, seeds and the memory that a model leaves behind."""

import gc
import logging
import os
import random
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import keras
import tensorflow as tf
from keras.src.random import seed_generator
from tensorflow.python.framework.ops import gradient_registry

_XLA_FLAGS = (
    # The loops are small and the products are library calls: higher levels only compile longer.
    "--xla_backend_optimization_level=1",
    # Compile on the calling thread, not on a pool as wide as the machine.
    "--xla_cpu_parallel_codegen_split_count=1",
    # The first pass cuts loops up for threads that a device does not have. The second moves
    # transposes into products, which then miss the fastest kernels.
    "--xla_disable_hlo_passes=cpu-parallel-task-assigner,transpose-folding",
)


def configure(threads: int) -> None:
    """Keep this process to `threads` cores. Call it once, before any TensorFlow op.

    An op shared between threads sums in an order that depends on their number. So each op has one
    thread, and the cores are filled by running the parts of a batch side by side. XLA runs on its
    device's pool, hence one logical device a core, each with a one-thread pool of its own.
    """
    tf.get_logger().setLevel(logging.ERROR)
    keras.config.set_floatx("float32")  # whatever keras.json says
    os.environ["TF_OVERRIDE_GLOBAL_THREADPOOL"] = "1"
    tf.config.threading.set_intra_op_parallelism_threads(1)
    tf.config.threading.set_inter_op_parallelism_threads(threads)
    cpu = tf.config.list_physical_devices("CPU")[0]
    tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * threads)
    for gpu in tf.config.list_physical_devices("GPU"):
        # Or the first worker would take all of its memory.
        tf.config.experimental.set_memory_growth(gpu, True)
    if not has_gpu():
        os.environ["XLA_FLAGS"] = " ".join([*_XLA_FLAGS, os.environ.get("XLA_FLAGS", "")])


def has_gpu() -> bool:
    return bool(tf.config.list_physical_devices("GPU"))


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
