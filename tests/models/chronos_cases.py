"""Seeded inputs for Chronos-2. Run as a script, this records what the model's own package makes of them.

python tests/models/chronos_cases.py    (with an interpreter that has chronos-forecasting)
"""

from collections import defaultdict
from pathlib import Path

import numpy as np

RECORDED = Path(__file__).with_name("chronos_recorded.npz")


def make_case(seed, lengths, groups, horizon, known=(), past=(), gaps=0.0):
    """`forecast_quantiles`'s arrays. `known` and `past` list the rows that are inputs."""
    rng = np.random.default_rng(seed)
    rows, longest = len(lengths), max(lengths)
    steps = np.arange(longest + horizon)
    seasons = np.sin(2 * np.pi * steps / rng.choice([7, 12, 24], (rows, 1)))
    walks = rng.normal(0, 0.1, seasons.shape).cumsum(axis=1)
    values = (5 + seasons + walks + rng.normal(0, 0.2, seasons.shape)) * 10.0 ** rng.integers(
        -2, 5, (rows, 1)
    )
    context, future = values[:, :longest], values[:, longest:]
    context[steps[:longest] < longest - np.array(lengths)[:, None]] = np.nan
    if gaps:
        context[rng.random(context.shape) < gaps] = np.nan
        context[:, -70:-30] = np.nan  # whole patches, in every row at once
        future[rng.random(future.shape) < gaps] = np.nan
    future[~np.isin(range(rows), known)] = np.nan
    wanted = ~np.isin(range(rows), [*known, *past])
    return {"context": context, "future": future, "groups": np.array(groups), "wanted": wanted}


CASES = {
    "lone series": make_case(0, [3, 10, 16, 17, 50, 130, 400], range(7), 18),
    "gaps": make_case(1, [100, 200, 200], [0, 1, 1], 12, known=[2], gaps=0.2),
    "past and known inputs": make_case(2, [150] * 4, [0] * 4, 24, known=[0, 2], past=[3]),
    "groups": make_case(3, [90, 40, 20, 90, 64, 33], [7, 2, 7, 2, 7, 5], 6),
    "long context": make_case(4, [8300], [0], 5),
    "long horizon": make_case(5, [60, 60], [0, 0], 1040, known=[1]),
}


def thin(quantiles):
    """Of a long horizon, every eleventh step, to keep the file small."""
    return quantiles[:, ::11] if quantiles.shape[1] > 100 else quantiles


def load_package():
    from chronos import Chronos2Pipeline

    return Chronos2Pipeline.from_pretrained("amazon/chronos-2", device_map="cpu")


def forecast_with_package(pipeline, context, future, groups, wanted):
    """[wanted rows, horizon, quantiles], through the package's public interface."""
    calls = defaultdict(list)  # one call takes only groups that have the same kinds of row
    for group in np.unique(groups):
        targets = np.flatnonzero((groups == group) & wanted)
        start = np.isnan(context[groups == group]).all(axis=0).argmin()
        inputs = {str(number): row for number, row in enumerate(np.flatnonzero((groups == group) & ~wanted))}
        past = {name: context[row, start:] for name, row in inputs.items()}
        known = {name: future[row] for name, row in inputs.items() if np.isfinite(future[row]).any()}
        task = {"target": context[targets, start:], "past_covariates": past, "future_covariates": known}
        calls[len(targets), len(past), *known].append((targets, task))

    quantiles = {}
    for call in calls.values():
        results = pipeline.predict([task for _, task in call], prediction_length=future.shape[1])
        for (targets, _), result in zip(call, results, strict=True):
            quantiles.update(zip(targets, result.numpy(), strict=True))
    return np.stack([quantiles[row].T for row in np.flatnonzero(wanted)])


if __name__ == "__main__":
    package = load_package()
    recorded = {name: thin(forecast_with_package(package, **case)) for name, case in CASES.items()}
    np.savez_compressed(RECORDED, **recorded)
