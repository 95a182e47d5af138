"""TensorFlow, and its process-wide settings."""

import functools
import logging
import os
from contextlib import suppress

from nightcast.models import worker
from nightcast.models.backend import importing_tensorflow

with importing_tensorflow():
    import tensorflow as tf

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
    """Give a network `threads` cores. Call it once, before any TensorFlow op.

    An op shared between threads sums in an order that depends on their number. So each op has one
    thread, and the cores are filled by running the parts of a batch side by side. XLA runs on its
    device's pool, hence one logical device a core, each with a one-thread pool of its own.
    """
    tf.get_logger().setLevel(logging.ERROR)
    os.environ["TF_OVERRIDE_GLOBAL_THREADPOOL"] = "1"
    tf.config.threading.set_intra_op_parallelism_threads(1)
    tf.config.threading.set_inter_op_parallelism_threads(max(threads, worker.cores))
    cpu = tf.config.list_physical_devices("CPU")[0]
    tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * threads)
    for gpu in tf.config.list_physical_devices("GPU"):
        # Or the first worker would take all of its memory.
        tf.config.experimental.set_memory_growth(gpu, True)
    if not has_gpu():
        os.environ["XLA_FLAGS"] = " ".join([*_XLA_FLAGS, os.environ.get("XLA_FLAGS", "")])


def has_gpu() -> bool:
    return bool(tf.config.list_physical_devices("GPU"))


@functools.cache
def configure_once() -> None:
    with suppress(RuntimeError):  # a caller who has already used TensorFlow keeps their own thread settings
        configure(worker.threads)
