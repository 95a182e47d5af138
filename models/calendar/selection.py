"""Pick the special days that stand out of each line's noise, best first, and measure their effects."""

import warnings
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.ndimage import median_filter

from nightcast.models.calendar.candidates import NEAR_NAMED, Candidate
from nightcast.models.calendar.series_math import interpolate, robust_spread

MOST_EFFECTS = 80
# The usual noise counts as this many occurrences, beside the scatter of a day's own occurrences.
PRIOR_OCCURRENCES = 2
# A date that has stood out once may not do so again, even where many series agree that it did.
TRUST_IN_ONE_DATE = 0.7
# Of candidates that the history cannot tell apart, a named day takes this many shares of the effect.
NAMED_SHARES = 30
# A fall on a working day is likelier to be a day off than something that happens at weekends too.
DAY_OFF_SHARES = 3


@dataclass(frozen=True)
class Selector:
    """Arrays are [lines, periods], with NaN where nothing was observed. A period is a day, a week or a month."""

    candidates: list[Candidate]
    counts: sparse.csc_array  # [periods, candidates] how many of its days each period contains
    phase: np.ndarray  # [periods] the weekday or the month
    window: int  # of the running median that special days stand out from
    # Within a day the models see the day begin, and need only those effects that are beyond doubt.
    strictness: float = 1.0

    def effects(self, values: np.ndarray, is_pooled: bool = False) -> np.ndarray:
        """[lines, candidates]"""
        effects = np.zeros((len(values), len(self.candidates)))
        active = np.arange(len(values))
        for _ in range(2):  # the second baseline is no longer pulled by what the first round found
            known = self.spread_over_periods(effects[active])
            residuals = self.residuals(values[active] - known) + known
            effects[active] = self._drop_smooth(self._pick(residuals.copy(), is_pooled), residuals)
            if not len(active := np.flatnonzero(effects.any(axis=1))):
                break
        return effects

    def spread_over_periods(self, effects: np.ndarray) -> np.ndarray:
        return (self.counts @ effects.T).T

    def residuals(self, values: np.ndarray) -> np.ndarray:
        """What neither the level nor the weekday or month explains."""
        pattern = np.zeros_like(values)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", RuntimeWarning)  # a phase with no value
            for _ in range(2 if self.phase.any() else 1):
                filled = interpolate(values - pattern)
                level = np.stack([median_filter(line, self.window, mode="reflect") for line in filled])
                for phase in np.unique(self.phase):
                    own = self.phase == phase
                    pattern[:, own] = np.nanmedian((values - level)[:, own], axis=1, keepdims=True)
        return values - level - pattern

    def _pick(self, residuals: np.ndarray, is_pooled: bool) -> np.ndarray:
        seen, noise = ~np.isnan(residuals), robust_spread(residuals)
        np.nan_to_num(residuals, copy=False)
        is_present = (self.counts > 0).astype(float)
        occurrences, weight = seen @ is_present, seen @ self.counts**2
        threshold = np.array([each.threshold for each in self.candidates]) * self.strictness
        once_is_enough = np.array([each.once_is_enough for each in self.candidates])
        is_allowed = (occurrences > 1) | ((occurrences == 1) & (once_is_enough | is_pooled))
        is_day_off = np.array([each.is_day_off for each in self.candidates])
        general = np.array([each.is_general for each in self.candidates])

        effects, active = np.zeros(occurrences.shape), np.arange(len(residuals))
        for round_number in range(MOST_EFFECTS + general.sum()):
            own, count, total = residuals[active], occurrences[active], np.maximum(weight[active], 1)
            size = own @ self.counts / total
            scatter = np.maximum(own**2 @ is_present - size**2 * total, 0)
            variance = (PRIOR_OCCURRENCES * noise[active] ** 2 + scatter) / (
                PRIOR_OCCURRENCES + np.maximum(count - 1, 0)
            )
            t_squared = size**2 * total / np.maximum(variance, 1e-12)
            gain = np.where(is_allowed[active] & (effects[active] == 0), t_squared - threshold**2, -1)
            gain[is_day_off & (size > 0)] = -1
            if is_general_round := round_number < general.sum():
                gain[:, ~general] = -1
            best = gain.argmax(axis=1)
            found = np.flatnonzero(gain[np.arange(len(active)), best] > 0)
            lines, chosen = active[found], best[found]
            effects[lines, chosen] = size[found, chosen] * (1 - 1 / t_squared[found, chosen])
            residuals[lines] -= (
                effects[lines, chosen, None] * self.counts[:, chosen].T.toarray() * seen[lines]
            )
            if not is_general_round and not len(active := lines):
                break
        effects[(occurrences == 1) & ~once_is_enough] *= TRUST_IN_ONE_DATE
        return effects

    def _drop_smooth(self, effects: np.ndarray, residuals: np.ndarray) -> np.ndarray:
        """A special day is sharp. One that the neighbouring periods share is a wandering level, by chance."""
        left = np.nan_to_num(np.diff(residuals - self.spread_over_periods(effects), axis=1))
        edges = self.counts[1:] - self.counts[:-1]
        correction = left @ edges / np.maximum((edges**2).sum(axis=0), 1)
        return np.where(correction * effects < -0.6 * effects**2, 0.0, effects)

    def share_among_twins(self, effects: np.ndarray, observed: np.ndarray) -> np.ndarray:
        """A week that stood out once may owe it to any of its seven days, which part ways in other years."""
        counts = self.counts[np.flatnonzero(observed)].tocsc()
        twins: dict[bytes, list[int]] = {}
        for number in range(len(self.candidates)):
            span = slice(counts.indptr[number], counts.indptr[number + 1])
            twins.setdefault(counts.indices[span].tobytes() + counts.data[span].tobytes(), []).append(number)
        shares = np.array([NAMED_SHARES if each.threshold <= NEAR_NAMED else 1.0 for each in self.candidates])
        is_day_off = np.array([each.is_day_off for each in self.candidates])
        for alike in twins.values():
            if len(alike) > 1 and effects[:, alike].any():
                total = effects[:, alike].sum(axis=1, keepdims=True)
                own = shares[alike] * np.where(
                    is_day_off[alike], np.where(total < 0, DAY_OFF_SHARES, 1e-9), 1
                )
                effects[:, alike] = total * own / own.sum(axis=1, keepdims=True)
        return effects
