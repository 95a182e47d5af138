"""Scaling and one-hot encoding, learned from training rows only."""

import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from nightcast.models.grid import series_starts
from nightcast.schemas.base import Document
from nightcast.schemas.panel import columns
from nightcast.schemas.study import ScalerKind

MOST_CATEGORIES = 24


class Encoding(Document):
    kind: ScalerKind
    numbers: list[str]
    categories: dict[str, list[str]]  # the commonest values of each text column; others encode as all zeros


@dataclass(frozen=True)
class Scaler:
    """scaled = (value − offset) / scale, series by series; static columns and plain tables as a whole."""

    encoding: Encoding
    series: pd.Index
    offset: np.ndarray  # [series, numbers]
    scale: np.ndarray

    @classmethod
    def fit(cls, frame: pd.DataFrame, kind: ScalerKind) -> Self:
        labels = columns(frame.columns, "target", "past", "known", "static")
        text = [label for label in labels if isinstance(frame[label].dtype, pd.CategoricalDtype)]
        numbers = [label for label in labels if label not in text]
        starts, series = _runs(frame)
        offset, scale = np.zeros((len(series), len(numbers))), np.ones((len(series), len(numbers)))
        for position, label in enumerate(numbers if kind != "none" else []):
            values = frame[label].to_numpy(float)
            if label.startswith("static:"):
                offset[:, position], scale[:, position] = _fit(kind, values[starts[:-1], None])
            elif label.startswith("target:") or not np.isin(values[~np.isnan(values)], (0, 1)).all():
                # Series of one length are the columns of one matrix. A flag stays 0 or 1.
                lengths = np.diff(starts)
                for length in np.unique(lengths):
                    alike = np.flatnonzero(lengths == length)
                    matrix = (
                        values[starts[alike] + np.arange(length)[:, None]]
                        if len(series) > 1
                        else values[:, None]
                    )
                    offset[alike, position], scale[alike, position] = _fit(kind, matrix)
        categories = {label: _commonest(frame[label]) for label in text}
        return cls(Encoding(kind=kind, numbers=numbers, categories=categories), series, offset, scale)

    @classmethod
    def load(cls, folder: Path) -> Self:
        encoding, table = Encoding.read(folder / "scaler.json"), pd.read_parquet(folder / "scaler.parquet")
        offset = table[[f"offset of {label}" for label in encoding.numbers]].to_numpy()
        scale = table[[f"scale of {label}" for label in encoding.numbers]].to_numpy()
        return cls(encoding, pd.Index(table["series"]), offset, scale)

    def save(self, folder: Path) -> None:
        self.encoding.write(folder / "scaler.json")
        table = {"series": self.series}
        for part, values in (("offset", self.offset), ("scale", self.scale)):
            table |= {f"{part} of {label}": values[:, n] for n, label in enumerate(self.encoding.numbers)}
        pd.DataFrame(table).to_parquet(folder / "scaler.parquet")

    def transform(self, frame: pd.DataFrame) -> pd.DataFrame:
        """float32 columns. A series that the scaler has not seen is all NaN, so no model forecasts it."""
        starts, series = _runs(frame)
        offset, scale = self._of(series)
        scaled = {key: frame[key] for key in ("series", "step", "time") if key in frame}
        for position, label in enumerate(self.encoding.numbers):
            shift, size = (np.repeat(part[:, position], np.diff(starts)) for part in (offset, scale))
            scaled[label] = ((frame[label].to_numpy(float) - shift) / size).astype(np.float32)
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
        return np.where(found[:, None] >= 0, self.offset[found], np.nan), self.scale[found]


def _runs(frame: pd.DataFrame) -> tuple[np.ndarray, pd.Index]:
    if "series" not in frame:
        return np.array([0, len(frame)]), pd.Index([""])
    starts = series_starts(frame)
    return starts, pd.Index(frame["series"].iloc[starts[:-1]].astype(str))


def _fit(kind: ScalerKind, matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    from sklearn.preprocessing import MinMaxScaler, RobustScaler, StandardScaler

    scaler = {"minmax": MinMaxScaler, "standard": StandardScaler, "robust": RobustScaler}[kind]()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)  # a column with no value in this series
        zero, one = scaler.fit(matrix).inverse_transform(np.tile([[0.0], [1.0]], matrix.shape[1]))
    return zero, np.where(one > zero, one - zero, 1.0)


def _commonest(values: pd.Series) -> list[str]:
    counts = values.value_counts().loc[lambda counts: counts > 0]
    ranked = sorted(map(str, counts.index), key=lambda value: (-counts[value], value))
    return sorted(ranked[:MOST_CATEGORIES])
