"""Quantile forecasts from Chronos-2, for any number of rows and any horizon."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np

from nightcast.models import worker
from nightcast.models.chronos.network import Network, Precision, decode, load_network
from nightcast.models.chronos.patches import MAX_CONTEXT, MAX_HORIZON, QUANTILES, Batch, Scaling, plan_batches

__all__ = ["QUANTILES", "forecast_quantiles"]

# Beyond one pass, each of these quantiles is taken as what happened, and forecast onward.
_PATHS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)

# Context and future [groups, rows, steps] and wanted [groups, rows], to [wanted rows, steps, quantiles].
_OnePass = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]


def forecast_quantiles(
    weights: Path,
    context: np.ndarray,
    future: np.ndarray,
    groups: np.ndarray,
    wanted: np.ndarray,
    precision: Precision = "auto",
) -> np.ndarray:
    """[wanted rows, horizon, quantiles] in the data's units. As in the model's own package, quantiles may cross.

    `context` is [rows, steps], with NaN for gaps and for padding on the left; the last 8,192 steps are read.
    `future` is [rows, horizon], with NaN wherever a value is not known ahead. Rows with the same number in
    `groups` inform each other, and no others. "auto" multiplies in bfloat16 where the processor has it.
    """
    horizon = future.shape[1]
    one_pass = partial(_one_pass, load_network(weights, precision))
    quantiles = np.empty((wanted.sum(), horizon, len(QUANTILES)))
    position = np.cumsum(wanted) - 1

    def forecast(batch: Batch) -> None:
        inputs = batch.take_context(context), future[batch.rows], wanted[batch.rows]
        result = one_pass(*inputs) if horizon <= MAX_HORIZON else _unroll(one_pass, *inputs)
        quantiles[position[batch.rows[wanted[batch.rows]]]] = result

    with ThreadPoolExecutor(worker.cores) as pool:
        list(pool.map(forecast, plan_batches(context, groups, wanted, horizon)))
    return quantiles


def _one_pass(network: Network, context: np.ndarray, future: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    scaling = Scaling.of(context)
    states = network.encode(scaling.apply(context), scaling.apply(future), wanted)
    return scaling[wanted].undo(decode(states, network.head).numpy()[:, : future.shape[-1]])


def _unroll(one_pass: _OnePass, context: np.ndarray, future: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Forecast a stretch at a time. Following only the median would make the later intervals too narrow."""
    every_row = np.ones_like(wanted)
    stretches = np.split(future, range(MAX_HORIZON, future.shape[-1], MAX_HORIZON), axis=-1)
    forecasts = [one_pass(context, stretches[0], every_row)]
    paths = [context] * len(_PATHS)
    for before, stretch in pairwise(stretches):
        latest = forecasts[-1].reshape(*before.shape, -1)
        for number, level in enumerate(_PATHS):
            happened = np.where(np.isnan(before), latest[..., QUANTILES.index(level)], before)
            paths[number] = np.concatenate([paths[number], happened], axis=-1)[..., -MAX_CONTEXT:]
        forecasts.append(_mix([one_pass(path, stretch, every_row) for path in paths]))
    return np.concatenate(forecasts, axis=1)[wanted.ravel()]


def _mix(forecasts: list[np.ndarray]) -> np.ndarray:
    """The quantiles of the mixture of the paths' forecasts."""
    masses = np.outer(_masses(_PATHS), _masses(QUANTILES)).ravel()

    def quantiles_of(values: np.ndarray) -> np.ndarray:
        order = np.argsort(values, kind="stable")
        return np.interp(QUANTILES, np.cumsum(masses[order]), values[order])

    return np.apply_along_axis(quantiles_of, -1, np.concatenate(forecasts, axis=-1))


def _masses(levels: tuple[float, ...]) -> np.ndarray:
    """The probability that each level stands for: in proportion to the distance between its neighbours."""
    edges = np.array([0, *levels, 1])
    widths = edges[2:] - edges[:-2]
    return widths / widths.sum()
