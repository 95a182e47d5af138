"""What trees, networks and users' regressors are given to correct a base forecast with."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from nightcast.models.contract import Model
from nightcast.models.filled_windows import FilledWindows, sample
from nightcast.models.ridge import FittedRidge
from nightcast.models.windows import Windows

SEASONS_BACK = 7
# With more known inputs than this, each is given only as it is.
FEW_KNOWN = 12


@dataclass(frozen=True)
class Features:
    """forecast = base + unit × correction"""

    windows: FilledWindows
    base: np.ndarray  # [n, H]
    unit: np.ndarray  # [n, 1] half the error to expect of the base: where Huber's loss turns linear
    context: np.ndarray  # [n, C]
    leads: np.ndarray  # [n, H, F]

    @classmethod
    def of(cls, windows: FilledWindows, ridge: FittedRidge | None) -> Self:
        """The base is the ridge's forecast, or without a ridge the last value."""
        base = ridge.predict(windows) if ridge else np.repeat(windows.last, windows.horizon, axis=1)
        unit = 0.5 * ridge.error * windows.scale if ridge else windows.scale
        return cls(windows, base, unit, _context(windows), _by_lead(windows, base))

    def table(self, window: np.ndarray, lead: np.ndarray) -> np.ndarray:
        """[pairs, F + C] a row for each of these windows and leads."""
        return np.concatenate([self.leads[window, lead], self.context[window]], axis=1)

    @property
    def every_pair(self) -> np.ndarray:
        """[2, n × H] the windows and the leads."""
        return np.indices(self.base.shape).reshape(2, -1)

    @property
    def corrections(self) -> np.ndarray:
        """[n, H] what a model should have said."""
        return (self.windows.actual - self.base) / self.unit

    @property
    def importance(self) -> np.ndarray:
        """[n, 1] what an error in a correction counts for, relative to others."""
        scale = self.windows.scale
        return scale if self.windows.problem.metric == "rmse" else np.ones_like(scale)

    def corrected(self, corrections: np.ndarray) -> np.ndarray:
        return self.base + self.unit * corrections.reshape(self.base.shape)


def sample_for_features(windows: Windows, model: Model) -> FilledWindows:
    known = windows.grid.known.shape[1]
    cells_for_a_lead = 30 + known * (6 if known <= FEW_KNOWN else 1)
    return sample(windows, model, windows.horizon * cells_for_a_lead)


def sample_pairs(
    windows: Windows, model: Model, ridge: FittedRidge | None, most: int
) -> tuple[Features, np.ndarray, np.ndarray]:
    """Features, and at most this many observed pairs among them: the windows and the leads."""
    rng = np.random.default_rng([model.seed or 0, len(windows) // windows.grid.targets])
    # A few leads of many windows teach more than every lead of a few.
    sampled = sample_for_features(windows, model).thinned(most // min(windows.horizon, 10), rng)
    features = Features.of(sampled, ridge)
    observed = np.flatnonzero(~np.isnan(features.corrections))
    window, lead = np.divmod(np.sort(rng.permutation(observed)[:most]), windows.horizon)
    return features, window, lead


def _context(windows: FilledWindows) -> np.ndarray:
    history, last, season = windows.history, windows.last, windows.season
    length = history.shape[1]
    spans = sorted(
        {min(span, length) for span in (2, 3, 4, max(season // 4, 6), max(season, 12), 3 * season)}
    )
    changes = [last - history[:, -span, None] for span in spans]
    changes += [last - history[:, -span:].mean(axis=1, keepdims=True) for span in (*spans[-2:], length)]
    seasonal = history[:, season:] - history[:, :-season] if length > season else np.zeros_like(last)
    for span in (1, max(season // 4, 3), max(season, 8)):
        changes.append(seasonal[:, -span:].mean(axis=1, keepdims=True))
    changes.append(np.abs(seasonal[:, -max(season, 8) :]).mean(axis=1, keepdims=True))
    share_at_floor = (history == history.min(axis=1, keepdims=True)).mean(axis=1, keepdims=True)
    sizes = [np.log(windows.scale), np.log(windows.spread / windows.scale), np.arcsinh(last), share_at_floor]
    which_target = np.eye(windows.grid.targets)[windows.targets, 1:32]
    moves = np.arcsinh(np.concatenate(changes, axis=1) / windows.scale)
    return np.concatenate(
        [moves, *sizes, np.arcsinh(windows.context), which_target], axis=1, dtype=np.float32
    )


def _by_lead(windows: FilledWindows, base: np.ndarray) -> np.ndarray:
    history, season, horizon = windows.history, windows.season, windows.problem.horizon
    length, lead = history.shape[1], np.arange(horizon)

    def in_phase(period: int, cycles: int) -> np.ndarray:
        """[cycles, H] positions in the window at each lead's point of the period, latest first."""
        return length - period * np.arange(1, min(cycles, length // period) + 1)[:, None] + lead % period

    lags = history[:, in_phase(season, SEASONS_BACK)]  # [n, cycles, H]
    anchors = [windows.last, *lags.transpose(1, 0, 2)[:3], lags.mean(axis=1), np.median(lags, axis=1)]
    anchors += [np.concatenate([windows.last, base[:, :-1]], axis=1), history.min(axis=1, keepdims=True)]
    long = windows.problem.long_season
    if 0 < long <= length:
        anchors += list(history[:, in_phase(long, 2)].transpose(1, 0, 2))
    scaled = [(base - anchor) / windows.scale for anchor in anchors]
    scaled += [
        lags.std(axis=1) / windows.scale,
        (base - history.mean(axis=1, keepdims=True)) / windows.spread,
    ]
    own = [np.arcsinh(part) for part in (*scaled, base)]
    own.append(np.broadcast_to(2 * lead / horizon - 1, base.shape))
    parts = [np.stack(own, axis=2, dtype=np.float32), windows.calendar(windows.leads)]

    if columns := windows.known.shape[1]:
        ahead = windows.known[windows.leads]  # [n, H, K]
        parts.append(ahead)
        if columns <= FEW_KNOWN:
            behind = windows.known[windows.rows_back(np.arange(length)[::-1][-max(season, 4) :])]
            before = behind[:, behind.shape[1] - min(season, behind.shape[1]) + lead % season]
            sums = np.concatenate([behind, ahead], axis=1).cumsum(axis=1)
            # Effects linger, as heat does in a building.
            for span in (min(max(season // 8, 2), behind.shape[1]), behind.shape[1]):
                parts.append((sums[:, -horizon:] - sums[:, -horizon - span : -span]) / span)
            parts += [before, ahead - before]
    return np.concatenate(parts, axis=2, dtype=np.float32)
