"""From rows of values to what the network reads: batches of one shape, scaled and cut into patches."""

import math
from collections import defaultdict
from dataclasses import dataclass
from typing import Self

import numpy as np

QUANTILES = (0.01, *(round(0.05 * step, 2) for step in range(1, 20)), 0.99)
PATCH = 16  # steps
MAX_CONTEXT = 8192
MAX_HORIZON = 1024  # of one pass through the network
# Enough for the matrix products to reach the processor's full rate; more would only spill from its cache.
BATCH_PATCHES = 768
_SCALE_OF_CONSTANT = 1e-5  # as the model was trained


@dataclass(frozen=True)
class Batch:
    """Groups of one size and one length. None is padded to fit another, so none affects another's rounding."""

    rows: np.ndarray  # [groups, rows of a group], as positions in the caller's arrays
    steps: int  # of context, after the padding that all rows of a group share

    def take_context(self, context: np.ndarray) -> np.ndarray:
        """[groups, rows, steps]"""
        latest = context[self.rows, -self.steps :].astype(np.float64)
        return np.pad(latest, [(0, 0), (0, 0), (self.steps - latest.shape[-1], 0)], constant_values=np.nan)


def plan_batches(context: np.ndarray, groups: np.ndarray, wanted: np.ndarray, horizon: int) -> list[Batch]:
    """Every group that has a wanted row, once. The longest come first, so that the cores finish together."""
    observed = ~np.isnan(context[:, -MAX_CONTEXT:])
    lengths = np.where(observed.any(axis=1), observed.shape[1] - observed.argmax(axis=1), 1)
    order = np.argsort(groups, kind="stable")
    by_shape = defaultdict(list)
    for rows in np.split(order, np.flatnonzero(groups[order][1:] != groups[order][:-1]) + 1):
        if wanted[rows].any():
            by_shape[count_patches(lengths[rows].max()), len(rows)].append(rows)

    batches = []
    for (patches, size), alike in sorted(by_shape.items(), reverse=True):
        total = len(alike) * size * (patches + 1 + count_patches(min(horizon, MAX_HORIZON)))
        parts = min(math.ceil(total / BATCH_PATCHES), len(alike))
        batches += [Batch(rows, patches * PATCH) for rows in np.array_split(np.stack(alike), parts)]
    return batches


def count_patches(steps: int) -> int:
    return math.ceil(steps / PATCH)


@dataclass(frozen=True)
class Scaling:
    """arcsinh((x - mean) / deviation), by each row's own context. Both fields are [..., 1]."""

    mean: np.ndarray
    deviation: np.ndarray  # 0 for a constant row, which is therefore forecast as exactly that constant

    @classmethod
    def of(cls, context: np.ndarray) -> Self:
        observed = ~np.isnan(context)
        count = observed.sum(axis=-1, keepdims=True)
        # Measured from one of its own values, a constant row has no rounding error to be taken for a spread.
        largest = np.nan_to_num(np.fmax.reduce(context, axis=-1, keepdims=True))
        mean = largest + np.nansum(context - largest, axis=-1, keepdims=True) / np.maximum(count, 1)
        variance = np.nansum((context - mean) ** 2, axis=-1, keepdims=True) / np.maximum(count, 1)
        return cls(mean, np.where(count > 0, np.sqrt(variance), 1.0))

    def apply(self, values: np.ndarray) -> np.ndarray:
        return np.arcsinh(
            (values - self.mean) / np.where(self.deviation > 0, self.deviation, _SCALE_OF_CONSTANT)
        )

    def undo(self, quantiles: np.ndarray) -> np.ndarray:
        """[..., steps, quantiles]"""
        return np.sinh(quantiles.astype(np.float64)) * self.deviation[..., None] + self.mean[..., None]

    def __getitem__(self, rows: np.ndarray) -> "Scaling":
        return Scaling(self.mean[rows], self.deviation[rows])


def cut_patches(context: np.ndarray, future: np.ndarray) -> np.ndarray:
    """[groups, rows, patches, 3 * PATCH]: each step's time, its value, and whether it has one.

    The context is a whole number of patches long. Time is 0 at the first step of the future.
    """
    values = pad_to_patches(np.concatenate([context, future], axis=-1))
    times = np.broadcast_to((np.arange(values.shape[-1]) - context.shape[-1]) / MAX_CONTEXT, values.shape)
    observed = ~np.isnan(values)
    parts = (times, np.where(observed, values, 0), observed)
    shape = (*values.shape[:-1], -1, PATCH)
    return np.concatenate([part.reshape(shape) for part in parts], axis=-1, dtype=np.float32)


def pad_to_patches(values: np.ndarray) -> np.ndarray:
    """With NaN after the last step, up to the end of its patch."""
    padding = [(0, 0)] * (values.ndim - 1) + [(0, -values.shape[-1] % PATCH)]
    return np.pad(values, padding, constant_values=np.nan)
