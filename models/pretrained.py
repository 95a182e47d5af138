"""Chronos-2 (Ansari et al., 2025; Amazon, Apache-2.0): a model that was trained on millions of other series."""

import hashlib
import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar, Literal

import numpy as np
from cachetools import LRUCache
from pydantic import Field
from scipy.special import ndtri

from nightcast.models.chronos.patches import MAX_CONTEXT, PATCH, QUANTILES, count_patches
from nightcast.models.chronos.weights import SHA256, WeightsUnavailable, find_weights, keep_weights
from nightcast.models.contract import FitSummary, Forecaster, Model, Reads, TrainingSet, Workload
from nightcast.models.effort import BUDGETS
from nightcast.models.forecast import LEVELS, Forecast
from nightcast.models.windows import Windows
from nightcast.schemas.plan import Problem
from nightcast.schemas.study import ScalerKind
from nightcast.store.shared import find_shared

PARAMETERS = 119_477_664
USUAL_CONTEXT, SHORTEST_CONTEXT = 2048, 128
MOST_INPUTS, MOST_TARGETS = 12, 16  # in one group
FEWEST_VALUES = 3
PUBLISHED_SHARE = 3  # the published forecast may read as much as this many periods of a backtest
# [model's quantiles, ours]: interpolation, which is linear in normal scores.
TO_LEVELS = np.array([np.interp(ndtri(LEVELS), ndtri(QUANTILES), row) for row in np.eye(len(QUANTILES))])
# The share of the distribution that lies nearest to each quantile.
QUANTILE_MASS = np.diff([0, *np.convolve(QUANTILES, [0.5, 0.5], "valid"), 1])

# A night asks the champion and its successor, which share this model, about the same rows.
_recent: LRUCache[object, np.ndarray] = LRUCache(500_000_000, lambda quantiles: quantiles.nbytes)


class Pretrained(Model):
    weights: str | None = None  # a folder that holds model.safetensors
    precision: Literal["auto", "float32"] = "auto"
    # The most series that are read together, and inform each other.
    related: int = Field(default=32, ge=1, le=256)

    slow_imports: ClassVar[tuple[str, ...]] = ("nightcast.models.chronos.forecasting",)
    is_resident: ClassVar[bool] = True

    def fingerprint(self) -> dict[str, str]:
        return {"weights": SHA256}

    def choose_lookback(self, problem: Problem, default: int) -> int:
        return min(self.lookback or max(USUAL_CONTEXT, 4 * problem.horizon), MAX_CONTEXT)

    def within_budget(self, problem: Problem, workload: Workload) -> dict[str, Any]:
        """Where there are many forecasts to make, each reads fewer steps."""
        if self.lookback:
            return {}
        rows = max(workload.series, workload.test_origins / 2) * self._rows_an_origin(workload)
        patches = PUBLISHED_SHARE * BUDGETS[problem.effort].patches / rows
        # In powers of two, so that one more series does not change every forecast.
        context = PATCH * 2 ** math.floor(math.log2(max(patches, 1)))
        shortest = max(
            SHORTEST_CONTEXT, min(2 * problem.long_season, 512), 4 * problem.season, 2 * problem.horizon
        )
        return {"lookback": min(max(context, shortest), self.choose_lookback(problem, 0))}

    def affordable_origins(self, problem: Problem, workload: Workload) -> int:
        patches = (
            count_patches(min(self.steps_read, workload.typical_length)) + 1 + count_patches(problem.horizon)
        )
        return BUDGETS[problem.effort].patches // (patches * self._rows_an_origin(workload))

    def prior_weight(self, problem: Problem, workload: Workload) -> float:
        return 1.6

    def reads(self, problem: Problem, study_scaler: ScalerKind) -> Reads:
        return Reads(scaler="inputs", sampling=None)

    def cost(self, rows: int) -> float:
        return 5e11  # of its forecasts, which wait for this fit

    def prepare(self) -> None:
        find_weights(self.weights)

    def keep_shared_files(self, folder: Path) -> None:
        try:
            find_weights(folder)
        except WeightsUnavailable:
            keep_weights(find_weights(self.weights), folder)

    def fit(self, training: TrainingSet) -> Forecaster:
        return LoadedPretrained(self, None)

    def load(self, folder: Path, problem: Problem) -> Forecaster:
        return LoadedPretrained(self, find_shared(folder, f"{SHA256}.*"))

    def _rows_an_origin(self, workload: Workload) -> int:
        return workload.targets + min(workload.inputs, MOST_INPUTS)


@dataclass
class LoadedPretrained(Forecaster):
    model: Pretrained
    kept_weights: Path | None  # the folder in which a registry keeps them

    def save(self, folder: Path) -> None:
        """The weights are shared, and are never copied into a version."""

    def summary(self) -> FitSummary:
        return FitSummary(params=PARAMETERS)

    def forecast(self, windows: Windows) -> Forecast:
        from nightcast.models.chronos.forecasting import forecast_quantiles

        windows = replace(windows, lookback=min(windows.lookback, int(windows.length.max())))
        weights = find_weights(self.kept_weights or self.model.weights)
        rows = self._rows(windows)
        key = self.model.precision, *((part.shape, hashlib.sha256(part.tobytes()).digest()) for part in rows)
        if key not in _recent:
            _recent[key] = forecast_quantiles(weights, *rows, precision=self.model.precision)
        quantiles = np.sort(_recent[key], axis=2)
        quantiles[(~np.isnan(windows.history)).sum(axis=1) < FEWEST_VALUES] = np.nan
        # The last quantile of a spiky series can be many times its record, and would double the mean.
        highest = np.maximum(np.fmax.reduce(windows.history, axis=1)[:, None], quantiles[:, :, -2])
        mean, ours = np.minimum(quantiles, highest[:, :, None]) @ QUANTILE_MASS, quantiles @ TO_LEVELS
        return Forecast(
            mean if windows.problem.metric == "rmse" else ours[:, :, LEVELS.index(0.5)], mean, ours
        )

    def _rows(self, windows: Windows) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Context, future, groups and which are wanted. A group holds series with their inputs, all at one origin."""
        origins, first, origin = np.unique(windows.offsets, return_index=True, return_inverse=True)
        once = windows.only(first)
        inputs_count = min(windows.grid.past.shape[1] + windows.grid.known.shape[1], MOST_INPUTS)
        together = max(self.model.related // (windows.grid.targets + inputs_count), 1)
        origin_groups = _group_related(
            windows.grid.steps[origins], np.minimum(once.length, windows.lookback), together
        )
        groups = origin_groups[origin] * windows.grid.targets + windows.targets // MOST_TARGETS
        known = once.known_inputs
        if not self.model.use_known:
            known[:, windows.lookback :] = np.nan
        past = np.pad(once.past_inputs, ((0, 0), (0, windows.horizon), (0, 0)), constant_values=np.nan)
        inputs = np.concatenate([known, past], axis=2)[:, :, :MOST_INPUTS].transpose(
            0, 2, 1
        )  # [groups, rows, steps]
        targets = np.pad(windows.history, ((0, 0), (0, windows.horizon)), constant_values=np.nan)
        rows = np.concatenate([targets, inputs.reshape(-1, targets.shape[1])])
        all_groups = np.concatenate(
            [groups, np.repeat(origin_groups * windows.grid.targets, inputs.shape[1])]
        )
        return (
            rows[:, : windows.lookback],
            rows[:, windows.lookback :],
            all_groups,
            np.arange(len(rows)) < len(windows),
        )


def _group_related(steps: np.ndarray, lengths: np.ndarray, most: int) -> np.ndarray:
    """A number for each origin. A group ends on one step, so none of its series sees another's later rows."""
    patches = np.ceil(lengths / PATCH)
    order = np.lexsort((patches, steps))  # by length too, since a group costs as much as its longest series
    first_of_step = np.searchsorted(steps[order], steps[order])
    groups = np.empty(len(steps), int)
    groups[order] = first_of_step + (np.arange(len(steps)) - first_of_step) // most
    return groups
