"""Regress lines on their cycles and inputs, beside a level that wanders.

    line = cycles @ shape + inputs @ response + drift × step + level

How fast the level wanders and how strong the longest cycle is are unknown, so a grid of both is solved,
and the solutions are averaged by their marginal likelihood. All lines share the columns, and so the algebra.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from nightcast.models.calendar.cycles import Cycles
from nightcast.models.calendar.level import cleaned, reverting, smoothing
from nightcast.models.calendar.series_math import interpolate, mean

WANDERINGS = (*map(smoothing, (0.04, 0.25, 0.6, 1.0)), reverting(0.6, 0.0), reverting(0.9, 0.3))
# Prior variances, in units of the noise's. Harmonic k of the longest cycle has strength / k**decay.
STRENGTHS, DECAYS = (0.001, 0.03, 0.3, 3.0, 30.0, 500.0), (1, 3)
SHORT_CYCLES, DRIFT, FIRST_LEVEL = 10.0, 1.0, 1e8
# A cycle that has been seen only once cannot be told from a wandering level.
FEWEST_CYCLES = 1.08


@dataclass(frozen=True)
class Pooled:
    """What a study's series have in common, as a prior for each."""

    shape: np.ndarray  # [P]
    noise: float  # the usual standard deviation
    response: np.ndarray  # [K]
    response_spread: np.ndarray  # [K]

    @classmethod
    def nothing(cls, columns: int, inputs: int) -> Self:
        return cls(np.zeros(columns), 1.0, np.zeros(inputs), np.ones(inputs))


@dataclass(frozen=True)
class Fit:
    shape: np.ndarray  # [lines, P]
    response: np.ndarray  # [lines, K]
    response_variance: np.ndarray  # [lines, K]
    noise: np.ndarray  # [lines]
    log_likelihood: np.ndarray  # [lines]
    freedom: np.ndarray  # [lines] the share of the values that the shape has not used up


def regress(values: np.ndarray, cycles: Cycles, inputs: np.ndarray, pooled: Pooled) -> Fit:
    """`values` is [lines, steps] with NaN where missing, and `inputs` [lines, steps, K]."""
    solver, seen = _Solver(cycles, pooled), ~np.isnan(values)
    explained = np.zeros_like(values)
    for round_number in range(2 if seen.all() else 3):
        # Gaps and outliers take the last fit's values, which leaves them no say in the next.
        left = values - explained
        filled = explained + interpolate(cleaned(left) if round_number else left)
        response, variance = _responses(filled, cycles, inputs, pooled)
        from_inputs = np.einsum("ltk,lk->lt", inputs, response)
        shape, noise, log_likelihood, used = solver.solve(filled - from_inputs)
        explained = shape @ cycles.columns.T + from_inputs
    return Fit(shape, response, variance, noise, log_likelihood, np.maximum(1 - used / values.shape[1], 0.1))


class _Solver:
    def __init__(self, cycles: Cycles, pooled: Pooled) -> None:
        steps, harmonic = len(cycles.columns), cycles.harmonic
        is_long = steps >= FEWEST_CYCLES * cycles.longest and harmonic.any()
        self._kept = np.flatnonzero((harmonic == 0) | is_long)
        self._pooled, self._curve = pooled.shape, cycles.columns @ pooled.shape
        harmonic = harmonic[self._kept]
        columns = np.column_stack(
            [cycles.columns[:, self._kept], self._curve, np.arange(steps), np.ones(steps)]
        )
        # Each line has the pooled shape in its own strength, which starts from 1 give or take a half.
        others = [(0.5 / pooled.noise) ** 2, DRIFT, FIRST_LEVEL]
        priors = [
            np.concatenate(
                [np.where(harmonic > 0, strength / np.maximum(harmonic, 1) ** decay, SHORT_CYCLES), others]
            )
            for strength in (STRENGTHS if is_long else (1.0,))
            for decay in (DECAYS if is_long else (1,))
        ]
        self._systems = []
        for wandering in WANDERINGS:
            filtered = wandering.errors(columns, axis=0)
            gram = filtered.T @ filtered
            factors = [cho_factor(gram + np.diag(1 / prior), check_finite=False) for prior in priors]
            log_sizes = [
                2 * np.log(np.diag(f[0])).sum() + np.log(p).sum()
                for f, p in zip(factors, priors, strict=True)
            ]
            # Each column is used up by about the share of its variance that the data, and not the prior, settles.
            used = [(1 - 1 / (1 + np.diag(gram) * prior))[:-3].sum() for prior in priors]
            self._systems.append((wandering, filtered, factors, log_sizes, used))

    def solve(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Each line's shape, its noise, its log likelihood and the count of parameters that it used."""
        centred, count = values - self._curve - mean(values), max(values.shape[1] - 1, 1)
        solutions, squares, scores, counts_used = [], [], [], []
        for wandering, filtered, factors, log_sizes, used in self._systems:
            errors = wandering.errors(centred)
            moments, total = errors @ filtered, (errors**2).sum(axis=1)
            for factor, log_size in zip(factors, log_sizes, strict=True):
                solutions.append(cho_solve(factor, moments.T, check_finite=False).T)
                squares.append(
                    np.maximum(total - (solutions[-1] * moments).sum(axis=1), 1e-12 * total + 1e-24)
                )
                scores.append(-0.5 * (count * np.log(squares[-1]) + log_size))
            counts_used += used
        best = np.max(scores, axis=0)
        weights = np.exp(np.array(scores) - best)
        weights /= weights.sum(axis=0)
        solution = np.einsum("gl,glp->lp", weights, solutions)
        shape = (1 + solution[:, -3, None]) * self._pooled
        shape[:, self._kept] += solution[:, :-3]
        return shape, np.sqrt((weights * squares).sum(axis=0) / count), best, counts_used @ weights


def _responses(
    values: np.ndarray, cycles: Cycles, inputs: np.ndarray, pooled: Pooled
) -> tuple[np.ndarray, np.ndarray]:
    """[lines, K] the response to each input and its variance, from what the short cycles and level leave."""
    lines, steps, count = inputs.shape
    if not count:
        return np.zeros((lines, 0)), np.zeros((lines, 0))
    wandering = WANDERINGS[1]
    both = wandering.errors(np.concatenate([values[:, :, None], inputs], axis=2), axis=1)
    usual = wandering.errors(
        np.column_stack([cycles.columns[:, cycles.harmonic == 0], np.ones(steps)]), axis=0
    )
    both -= usual @ (np.linalg.solve(usual.T @ usual + 1e-3 * np.eye(usual.shape[1]), usual.T) @ both)
    moments = both.transpose(0, 2, 1) @ both
    noise, precision = moments[:, :1, :1] / steps + 1e-18, 1 / pooled.response_spread**2
    for _ in range(2):  # the noise is what the response leaves
        covariance = np.linalg.inv(moments[:, 1:, 1:] / noise + np.diag(precision))
        response = covariance @ (moments[:, 1:, :1] / noise + (precision * pooled.response)[:, None])
        noise = ((both[:, :, :1] - both[:, :, 1:] @ response) ** 2).mean(axis=1, keepdims=True) + 1e-12
    return response[:, :, 0], np.diagonal(covariance, axis1=1, axis2=2)
