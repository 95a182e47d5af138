"""The moments that forecasts are made from, with what was known at each and what happened next."""

import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from nightcast.models.baselines import seasonal_naive
from nightcast.models.grid import Grid
from nightcast.models.windows import Windows
from nightcast.schemas.panel import columns, name_of
from nightcast.schemas.plan import Problem

LEAST_RECENT = 32


@dataclass(frozen=True)
class Origins:
    """A window for each origin and target, target by target within an origin. Forecasts are [windows, H].

    `windows` has series, target, step and origin, and these, which use nothing after the origin:
    last (observed value), unit (MASE's), spread (what intervals are scaled by), never_negative.
    """

    windows: pd.DataFrame
    time: pd.Series  # [windows × H]
    actual: np.ndarray  # [windows, H]
    fallback: np.ndarray  # [windows, H] the baseline for a model that has too few steps to go on

    @classmethod
    def at(cls, frame: pd.DataFrame, offsets: np.ndarray, problem: Problem, lookback: int) -> Self:
        """`frame` must hold `horizon` rows after each offset."""
        labels = columns(frame.columns, "target")
        grid = Grid.of(frame[["series", "time", *labels]], 0)
        recent = Windows.at(grid, offsets, problem, max(lookback, LEAST_RECENT))
        rows, targets = recent.offsets, recent.targets
        leads = rows[:, None] + np.arange(1, problem.horizon + 1)
        windows = pd.DataFrame(
            {
                "series": frame["series"].array[rows],
                "target": pd.Categorical.from_codes(targets, [name_of(label) for label in labels]),
                "step": frame["step"].to_numpy()[rows],
                "origin": frame["time"].array[rows],
                **_so_far(grid, offsets, problem.season),
            }
        )
        chunks = np.array_split(np.arange(len(rows)), max(len(rows) * recent.lookback // 5_000_000, 1))
        last = windows["last"].to_numpy()
        found = [_recent(recent.only(chunk).history, last[chunk], problem) for chunk in chunks]
        windows["spread"], fallback = (np.concatenate(part) for part in zip(*found, strict=True))
        time = frame["time"].iloc[leads.ravel()].reset_index(drop=True)
        return cls(windows, time, grid.observed[leads, targets[:, None]], fallback)

    @classmethod
    def load(cls, folder: Path) -> Self:
        windows = pd.read_parquet(folder / "windows.parquet")
        leads = pd.read_parquet(folder / "leads.parquet")
        actual = leads["actual"].to_numpy().reshape(len(windows), -1)
        fallback = leads["fallback"].to_numpy().reshape(len(windows), -1)
        return cls(windows, leads["time"], actual, fallback)

    def save(self, folder: Path) -> None:
        self.windows.to_parquet(folder / "windows.parquet")
        leads = {"time": self.time, "actual": self.actual.ravel(), "fallback": self.fallback.ravel()}
        pd.DataFrame(leads).to_parquet(folder / "leads.parquet")

    def __getitem__(self, name: str) -> np.ndarray:
        """[windows, 1] a column of `windows`."""
        return self.windows[name].to_numpy()[:, None]

    @property
    def horizon(self) -> int:
        return self.actual.shape[1]

    @property
    def naive(self) -> np.ndarray:
        return np.broadcast_to(self["last"], self.actual.shape)

    def only(self, kept: np.ndarray) -> "Origins":
        """The windows where `kept` is true."""
        time = self.time[np.repeat(kept, self.horizon)]
        return Origins(self.windows[kept], time, self.actual[kept], self.fallback[kept])

    def codes(self, name: str) -> np.ndarray:
        """[windows] the series or the target, as numbers."""
        return self.windows[name].cat.codes.to_numpy()

    def floored(self, values: np.ndarray) -> np.ndarray:
        return np.where(self["never_negative"], np.maximum(values, 0), values)

    def offsets_in(self, frame: pd.DataFrame) -> np.ndarray:
        """The row of each origin in a panel that holds them all."""
        each = self.windows.iloc[:: len(self.windows["target"].cat.categories)]
        firsts = frame.loc[~frame["series"].duplicated(), ["series", "step"]]
        found = pd.Index(firsts["series"].astype(str)).get_indexer(each["series"].astype(str))
        return (firsts.index.to_numpy() - firsts["step"].to_numpy())[found] + each["step"].to_numpy()

    def table(self, **values: np.ndarray) -> pd.DataFrame:
        """The forecasts contract: a row for each window and lead, with these [windows, H] columns."""
        rows = np.repeat(np.arange(len(self.windows)), self.horizon)
        table = self.windows[["series", "target", "origin"]].take(rows).reset_index(drop=True)
        table["lead"] = np.tile(np.arange(1, self.horizon + 1), len(self.windows))
        table = table.assign(time=self.time, **{name: column.ravel() for name, column in values.items()})
        begun = ~np.isnan(self["last"][rows, 0])
        return table if begun.all() else table[begun].reset_index(drop=True)


def _so_far(grid: Grid, offsets: np.ndarray, season: int) -> dict[str, np.ndarray]:
    """Running figures, kept within each series so that no other's later rows can move a last digit."""
    series = pd.Categorical.from_codes(
        grid.series_of(np.arange(grid.starts[-1])), range(len(grid.starts) - 1)
    )

    def by_series(values: np.ndarray | pd.DataFrame) -> pd.api.typing.DataFrameGroupBy:
        return pd.DataFrame(values).groupby(series, sort=False, observed=False)

    def at_origins(values: pd.DataFrame) -> np.ndarray:
        return values.to_numpy()[offsets].ravel()

    observed = by_series(grid.observed)
    changes = observed.diff(season).abs()
    total, count = (at_origins(by_series(part).cumsum()) for part in (changes.fillna(0), changes.notna()))
    return {
        "last": at_origins(observed.ffill()),
        "unit": np.where(total > 0, total / np.maximum(count, 1), np.nan),
        "never_negative": ~at_origins(by_series(grid.observed < 0).cummax()),
    }


def _recent(windows: np.ndarray, last: np.ndarray, problem: Problem) -> tuple[np.ndarray, np.ndarray]:
    """Each window's spread, and whichever baseline would have done better within it."""
    length, horizon = windows.shape[1], problem.horizon
    season = problem.season if 2 * problem.season <= length else 1

    def change(lag: int, steps: int = length) -> np.ndarray:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", RuntimeWarning)  # no pair of values that far apart
            return np.nanmean(np.abs(windows[:, lag:] - windows[:, :-lag])[:, -steps:], axis=1)

    whole, lately = change(season), change(season, length // 4)
    spread = pd.Series((whole + lately) / 2).fillna(pd.Series(whole)).fillna(pd.Series(change(1)))
    seasonal = seasonal_naive(windows, horizon, season)
    repeats = (whole < change(min((horizon + 1) // 2, max(season // 2, 1))))[:, None] & ~np.isnan(seasonal)
    return spread.fillna(pd.Series(np.abs(last))).to_numpy(), np.where(repeats, seasonal, last[:, None])
