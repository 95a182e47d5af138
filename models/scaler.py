"""Scaling and one-hot encoding, learned from training rows only."""

import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from nightcast.models.calendar.special_days import SpecialDays
from nightcast.models.grid import series_starts
from nightcast.schemas.base import Document
from nightcast.schemas.panel import columns
from nightcast.schemas.study import Scaling

MOST_CATEGORIES = 24
# An input may go this share of its training range beyond that range. Further out, it is held there.
BEYOND_RANGE = 0.25


class Encoding(Document):
    kind: Scaling
    numbers: list[str]
    categories: dict[str, list[str]]  # the commonest values of each text column; others encode as all zeros
    is_cleaned: bool = False
    limits: dict[str, tuple[float, float]] = {}  # of each input, once scaled


@dataclass(frozen=True)
class Scaler:
    """scaled = (value − offset) / scale, series by series; static columns and plain tables as a whole."""

    encoding: Encoding
    series: pd.Index
    offset: np.ndarray  # [series, numbers]
    scale: np.ndarray
    special_days: SpecialDays | None = None  # taken out before scaling

    @classmethod
    def fit(cls, frame: pd.DataFrame, kind: Scaling, is_cleaned: bool = False) -> Self:
        labels = columns(frame.columns, "target", "past", "known", "static")
        text = [label for label in labels if isinstance(frame[label].dtype, pd.CategoricalDtype)]
        numbers = [label for label in labels if label not in text]
        starts, series = _runs(frame)
        offset, scale = np.zeros((len(series), len(numbers))), np.ones((len(series), len(numbers)))
        limits = {}
        for position, label in enumerate(numbers):
            values, is_target = frame[label].to_numpy(float), label.startswith("target:")
            if kind == "none" or (kind == "inputs" and is_target):
                continue
            if label.startswith("static:"):
                offset[:, position], scale[:, position] = _fit(kind, values[starts[:-1], None])
            elif is_target or not np.isin(values[~np.isnan(values)], (0, 1)).all():  # a flag stays 0 or 1
                offset[:, position], scale[:, position] = _fit_each_series(kind, values, starts)
                if is_cleaned and not is_target:
                    offset[:, position], scale[:, position] = _steadied(values, starts, offset[:, position])
            if is_cleaned and not is_target:
                limits[label] = _limits(values, starts, offset[:, position], scale[:, position])
        categories = {label: _commonest(frame[label]) for label in text}
        encoding = Encoding(
            kind=kind, numbers=numbers, categories=categories, is_cleaned=is_cleaned, limits=limits
        )
        return cls(encoding, series, offset, scale)

    @classmethod
    def load(cls, folder: Path) -> Self:
        encoding, table = Encoding.read(folder / "scaler.json"), pd.read_parquet(folder / "scaler.parquet")
        offset = table[[f"offset of {label}" for label in encoding.numbers]].to_numpy()
        scale = table[[f"scale of {label}" for label in encoding.numbers]].to_numpy()
        return cls(encoding, pd.Index(table["series"]), offset, scale, SpecialDays.load(folder))

    def save(self, folder: Path) -> None:
        self.encoding.write(folder / "scaler.json")
        if self.special_days:
            self.special_days.save(folder)
        table = {"series": self.series}
        for part, values in (("offset", self.offset), ("scale", self.scale)):
            table |= {f"{part} of {label}": values[:, n] for n, label in enumerate(self.encoding.numbers)}
        pd.DataFrame(table).to_parquet(folder / "scaler.parquet")

    def transform(self, frame: pd.DataFrame) -> pd.DataFrame:
        """float32 columns. A series that the scaler has not seen is all NaN, unless its targets are not scaled."""
        starts, series = _runs(frame)
        offset, scale = self._of(series)
        scaled = {key: frame[key] for key in ("series", "step", "time") if key in frame}
        for position, label in enumerate(self.encoding.numbers):
            shift, size = (np.repeat(part[:, position], np.diff(starts)) for part in (offset, scale))
            values = (frame[label].to_numpy(float) - shift) / size
            if label in self.encoding.limits:
                values = np.clip(values, *self.encoding.limits[label])
            # Unscaled values may need more digits than float32 has.
            is_unscaled = self.encoding.kind == "inputs" and label.startswith("target:")
            scaled[label] = values if is_unscaled else values.astype(np.float32)
        for label, categories in self.encoding.categories.items():
            missing = frame[label].isna().to_numpy()
            for category in categories:
                flags = np.where(missing, np.nan, frame[label] == category)
                scaled[f"{label}={category}"] = flags.astype(np.float32)
        return pd.DataFrame(scaled, index=frame.index, copy=False)

    def of_targets(self, series: pd.Series, targets: int) -> tuple[np.ndarray, np.ndarray]:
        """[origins × targets, 1] the offset and the scale of each window, given each origin's series."""
        offset, scale = self._of(pd.Index(series.astype(str)))
        return offset[:, :targets].reshape(-1, 1), scale[:, :targets].reshape(-1, 1)

    def _of(self, series: pd.Index) -> tuple[np.ndarray, np.ndarray]:
        found = self.series.get_indexer(series)
        offset, scale = self.offset[found], self.scale[found]
        if (found < 0).any():
            offset[found < 0] = self.offset.mean(axis=0) if self.encoding.kind == "inputs" else np.nan
            scale[found < 0] = self.scale.mean(axis=0)
        return offset, scale


def _runs(frame: pd.DataFrame) -> tuple[np.ndarray, pd.Index]:
    if "series" not in frame:
        return np.array([0, len(frame)]), pd.Index([""])
    starts = series_starts(frame)
    return starts, pd.Index(frame["series"].iloc[starts[:-1]].astype(str))


def _fit_each_series(kind: Scaling, values: np.ndarray, starts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Series of one length are the columns of one matrix."""
    lengths = np.diff(starts)
    offset, scale = np.zeros(len(lengths)), np.ones(len(lengths))
    for length in np.unique(lengths):
        alike = np.flatnonzero(lengths == length)
        matrix = values[starts[alike] + np.arange(length)[:, None]] if len(lengths) > 1 else values[:, None]
        offset[alike], scale[alike] = _fit(kind, matrix)
    return offset, scale


def _steadied(values: np.ndarray, starts: np.ndarray, means: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """An input's mean and spread in each series, where no spread is less than is usual among the series.

    Otherwise the first discount of a shop whose price never moved would be a thousand deviations.
    """
    means = np.nan_to_num(means, nan=np.nanmean(means) if np.isfinite(means).any() else 0.0)
    squares = (values - np.repeat(means, np.diff(starts))) ** 2
    counts = np.maximum(np.add.reduceat(~np.isnan(squares), starts[:-1], dtype=int), 1)
    spreads = np.sqrt(np.add.reduceat(np.nan_to_num(squares), starts[:-1]) / counts)
    sizes = means if not (values < 0).any() and (means > 0).all() else np.ones_like(means)
    usual = sizes * np.sqrt(np.mean((spreads / sizes) ** 2))
    spreads = np.maximum(spreads, usual)
    return means, np.where(spreads > 1e-9 * np.abs(means), spreads, 1.0)


def _limits(
    values: np.ndarray, starts: np.ndarray, offset: np.ndarray, scale: np.ndarray
) -> tuple[float, float]:
    lowest, highest = (
        (extreme.reduceat(values, starts[:-1]) - offset) / scale for extreme in (np.fmin, np.fmax)
    )
    low, high = np.nan_to_num([np.fmin.reduce(lowest), np.fmax.reduce(highest)])
    return low - BEYOND_RANGE * (high - low), high + BEYOND_RANGE * (high - low)


def _fit(kind: Scaling, matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)  # a column with no value in this series
        if kind not in ("minmax", "robust"):
            # By hand, since every default run comes here and scikit-learn takes a second to import.
            mean, spread = np.nanmean(matrix, axis=0), np.nanstd(matrix, axis=0)
            return mean, np.where(spread > len(matrix) * np.finfo(float).eps * np.abs(mean), spread, 1.0)
        from sklearn.preprocessing import MinMaxScaler, RobustScaler

        scaler = MinMaxScaler() if kind == "minmax" else RobustScaler()
        zero, one = scaler.fit(matrix).inverse_transform(np.tile([[0.0], [1.0]], matrix.shape[1]))
    return zero, np.where(one > zero, one - zero, 1.0)


def _commonest(values: pd.Series) -> list[str]:
    counts = values.value_counts().loc[lambda counts: counts > 0]
    ranked = sorted(map(str, counts.index), key=lambda value: (-counts[value], value))
    return sorted(ranked[:MOST_CATEGORIES])
