"""The effects of holidays, events and dates. Models see a history without them, and get them back on top.

That way a peak lands on its day whichever model forecasts it, and last week's holiday is not echoed.
"""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from nightcast.models.calendar.candidates import Candidate, list_candidates
from nightcast.models.calendar.days import YEAR, days_contained, weekday
from nightcast.models.calendar.selection import Selector
from nightcast.models.calendar.series_math import mean, quantile, robust_spread
from nightcast.models.grid import Grid
from nightcast.schemas.panel import columns
from nightcast.schemas.plan import Problem

FILE = "special_days.npz"
YEARS_BACK, YEARS_AHEAD = 10, 12
FEWEST_DAYS, FEWEST_TO_POOL = 56, 3
MOST_ZEROS = 0.3
# Added, as a share of a series' mean, before its logarithm is taken: a closed day is a zero.
LOG_OFFSET = 0.02
LINES_AT_ONCE = 1000
MOST_INPUTS = 8


@dataclass(frozen=True)
class SpecialDays:
    """A line is one target of one series. A positive line's effects multiply; any other's add."""

    series: pd.Index
    unit: np.ndarray  # [lines] the mean of a positive line, and the spread of any other
    is_positive: np.ndarray  # [lines]
    effects: np.ndarray  # [lines, kinds of day]
    by_hour: np.ndarray  # [lines, 24] how much of its day's effect each hour has
    kind: np.ndarray  # [occurrences] which kind of day
    day: np.ndarray  # [occurrences]
    step_days: float

    @classmethod
    def load(cls, folder: Path) -> Self | None:
        if not (folder / FILE).exists():
            return None
        with np.load(folder / FILE) as stored:
            arrays = {name: stored[name] for name in stored if name not in ("series", "step_days")}
            return cls(series=pd.Index(stored["series"]), step_days=float(stored["step_days"]), **arrays)

    def save(self, folder: Path) -> None:
        np.savez(folder / FILE, **vars(self) | {"series": self.series.to_numpy(str)})

    def rescaled(self, factors: np.ndarray) -> Self:
        """For data that has been multiplied by `factors`: [series, targets]."""
        return replace(self, unit=self.unit * factors.ravel())

    def remove(self, frame: pd.DataFrame) -> pd.DataFrame:
        labels, times = columns(frame.columns, "target"), _local(frame["time"])
        series = self.series.get_indexer(frame["series"].cat.categories)[frame["series"].cat.codes]
        plain = {}
        for target, label in enumerate(labels):
            lines = np.where(series >= 0, series * len(labels) + target, -1)
            plain[label] = self.shift(frame[label].to_numpy(float), lines, -self.effect(lines, times))
        return frame.assign(**plain)

    def lines_of(self, series: pd.Series, targets: int) -> np.ndarray:
        """[windows, 1] for these origins, target by target; -1 for a series that is new."""
        found = self.series.get_indexer(series.astype(str))[:, None]
        return np.where(found >= 0, found * targets + np.arange(targets), -1).reshape(-1, 1)

    def effect(self, lines: np.ndarray, times: np.ndarray) -> np.ndarray:
        """Of each line at each local time."""
        lines, effect = np.broadcast_to(lines, times.shape).ravel(), np.zeros(times.size)
        first, end = days_contained(times.ravel(), self.step_days)
        where, firsts = pd.factorize(first)
        ends = np.empty_like(firsts)
        ends[where] = end
        counts = _count_days(firsts, ends, self.kind, self.day, self.effects.shape[1]).tocsr()
        rows = np.flatnonzero((np.diff(counts.indptr) > 0)[where] & (lines >= 0))
        pairs = counts[where[rows]].tocoo()
        effect[rows] = np.bincount(
            pairs.row, pairs.data * self.effects[lines[rows][pairs.row], pairs.col], len(rows)
        )
        effect[rows] *= self.by_hour[lines[rows], _hours(times.ravel()[rows])]
        return effect.reshape(times.shape)

    def shift(self, values: np.ndarray, lines: np.ndarray, effect: np.ndarray) -> np.ndarray:
        unit, offset = self.unit[lines], LOG_OFFSET * self.unit[lines]
        return values + np.where(self.is_positive[lines], (values + offset) * np.expm1(effect), unit * effect)


def find_special_days(frame: pd.DataFrame, problem: Problem) -> SpecialDays | None:
    """None where the table has no dates, or no day stands out."""
    step_days = problem.step_days
    if (
        step_days is None
        or step_days > 100
        or (step_days > 28 and not problem.holidays and not problem.events)
    ):
        return None
    frame = frame[frame["step"] >= frame["step"].max() - YEARS_BACK * YEAR / step_days].reset_index(drop=True)
    known = [label for label in columns(frame.columns, "known") if frame[label].dtype != "category"]
    grid = Grid.of(
        frame[["series", "step", "time", *columns(frame.columns, "target"), *known[:MOST_INPUTS]]], 0
    )
    first, end = days_contained(grid.local_time, step_days)
    firsts, positions, period = np.unique(first, return_index=True, return_inverse=True)
    ends = end[positions]
    if ends[-1] - firsts[0] < FEWEST_DAYS or len(firsts) < 12:
        return None

    series = np.repeat(np.arange(len(grid.starts) - 1), np.diff(grid.starts))
    lines = series[:, None] * grid.targets + np.arange(grid.targets)  # [rows, targets]
    values = _average(grid.observed, lines, period, len(firsts))
    is_positive = np.logical_and(quantile(values, 0.0) >= 0, mean(values) > 0)
    unit = np.where(is_positive, mean(values), robust_spread(values - quantile(values, 0.5)))
    unit[~(unit > 0)] = 1.0

    def transformed(amounts: np.ndarray, of: np.ndarray) -> np.ndarray:
        scaled = amounts / unit[of, 0]
        return np.where(is_positive[of, 0], np.log(np.abs(scaled) + LOG_OFFSET), scaled)

    candidates = list_candidates(firsts[0], ends[-1] + int(YEARS_AHEAD * YEAR), problem)
    kind = np.repeat(np.arange(len(candidates)), [len(each.days) for each in candidates])
    day = np.concatenate([each.days for each in candidates])
    selector = _selector(candidates, _count_days(firsts, ends, kind, day, len(candidates)), firsts, step_days)
    is_dense = mean(np.where(np.isnan(values), np.nan, values == 0))[:, 0] <= MOST_ZEROS
    values = transformed(values, np.arange(len(values))[:, None])
    inputs = [
        _average(np.broadcast_to(each[:, None], lines.shape), lines, period, len(firsts))
        for each in grid.known.T
    ]
    values -= _explained_by_inputs(selector, values, inputs)
    effects = _pooled_and_own(selector, values, is_positive[:, 0], is_dense)
    if not (used := effects.any(axis=0)).any():
        return None

    by_hour = np.ones((len(values), 24))
    if step_days < 1:
        logs = transformed(grid.observed, lines)
        shapes = logs - _average(logs, lines, period, len(firsts))[lines, period[:, None]]
        daily = selector.spread_over_periods(effects)[lines, period[:, None]]
        by_hour += _hourly_share(shapes, daily, lines, weekday(first), _hours(grid.local_time))
    names = pd.Index(frame["series"].iloc[grid.starts[:-1]].astype(str))
    kept = np.asarray(used)[kind]
    return SpecialDays(
        names,
        unit[:, 0],
        is_positive[:, 0],
        effects[:, used],
        by_hour,
        np.cumsum(used)[kind[kept]] - 1,
        day[kept],
        step_days,
    )


def _selector(
    candidates: list[Candidate], counts: sparse.csc_array, firsts: np.ndarray, step_days: float
) -> Selector:
    if step_days < 2:
        return Selector(
            candidates, counts, weekday(firsts), window=57, strictness=2.0 if step_days < 1 else 1.0
        )
    if step_days < 28:
        return Selector(candidates, counts, np.zeros_like(firsts), window=15)
    return Selector(candidates, counts, firsts.astype("M8[D]").astype("M8[M]").astype(int) % 12, window=13)


def _explained_by_inputs(
    selector: Selector, values: np.ndarray, inputs: list[np.ndarray]
) -> np.ndarray | float:
    """[lines, periods]. The models read the inputs themselves, so their part of a special day must stay in."""
    if not inputs:
        return 0.0
    moves = np.nan_to_num(np.stack([selector.residuals(each) for each in inputs], axis=2))
    moves /= np.maximum(moves.std(axis=1, keepdims=True), 1e-9)
    gram = moves.transpose(0, 2, 1) @ moves + np.eye(len(inputs))
    response = np.linalg.solve(
        gram, moves.transpose(0, 2, 1) @ np.nan_to_num(selector.residuals(values))[:, :, None]
    )
    return (moves @ response)[:, :, 0]


def _pooled_and_own(
    selector: Selector, values: np.ndarray, is_positive: np.ndarray, is_dense: np.ndarray
) -> np.ndarray:
    """[lines, candidates]. What the positive lines share shows best in their average, and new ones inherit it."""
    effects = np.zeros((len(values), len(selector.candidates)))
    if len(pool := np.flatnonzero(is_positive & is_dense)) >= FEWEST_TO_POOL:
        residuals = selector.residuals(values[pool])
        weights = np.where(np.isnan(residuals), 0, 1 / (robust_spread(residuals) + 0.01))
        with np.errstate(invalid="ignore"):
            average = np.nansum(weights * residuals, axis=0) / weights.sum(axis=0)
        shared = selector.effects(average[None], is_pooled=True)
        curve = np.where(np.isnan(residuals), 0, selector.spread_over_periods(shared))
        # Each line has the shared effects in its own strength, which starts from 1 give or take a half.
        prior = (robust_spread(residuals)[:, 0] / 0.5) ** 2 + 1e-9
        strength = (np.nansum(curve * residuals, axis=1) + prior) / ((curve**2).sum(axis=1) + prior)
        effects[pool] = strength[:, None] * shared
    dense = np.flatnonzero(is_dense)
    for start in range(0, len(dense), LINES_AT_ONCE):
        lines = dense[start : start + LINES_AT_ONCE]
        effects[lines] += selector.effects(values[lines] - selector.spread_over_periods(effects[lines]))
    return selector.share_among_twins(effects, ~np.isnan(values).all(axis=0))


def _hourly_share(
    shapes: np.ndarray, daily: np.ndarray, lines: np.ndarray, weekdays: np.ndarray, hours: np.ndarray
) -> np.ndarray:
    """[lines, 24] how much more than its day's effect each hour has: a holiday changes noon more than night."""
    slot = weekdays * 24 + hours
    unusual = shapes - _average(shapes, lines, slot, 7 * 24)[lines, slot[:, None]]
    covariance = np.nan_to_num(_average(unusual * daily, lines, hours, 24))
    return covariance / (np.nan_to_num(_average(daily**2, lines, hours, 24)) + 1e-12)


def _average(values: np.ndarray, lines: np.ndarray, group: np.ndarray, groups: int) -> np.ndarray:
    """[lines, groups] the mean of the observed values, which are [rows, targets]."""
    seen, size = ~np.isnan(values), (lines.max() + 1) * groups
    cells = (lines * groups + group[:, None])[seen]
    with np.errstate(invalid="ignore"):
        return (np.bincount(cells, values[seen], size) / np.bincount(cells, minlength=size)).reshape(
            -1, groups
        )


def _count_days(
    firsts: np.ndarray, ends: np.ndarray, kind: np.ndarray, day: np.ndarray, kinds: int
) -> sparse.csc_array:
    """[periods, kinds] how many days of each kind a period contains."""
    order = np.argsort(firsts)
    period = order[np.maximum(np.searchsorted(firsts[order], day, side="right") - 1, 0)]
    inside = (firsts[period] <= day) & (day < ends[period])
    return sparse.csc_array(
        (np.ones(inside.sum()), (period[inside], kind[inside])), shape=(len(firsts), kinds)
    )


def _local(time: pd.Series) -> np.ndarray:
    return time.dt.tz_localize(None).to_numpy()


def _hours(times: np.ndarray) -> np.ndarray:
    return times.astype("M8[h]").astype(np.int64) % 24
