"""The moments that forecasts are made from, with what was known at each and what happened next."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from nightcast.evaluation.intermittent import intermittent_average
from nightcast.models.baselines import seasonal_naive
from nightcast.models.calendar.series_math import quantile
from nightcast.models.grid import Grid, rows_of
from nightcast.models.windows import Windows
from nightcast.schemas.panel import columns, name_of
from nightcast.schemas.plan import Problem

LEAST_RECENT = 32
SMALL_COUNT = 3


@dataclass(frozen=True)
class Origins:
    """A window for each origin and target, target by target within an origin. Forecasts are [windows, H].

    `windows` has series, target, step and origin, and these, which use nothing after the origin:

    last              the last observed value
    unit              MASE's
    spread, level     the recent seasonal change and the recent size, by which intervals are scaled
    average           the recent average of an intermittent series; NaN for any other
    first_lead, last_lead   those that are delivered, and so scored
    lowest, highest   of the `count` values so far
    is_whole          whether they are all whole numbers
    floor, ceiling    what a forecast may be
    """

    windows: pd.DataFrame
    time: pd.Series  # [windows × H]
    actual: np.ndarray  # [windows, H]
    fallback: np.ndarray  # [windows, H] the baseline for a model that has no forecast

    @classmethod
    def at(cls, frame: pd.DataFrame, offsets: np.ndarray, problem: Problem, lookback: int) -> Self:
        """Leads past a series' last row in `frame` are not scored, and not listed in `table`."""
        names = [name_of(label) for label in columns(frame.columns, "target")]
        grid = Grid.of(frame[["series", "step", "time", *columns(frame.columns, "target")]], 0)
        recent = Windows.at(grid, offsets, problem, max(lookback, LEAST_RECENT))
        rows, targets = recent.offsets, recent.targets
        leads, exists = grid.around(rows, 1, problem.horizon)
        windows = pd.DataFrame(
            {
                "series": frame["series"].array[rows],
                "target": pd.Categorical.from_codes(targets, names),
                "step": grid.steps[rows],
                "origin": frame["time"].array[rows],
                "first_lead": 1,
                "last_lead": exists.sum(axis=1),
                **_so_far(grid, offsets, problem.season),
            }
        )
        floor, ceiling = np.array([problem.bounds.get(name, (None, None)) for name in names], float)[
            targets
        ].T
        windows["floor"] = np.where(np.isnan(floor), np.where(windows["lowest"] < 0, -np.inf, 0.0), floor)
        windows["ceiling"] = np.where(np.isnan(ceiling), np.inf, ceiling)

        chunks = np.array_split(np.arange(len(rows)), max(len(rows) * recent.lookback // 5_000_000, 1))
        last = windows["last"].to_numpy()
        found = [_recent(recent.only(chunk).history, last[chunk], problem) for chunk in chunks]
        windows["spread"], windows["level"], windows["average"], fallback = (
            np.concatenate(part) for part in zip(*found, strict=True)
        )
        time = frame["time"].iloc[leads.ravel()].reset_index(drop=True)
        return cls(windows, time, grid.after(rows, targets, problem.horizon), fallback)

    @classmethod
    def load(cls, folder: Path) -> Self:
        windows = pd.read_parquet(folder / "windows.parquet")
        leads = pd.read_parquet(folder / "leads.parquet")
        actual = leads["actual"].to_numpy().reshape(len(windows), -1)
        fallback = leads["fallback"].to_numpy().reshape(len(windows), -1)
        return cls(windows, leads["time"], actual, fallback)

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        windows = pd.concat([part.windows for part in parts], ignore_index=True).astype(
            {"series": "category"}
        )
        time = pd.concat([part.time for part in parts], ignore_index=True)
        return cls(
            windows,
            time,
            np.concatenate([p.actual for p in parts]),
            np.concatenate([p.fallback for p in parts]),
        )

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
    def is_small_count(self) -> np.ndarray:
        return self["is_whole"] & (self["level"] < SMALL_COUNT)

    @property
    def is_delivered(self) -> np.ndarray:
        leads = np.arange(1, self.horizon + 1)
        return (self["first_lead"] <= leads) & (leads <= self["last_lead"])

    def as_delivered(self) -> Self:
        """For scoring. Weights and intervals learn from the other leads too, since the data's delay varies."""
        return replace(self, actual=np.where(self.is_delivered, self.actual, np.nan))

    def only(self, kept: np.ndarray) -> Self:
        """The windows of a mask."""
        time = self.time[kept.repeat(self.horizon)].reset_index(drop=True)
        return type(self)(
            self.windows[kept].reset_index(drop=True), time, self.actual[kept], self.fallback[kept]
        )

    @property
    def naive(self) -> np.ndarray:
        return np.broadcast_to(self["last"], self.actual.shape)

    def codes(self, name: str) -> np.ndarray:
        """[windows] the series or the target, as numbers."""
        return self.windows[name].cat.codes.to_numpy()

    def bounded(self, values: np.ndarray) -> np.ndarray:
        return np.clip(values, self["floor"], self["ceiling"])

    def offsets_in(self, frame: pd.DataFrame) -> np.ndarray:
        """The row of each origin in a panel that holds them all."""
        each = self.windows.iloc[:: len(self.windows["target"].cat.categories)]
        return rows_of(frame, each["series"], each["step"].to_numpy())

    def table(self, **values: np.ndarray) -> pd.DataFrame:
        """The forecasts contract: a row for each window and lead, with these [windows, H] columns."""
        rows = np.repeat(np.arange(len(self.windows)), self.horizon)
        table = self.windows[["series", "target", "origin"]].take(rows).reset_index(drop=True)
        table["lead"] = np.tile(np.arange(1, self.horizon + 1), len(self.windows))
        table = table.assign(time=self.time, **{name: column.ravel() for name, column in values.items()})
        listed = ~np.isnan(self["last"][rows, 0]) & self.is_delivered.ravel()
        return table if listed.all() else table[listed].reset_index(drop=True)


def lead_blocks(horizon: int) -> list[np.ndarray]:
    """The near, the middle and the far leads, counted from 0. One lead alone has too few errors to go by."""
    edges = np.unique(np.ceil(np.array([0, 0.12, 0.45, 1]) * horizon).astype(int))
    return np.split(np.arange(horizon), edges[1:-1])


def _so_far(grid: Grid, offsets: np.ndarray, season: int) -> dict[str, np.ndarray]:
    """Running figures, kept within each series so that no other's later rows can move a last digit."""
    series = pd.Categorical.from_codes(
        grid.series_of(np.arange(grid.starts[-1])), range(len(grid.starts) - 1)
    )

    def by_series(values: np.ndarray | pd.DataFrame) -> pd.api.typing.DataFrameGroupBy:
        return pd.DataFrame(values).groupby(series, sort=False, observed=False)

    def at_origins(values: pd.DataFrame) -> np.ndarray:
        return values.to_numpy()[offsets].ravel()

    def mean_change(lag: int) -> np.ndarray:
        changes = observed.diff(lag).abs()
        total, count = (at_origins(by_series(part).cumsum()) for part in (changes.fillna(0), changes.notna()))
        return np.where(count > 0, total / np.maximum(count, 1), np.nan)

    observed = by_series(grid.observed)
    carried = observed.ffill()
    unit = mean_change(season)
    if np.isnan(unit).any():  # less than a season so far
        unit = np.where(np.isnan(unit), mean_change(1), unit)
    return {
        "last": at_origins(carried),
        "unit": np.where(unit > 0, unit, np.nan),
        "lowest": at_origins(by_series(carried).cummin()),
        "highest": at_origins(by_series(carried).cummax()),
        "is_whole": ~at_origins(by_series(grid.observed % 1 > 0).cummax()),
        "count": at_origins(by_series(~np.isnan(grid.observed)).cumsum()),
    }


def _recent(
    windows: np.ndarray, last: np.ndarray, problem: Problem
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Each window's spread, level and intermittent average, and whichever baseline would have done better within it."""
    length, horizon = windows.shape[1], problem.horizon
    season = problem.season if 2 * problem.season <= length else 1

    def average(values: np.ndarray) -> np.ndarray:
        """NaN where there is no value. One spike must not set it, unless spikes are all there is."""
        cap = quantile(values, 0.9) if problem.inputs_version > 1 else np.inf
        with np.errstate(invalid="ignore"):
            capped, plain = (
                np.nansum(each, axis=1) / (~np.isnan(each)).sum(axis=1)
                for each in (np.minimum(values, cap), values)
            )
        return np.where(capped > 0, capped, plain)

    def change(lag: int, steps: int = length) -> np.ndarray:
        return average(np.abs(windows[:, lag:] - windows[:, :-lag])[:, -steps:])

    whole, lately = change(season), change(season, length // 4)
    spread = pd.Series((whole + lately) / 2).fillna(pd.Series(whole)).fillna(pd.Series(change(1)))
    seasonal = seasonal_naive(windows, horizon, season)
    repeats = (whole < change(min((horizon + 1) // 2, max(season // 2, 1))))[:, None] & ~np.isnan(seasonal)
    fallback = np.where(repeats, seasonal, last[:, None])
    return (
        spread.fillna(pd.Series(np.abs(last))).to_numpy(),
        average(np.abs(windows)),
        intermittent_average(windows, season, horizon),
        fallback,
    )
