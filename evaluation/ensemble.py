"""Weights for averaging forecasts."""

from collections.abc import Callable, Mapping

import numpy as np

from nightcast.models.forecast import Forecast

ROUNDS = 12
# Models this close to the best cannot be told apart, so they all start in the average.
CLOSE = 1.03
MOST_STARTERS = 3


def weigh(forecasts: dict[str, np.ndarray], loss: Callable[[np.ndarray], float]) -> dict[str, float]:
    """Greedy selection with replacement (Caruana et al., 2004): add a model while that lowers the loss."""
    alone = {name: loss(forecast) for name, forecast in forecasts.items()}
    ranked = sorted(alone, key=alone.__getitem__)
    members = 2 * [name for name in ranked[:MOST_STARTERS] if alone[name] <= CLOSE * alone[ranked[0]]]
    total = sum(forecasts[name] for name in members)
    best = loss(np.asarray(total) / len(members))
    for _ in range(ROUNDS):
        trials = {name: loss((total + forecast) / (len(members) + 1)) for name, forecast in forecasts.items()}
        name = min(trials, key=trials.__getitem__)
        if not trials[name] < best:
            break
        members, total, best = [*members, name], total + forecasts[name], trials[name]
    return {name: members.count(name) / len(members) for name in forecasts if name in members}


def combine(members: Mapping[str, Forecast], weights: dict[str, float]) -> Forecast:
    """The weighted average. It has quantiles only if every member has; a member's point stands for its mean."""

    def average(parts: list[np.ndarray]) -> np.ndarray:
        return np.sum([weight * part for weight, part in zip(weights.values(), parts, strict=True)], axis=0)

    chosen = [members[name] for name in weights]
    means = [member.point if member.mean is None else member.mean for member in chosen]
    quantiles = [member.quantiles for member in chosen if member.quantiles is not None]
    return Forecast(
        point=average([member.point for member in chosen]),
        mean=average(means),
        quantiles=average(quantiles) if len(quantiles) == len(chosen) else None,
    )
