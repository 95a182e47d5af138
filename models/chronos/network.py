"""The Chronos-2 encoder: its weights in memory, and the way through its blocks."""

import functools
import math
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

import numpy as np
from safetensors import safe_open

from nightcast.models import worker
from nightcast.models.chronos import layers
from nightcast.models.chronos.layers import WIDTH, Attention, FeedForward, Residual
from nightcast.models.chronos.patches import BATCH_PATCHES, PATCH, QUANTILES, count_patches, cut_patches
from nightcast.models.tensorflow_setup import configure_once, tf

Precision = Literal["auto", "float32"]

_BLOCKS = 12
_BLOCK_NAMES = [f"encoder.block.{number}.layer" for number in range(_BLOCKS)]
_MASKED = np.float32(-1e30)  # finite, so that a time at which no row has a value gives no NaN
_loading = threading.Lock()


def load_network(weights: Path, precision: Precision) -> "Network":
    """Once a process."""
    with _loading:
        if worker.owns_process:
            configure_once()
        return _load(weights, tf.bfloat16 if precision == "auto" and has_fast_bfloat16() else tf.float32)


@functools.cache
def has_fast_bfloat16() -> bool:
    """Without the processor's own instructions and oneDNN to use them, bfloat16 is slower than float32."""
    from tensorflow.python.util._pywrap_util_port import IsMklEnabled

    processor = Path("/proc/cpuinfo")
    return IsMklEnabled() and processor.exists() and "avx512_bf16" in processor.read_text().split()


class Network:
    def __init__(self, weights: Path, dtype: tf.DType) -> None:
        self._weights, self.dtype = weights, dtype
        with self._reading() as read:
            self.embedding = read.residual("input_patch_embedding")
            self.separator = tf.constant(read.array("shared.weight")[1])
            self.in_time = [read.attention(f"{block}.0") for block in _BLOCK_NAMES]
            self.feed_forward = [read.feed_forward(f"{block}.2") for block in _BLOCK_NAMES]
            self.head = read.residual("output_patch_embedding", read.array("encoder.final_layer_norm.weight"))

    @functools.cached_property
    def in_group(self) -> list[Attention]:
        """Read on first use, as most runs need only this or `alone`."""
        with self._reading() as read:
            return [read.attention(f"{block}.1") for block in _BLOCK_NAMES]

    @functools.cached_property
    def alone(self) -> list[tf.Tensor]:
        with self._reading() as read:
            return [read.output_of_value(f"{block}.1") for block in _BLOCK_NAMES]

    @contextmanager
    def _reading(self) -> Iterator["_Reader"]:
        with safe_open(self._weights, framework="numpy") as file:
            yield _Reader(file.get_tensor, self.dtype)

    def encode(self, context: np.ndarray, future: np.ndarray, wanted: np.ndarray) -> tf.Tensor:
        """[wanted rows, future patches, WIDTH], from scaled values [groups, rows, steps]."""
        groups, size = wanted.shape
        past = count_patches(context.shape[-1])
        states, mask = self._embed(cut_patches(context, future).reshape(groups * size, -1, 3 * PATCH), past)
        rotation = layers.rotation_of(mask.shape[1])
        for block in range(_BLOCKS):
            # Nothing reads what the last block makes of the context, or of rows that are not wanted.
            is_last = block == _BLOCKS - 1
            first = past + 1 if is_last else 0
            shared = (rotation, tf.constant(first), self.in_time[block])
            states = _in_parts(layers.attend_in_time, [states, tf.constant(mask)], *shared)
            if size == 1:
                states = layers.attend_alone(states, self.alone[block])
            else:
                states = _attend_in_groups(states, mask[:, first:], size, self.in_group[block])
            if is_last:
                states = tf.gather(states, np.flatnonzero(wanted))
            states = _in_parts(layers.feed_forward, [states], self.feed_forward[block])
        return tf.reshape(layers.normalize(states), states.shape)

    def _embed(self, patches: np.ndarray, past: int) -> tuple[tf.Tensor, np.ndarray]:
        """States [rows, patches + 1, WIDTH] with a separator before the future, and what attention must skip."""

        def embed(part: tf.Tensor) -> tf.Tensor:
            flat = layers.residual(tf.reshape(part, [-1, 3 * PATCH]), self.embedding)
            return tf.reshape(flat, [len(part), -1, WIDTH])

        states = _in_parts(embed, [tf.constant(patches)])
        separator = tf.broadcast_to(self.separator, [len(patches), 1, WIDTH])
        states = tf.concat([states[:, :past], separator, states[:, past:]], axis=1)
        mask = np.zeros(states.shape[:2], np.float32)
        mask[:, :past] = np.where(patches[:, :past, -PATCH:].any(axis=-1), 0, _MASKED)
        return states, mask


def decode(states: tf.Tensor, head: Residual) -> tf.Tensor:
    """[rows, patches, WIDTH] to scaled quantiles [rows, steps, quantiles]."""
    outputs = layers.residual(tf.reshape(states, [-1, WIDTH]), head)
    by_step = tf.transpose(tf.reshape(outputs, [-1, len(QUANTILES), PATCH]), [0, 2, 1])
    return tf.reshape(by_step, [len(states), -1, len(QUANTILES)])


def _attend_in_groups(states: tf.Tensor, mask: np.ndarray, size: int, weights: Attention) -> tf.Tensor:
    patches = mask.shape[1]
    by_time = tf.transpose(tf.reshape(states, [-1, size, patches, WIDTH]), [0, 2, 1, 3])
    mask_by_time = mask.reshape(-1, size, patches).transpose(0, 2, 1).reshape(-1, size)
    inputs = [tf.reshape(by_time, [-1, size, WIDTH]), tf.constant(mask_by_time)]
    by_time = tf.reshape(_in_parts(layers.attend_in_group, inputs, weights), by_time.shape)
    return tf.reshape(tf.transpose(by_time, [0, 2, 1, 3]), states.shape)


def _in_parts(layer: Callable[..., tf.Tensor], inputs: list[tf.Tensor], *shared: object) -> tf.Tensor:
    """Apply a layer to a few sequences at a time, so that a large group needs little more memory than its states."""
    sequences, length = inputs[0].shape[:2]
    step = math.ceil(2 * BATCH_PATCHES / length)
    if sequences <= step:
        return layer(*inputs, *shared)
    parts = ([tensor[start : start + step] for tensor in inputs] for start in range(0, sequences, step))
    return tf.concat([layer(*part, *shared) for part in parts], axis=0)


class _Reader:
    """Weights by their names in the file, with each norm's gain folded into the matrices that follow it."""

    def __init__(self, array: Callable[[str], np.ndarray], dtype: tf.DType) -> None:
        self.array, self.dtype = array, dtype

    def attention(self, layer: str) -> Attention:
        query, key, value = (self._after_norm(layer, f"self_attention.{name}") for name in "qkv")
        return Attention(
            *map(self._tensor, (query, key, value, self.array(f"{layer}.self_attention.o.weight")))
        )

    def output_of_value(self, layer: str) -> tf.Tensor:
        output = self.array(f"{layer}.self_attention.o.weight")
        return tf.cast(tf.matmul(output, self._after_norm(layer, "self_attention.v")), self.dtype)

    def feed_forward(self, layer: str) -> FeedForward:
        matrices = (self._after_norm(layer, "mlp.wi"), self.array(f"{layer}.mlp.wo.weight"))
        return FeedForward(*map(self._tensor, matrices))

    def residual(self, layer: str, gain: np.ndarray | float = 1.0) -> Residual:
        """Always float32: these touch the values themselves, of which bfloat16 keeps under three digits."""
        return Residual(
            hidden=tf.constant(self.array(f"{layer}.hidden_layer.weight") * gain),
            hidden_bias=tf.constant(self.array(f"{layer}.hidden_layer.bias")),
            output=tf.constant(self.array(f"{layer}.output_layer.weight")),
            skip=tf.constant(self.array(f"{layer}.residual_layer.weight") * gain),
            bias=tf.constant(
                self.array(f"{layer}.output_layer.bias") + self.array(f"{layer}.residual_layer.bias")
            ),
        )

    def _after_norm(self, layer: str, name: str) -> np.ndarray:
        matrix = self.array(f"{layer}.{name}.weight")
        return np.multiply(matrix, self.array(f"{layer}.layer_norm.weight"), out=matrix)

    def _tensor(self, matrix: np.ndarray) -> tf.Tensor:
        return tf.constant(matrix.astype(self.dtype.as_numpy_dtype, copy=False))


_load = functools.lru_cache(maxsize=2)(Network)
