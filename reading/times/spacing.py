"""How far apart times are."""

import numpy as np
import pandas as pd


def distinct(ticks: np.ndarray) -> np.ndarray:
    """The distinct ticks in order, at little cost if they are so already."""
    return ticks if (ticks[1:] > ticks[:-1]).all() else np.sort(pd.unique(ticks))


def commonest(values: np.ndarray) -> tuple[int, float]:
    """The commonest value, the smallest of any that tie, and its share."""
    kinds, counts = np.unique(_thinned(values), return_counts=True)
    return int(kinds[counts.argmax()]), float(counts.max() / counts.sum())


def common_step(gaps: np.ndarray) -> int:
    """The step of which most gaps are multiples: the commonest gap, or a frequent one that divides it."""
    kinds, counts = np.unique(_thinned(gaps), return_counts=True)
    usual = kinds[counts.argmax()]
    return int(kinds[(usual % kinds == 0) & (counts >= 0.2 * counts.max())][0])


def _thinned(values: np.ndarray) -> np.ndarray:
    if len(values) <= 200_000:
        return values
    # Random places, as a stride could fall in with a cycle.
    return values[np.random.default_rng(0).integers(len(values), size=100_000)]
