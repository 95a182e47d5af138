"""A forecast is a distribution for each window and lead."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

# The probabilities of a forecast's quantiles.
LEVELS = (0.025, 0.1, 0.25, 0.5, 0.75, 0.9, 0.975)


@dataclass(frozen=True)
class Forecast:
    """A model need give only `point`. Quantiles are then made from its out-of-sample errors."""

    point: np.ndarray  # [windows, horizon] what the study's metric calls for; NaN where the model has none
    mean: np.ndarray | None = None  # [windows, horizon]
    quantiles: np.ndarray | None = None  # [windows, horizon, len(LEVELS)]

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        def joined(arrays: list[np.ndarray | None]) -> np.ndarray | None:
            present = [array for array in arrays if array is not None]
            return np.concatenate(present) if len(present) == len(arrays) else None

        point = np.concatenate([part.point for part in parts])
        return cls(point, joined([part.mean for part in parts]), joined([part.quantiles for part in parts]))

    @property
    def expected(self) -> np.ndarray:
        """The mean, or the point for want of one."""
        return self.point if self.mean is None else self.mean

    def quantile(self, level: float) -> np.ndarray:
        """[windows, horizon] at one of `LEVELS`; NaN where there are no quantiles."""
        if self.quantiles is None:
            return np.full_like(self.point, np.nan)
        return self.quantiles[:, :, LEVELS.index(level)]

    def map(self, function: Callable[[np.ndarray], np.ndarray]) -> "Forecast":
        """Apply one function of [windows, horizon] arrays to the point, the mean and each quantile."""
        mean = None if self.mean is None else function(self.mean)
        if self.quantiles is None:
            return Forecast(function(self.point), mean)
        quantiles = np.stack([function(self.quantile(level)) for level in LEVELS], axis=2)
        return Forecast(function(self.point), mean, quantiles)

    def __getitem__(self, windows: np.ndarray) -> "Forecast":
        return self.map(lambda values: values[windows])
