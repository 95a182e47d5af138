"""The calendar model: a level with a damped trend, the shape of the day, week and year, and the inputs.

It is fitted to each series anew at each origin, both as it is and as logarithms. What is learned in
advance is only what the series have in common. Special days come and go around it, as for every model.
"""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
from scipy.special import expit, stdtrit

from nightcast.models.calendar.cycles import Cycles, cycles_at
from nightcast.models.calendar.days import YEAR
from nightcast.models.calendar.level import project
from nightcast.models.calendar.regression import Fit, Pooled, regress
from nightcast.models.calendar.series_math import interpolate, mean, quantile
from nightcast.models.contract import FitSummary, Forecaster, Model, Reads, TrainingSet, Workload
from nightcast.models.effort import BUDGETS
from nightcast.models.forecast import LEVELS, Forecast
from nightcast.models.smoothing import seasonal_pattern
from nightcast.models.windows import Windows
from nightcast.schemas.plan import Problem
from nightcast.schemas.study import ScalerKind

FILE = "pooled.npz"
FEWEST_TO_POOL, MOST_TO_POOL = 3, 300
MOST_INPUTS_TO_BEND = 6
LEVEL_STEPS = 800
LOG_TEMPERING = 1.5
LONGEST_LOOKBACK = 30_000
# In a backtest, origins within this share of their history of each other share one fit of the shapes.
SHARED_FIT = 1 / 32
# Errors have heavier tails than the normal: Student's with 6 degrees of freedom, at a variance of 1.
STANDARD_QUANTILES = stdtrit(6, LEVELS) / math.sqrt(6 / 4)


class CalendarModel(Model):
    def choose_lookback(self, problem: Problem, default: int) -> int:
        step_days = problem.step_days
        if step_days is None:
            wanted: float = max(12 * problem.season, 200)
        elif step_days < 1:
            days_ahead = problem.horizon * step_days
            wanted = (56 if days_ahead <= 14 else 3 * YEAR) / step_days
            wanted = wanted if days_ahead > 14 else min(wanted, max(3000, 3 * problem.season))
        else:
            wanted = max((5 if step_days < 2 else 8 if step_days < 28 else 10) * YEAR / step_days, 40)
        return self.lookback or min(max(int(wanted), 4 * problem.horizon), LONGEST_LOOKBACK)

    def reads(self, problem: Problem, study_scaler: ScalerKind) -> Reads:
        return Reads(scaler="inputs", sampling=None)

    def affordable_origins(self, problem: Problem, workload: Workload) -> int:
        return BUDGETS[problem.effort].calendar_steps // (
            workload.targets * min(workload.typical_length + 200, 1000)
        )

    def prior_weight(self, problem: Problem, workload: Workload) -> float:
        return 1.0

    def cost(self, rows: int) -> float:
        return 1e10

    def fit(self, training: TrainingSet) -> Forecaster:
        windows = training.windows
        steps = windows.grid.steps[windows.offsets]
        windows = windows.only(steps == steps.max()).thinned(MOST_TO_POOL, np.random.default_rng(0))
        return FittedCalendar(self, _pool(_Lines.of(windows, self.use_known)))

    def load(self, folder: Path, problem: Problem) -> Forecaster:
        with np.load(folder / FILE) as stored:
            return FittedCalendar(
                self,
                Pooled(
                    stored["shape"], float(stored["noise"]), stored["response"], stored["response_spread"]
                ),
            )


@dataclass
class FittedCalendar(Forecaster):
    model: CalendarModel
    pooled: Pooled

    def save(self, folder: Path) -> None:
        np.savez(folder / FILE, **vars(self.pooled))

    def summary(self) -> FitSummary:
        return FitSummary(params=len(self.pooled.shape) + len(self.pooled.response))

    def forecast(self, windows: Windows) -> Forecast:
        quantiles = np.full((len(windows), windows.horizon, len(LEVELS)), np.nan)
        means = quantiles[:, :, 0].copy()
        for rows, fitted_at in _sharing_a_fit(windows):
            lines = _Lines.of(fitted_at, self.model.use_known)
            which = np.unique(_line_numbers(windows.only(rows)), return_inverse=True)[1]
            own = windows.only(rows)
            (plain, plain_fit), (logged, log_fit), trust_in_logs = _fit_both_scales(lines, self.pooled)
            means[rows], quantiles[rows] = self._forecast(own, plain[which], plain_fit, which)
            if trust_in_logs.any():
                log_means, log_quantiles = self._forecast(own, logged[which], log_fit, which)
                means[rows] += trust_in_logs[which, None] * (log_means - means[rows])
                quantiles[rows] += trust_in_logs[which, None, None] * (log_quantiles - quantiles[rows])
        return Forecast(quantiles[:, :, LEVELS.index(0.5)], means, quantiles)

    def _forecast(
        self, windows: Windows, scale: "_Scale", fit: Fit, which: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The means and the quantiles. `which` is each window's line in the fit."""
        problem = windows.problem
        level_steps = max(LEVEL_STEPS, 6 * problem.horizon, 8 * problem.season)
        windows = replace(windows, lookback=min(windows.lookback, level_steps, int(windows.length.max())))
        rows, _ = windows.grid.around(windows.offsets, 1 - windows.lookback, windows.horizon)
        steps, first, where = np.unique(windows.grid.steps[rows], return_index=True, return_inverse=True)
        columns = cycles_at(steps, windows.grid.local_time[rows.ravel()[first]], problem).columns
        explained = (fit.shape @ columns.T)[which[:, None], where.reshape(rows.shape)]
        explained += np.einsum("ntk,nk->nt", _inputs(windows, self.model.use_known), fit.response[which])

        left = scale.apply(windows.history) - explained[:, : windows.lookback]
        # The season may have changed shape of late.
        recent = seasonal_pattern(left, problem.season)[
            :, np.arange(-windows.lookback, windows.horizon) % problem.season
        ]
        level, spread = project(left - recent[:, : windows.lookback], windows.horizon)
        # Growth by a steady percentage seldom lasts, so half of it is taken as growth by a steady amount.
        growth = np.maximum(level - level[:, :1], 0)
        level -= scale.is_log * (growth - np.log1p(growth)) / 2
        centre = level + (explained + recent)[:, windows.lookback :]
        spread = np.where(scale.is_log, np.minimum(spread, 1.5), spread) / fit.freedom[which, None] ** 0.5
        quantiles = [scale.undo(centre + spread * standard) for standard in STANDARD_QUANTILES]
        return scale.undo(centre + scale.is_log * np.minimum(spread, 1) ** 2 / 2), np.stack(quantiles, axis=2)


@dataclass(frozen=True)
class _Scale:
    """log(value / unit + offset), or value / unit. Fields are [lines, 1]."""

    is_log: np.ndarray
    unit: np.ndarray
    offset: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray, logs: bool) -> Self:
        unit, lowest = mean(np.abs(values)), quantile(values, 0.0)
        unit[unit == 0] = 1.0
        return cls(logs & (lowest >= 0), unit, np.where(lowest > 0.02 * unit, 0.0, 0.1))

    def __getitem__(self, lines: np.ndarray) -> "_Scale":
        return _Scale(self.is_log[lines], self.unit[lines], self.offset[lines])

    def apply(self, values: np.ndarray) -> np.ndarray:
        scaled = values / self.unit
        return np.where(self.is_log, np.log(np.maximum(scaled + self.offset, 0.01)), scaled)

    def undo(self, values: np.ndarray) -> np.ndarray:
        return self.unit * np.where(self.is_log, np.exp(np.minimum(values, 20)) - self.offset, values)


@dataclass(frozen=True)
class _Lines:
    """Histories that end on the same step."""

    values: np.ndarray  # [lines, steps]
    inputs: np.ndarray  # [lines, steps, K]
    cycles: Cycles

    @classmethod
    def of(cls, windows: Windows, use_known: bool) -> Self:
        longest = windows.length.argmax()
        windows = replace(windows, lookback=min(windows.lookback, int(windows.length[longest])))
        rows = windows.offsets[longest] + np.arange(1 - windows.lookback, 1)
        cycles = cycles_at(windows.grid.steps[rows], windows.grid.local_time[rows], windows.problem)
        return cls(windows.history, _inputs(windows, use_known)[:, : windows.lookback], cycles)


def _fit_both_scales(
    lines: _Lines, pooled: Pooled
) -> tuple[tuple[_Scale, Fit], tuple[_Scale, Fit], np.ndarray]:
    """As they are and as logarithms, and [lines] the weight of the logarithms' forecast."""
    plain, logged = _Scale.of(lines.values, logs=False), _Scale.of(lines.values, logs=True)
    count, logs = len(lines.values), logged.apply(lines.values)
    both = regress(
        np.concatenate([plain.apply(lines.values), logs]),
        lines.cycles,
        np.concatenate([lines.inputs] * 2),
        pooled,
    )
    plain_fit, log_fit = (
        Fit(**{name: part[half] for name, part in vars(both).items()})
        for half in (slice(count), slice(count, None))
    )
    # The Jacobian makes the two likelihoods comparable. They are tempered, since neither scale is the truth.
    gain = log_fit.log_likelihood - interpolate(logs)[:, 1:].sum(axis=1) - plain_fit.log_likelihood
    return (
        (plain, plain_fit),
        (logged, log_fit),
        logged.is_log[:, 0] * expit(gain / (LOG_TEMPERING * logs.shape[1] ** 0.5)),
    )


def _pool(lines: _Lines) -> Pooled:
    nothing = Pooled.nothing(lines.cycles.columns.shape[1], lines.inputs.shape[2])
    scale = _Scale.of(lines.values, logs=True)
    is_usable = scale.is_log[:, 0] & ((~np.isnan(lines.values)).sum(axis=1) >= 8)
    if is_usable.sum() < FEWEST_TO_POOL:
        return nothing
    values, inputs = scale.apply(lines.values)[is_usable], lines.inputs[is_usable]
    own = regress(values, lines.cycles, inputs, nothing)
    precision = 1 / own.response_variance
    response = (precision * own.response).sum(axis=0) / precision.sum(axis=0)
    scatter = (precision * (own.response - response) ** 2).sum(axis=0) / precision.sum(axis=0)

    # The average change, since the series begin at different times.
    changes = np.diff(values - np.einsum("ltk,lk->lt", inputs, own.response), axis=1)
    average = np.concatenate([[0.0], mean(changes.T)[:, 0].cumsum()])[None]
    no_inputs = np.zeros((*average.shape, 0))
    shape = regress(average, lines.cycles, no_inputs, Pooled.nothing(len(nothing.shape), 0)).shape[0]
    noise = max(float(np.median(own.noise)), 1e-3)
    return Pooled(shape, noise, response, np.sqrt(scatter + (0.1 * response) ** 2 + 1e-8))


def _sharing_a_fit(windows: Windows) -> list[tuple[np.ndarray, Windows]]:
    """Groups of windows, each with the windows that its lines are fitted on: one a line, in the lines' order."""
    steps, length = windows.grid.steps[windows.offsets], windows.length
    stale = np.zeros_like(steps)
    if windows.is_backtest:
        stale = steps % 2 ** np.log2(np.maximum(SHARED_FIT * np.minimum(length, windows.lookback), 1)).astype(
            int
        )
    # Lines of about one length share their columns. The few steps that a longer one loses do not matter.
    lengths = _rounded_down(np.minimum(length - stale, windows.lookback))
    groups = []
    for end, steps_read in np.unique(np.column_stack([steps - stale, lengths]), axis=0):
        rows = np.flatnonzero((steps - stale == end) & (lengths == steps_read))
        once = rows[np.unique(_line_numbers(windows)[rows], return_index=True)[1]]
        offsets, targets = (windows.offsets - stale)[once], windows.targets[once]
        groups.append((rows, replace(windows, lookback=int(steps_read), offsets=offsets, targets=targets)))
    return groups


def _rounded_down(lengths: np.ndarray) -> np.ndarray:
    """To six binary digits, so by at most 3%."""
    unit = 2 ** np.maximum(np.log2(lengths).astype(int) - 5, 0)
    return lengths // unit * unit


def _line_numbers(windows: Windows) -> np.ndarray:
    return windows.grid.series_of(windows.offsets) * windows.grid.targets + windows.targets


def _inputs(windows: Windows, use_known: bool) -> np.ndarray:
    """[n, L + H, K]. A few inputs may also bend at their mean, as demand does with the temperature."""
    known = np.nan_to_num(windows.known_inputs[:, :, : None if use_known else 0]).astype(float)
    return (
        np.concatenate([known, np.maximum(known, 0)], axis=2)
        if known.shape[2] <= MOST_INPUTS_TO_BEND
        else known
    )
