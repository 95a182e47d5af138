"""Merge tonight's export into the accepted history. It may hold all the rows, or only the recent ones."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from nightcast.models.grid import row_ranges, series_starts
from nightcast.nightly.rows import observed
from nightcast.schemas.calendar import Calendar
from nightcast.schemas.panel import columns
from nightcast.schemas.registry import ScaleFactors
from nightcast.store.tables import drop_unused_categories

# An export that repeats this many of a series' values is no mere update: what it lacks has been taken back.
WHOLE_EXPORT = 20
MOST_TAKEN_BACK, MOST_LAST_TAKEN_BACK = 0.1, 3


@dataclass(frozen=True)
class Overlay:
    """The accepted rows and tonight's, each laid out on the rows of both."""

    old: pd.DataFrame
    new: pd.DataFrame

    @classmethod
    def of(cls, old: pd.DataFrame, new: pd.DataFrame, calendar: Calendar) -> Self:
        """Every series reaches tonight's last step, so that there is room for its zeros."""
        spans = pd.concat([_spans(old), _spans(new)]).groupby(level=0).agg({"first": "min", "last": "max"})
        spans["last"] = spans["last"].clip(lower=observed(new)["step"].max())
        firsts, lasts = spans["first"].to_numpy(), spans["last"].to_numpy()
        sizes, steps = lasts - firsts + 1, row_ranges(firsts, lasts)
        keys = {
            "series": pd.Categorical.from_codes(np.repeat(np.arange(len(spans)), sizes), spans.index),
            "step": steps,
            "time": calendar.times(np.arange(firsts.min(), lasts.max() + 1))[steps - firsts.min()],
        }

        def laid_out(frame: pd.DataFrame) -> pd.DataFrame:
            own = spans.index.get_indexer(frame["series"].cat.categories)[frame["series"].cat.codes]
            source = np.full(len(steps), -1)
            source[(sizes.cumsum() - sizes - firsts)[own] + frame["step"].to_numpy()] = np.arange(len(frame))
            values = {
                label: frame[label].array.take(source, allow_fill=True) if label in frame else np.nan
                for label in new.columns.drop(list(keys))
            }
            return pd.DataFrame(keys | values, copy=False)

        return cls(laid_out(old), laid_out(new))

    def with_true_zeros(self) -> Self:
        """For data in which no row means zero. That holds only for the steps that tonight's export covers."""
        zeros = {
            label: self._true_zeros(self.old[label].to_numpy(), self.new[label].to_numpy())
            for label in columns(self.new.columns, "target")
        }
        return type(self)(self.old, self.new.assign(**zeros))

    def merged(self, factors: ScaleFactors, is_final: bool) -> pd.DataFrame:
        """Tonight's values win. With `is_final`, a whole export that ends early takes back all that followed."""
        old, merged = self.old.copy(deep=False), self.new.copy(deep=False)
        for label, by_series in factors.items():
            old[label] *= old["series"].astype(str).map(by_series).fillna(1.0)
        targets = columns(merged.columns, "target")
        for label in targets:
            was, now = old[label].to_numpy(), merged[label].to_numpy()
            merged[label] = np.where(np.isnan(now) & ~self._taken_back(was, now, is_final), was, now)

        has_target = merged[targets].notna().to_numpy().any(axis=1)
        is_ahead = merged["step"].to_numpy() > self._last_step(has_target)
        for label in columns(merged.columns, "past", "known", "static"):
            is_given = merged[label].notna().to_numpy()
            # Last night's outlook for the inputs stands only where tonight brings none.
            is_outdated = is_ahead & (label.startswith("past:") | (self._count(is_ahead & is_given) > 0))
            merged[label] = _filled(merged[label], old[label], ~is_given & ~is_outdated)
        is_needed = has_target | merged[columns(merged.columns, "known")].notna().to_numpy().any(axis=1)
        is_kept = (merged["step"] >= self._first_step(has_target)) & (
            merged["step"] <= self._last_step(is_needed)
        )
        return drop_unused_categories(merged if is_kept.all() else merged[is_kept].reset_index(drop=True))

    def _taken_back(self, was: np.ndarray, now: np.ndarray, is_final: bool) -> np.ndarray:
        """The accepted values that tonight's export lacks on purpose, such as those of a mistyped date."""
        steps, had, has = self.new["step"].to_numpy(), ~np.isnan(was), ~np.isnan(now)
        is_lost = had & ~has & (steps >= self._first_step(has))
        if not is_lost.any():
            return is_lost
        shared, last = self._count(had & has), self._last_step(has)
        within, after = is_lost & (steps < last), is_lost & (steps > last)
        within &= self._count(within) <= MOST_TAKEN_BACK * shared
        is_whole = shared >= np.minimum(WHOLE_EXPORT, self._count(had) / 2)
        stood_alone = self._first_step(after) > last + 1
        # A row that fills a hole may be a late one. A moved one ends the export, and mostly keeps its value.
        ends_it = has & (steps > self._last_step(had & has))
        last_value = self._by_series(np.add, np.where(steps == self._last_step(had), was, 0))
        is_same = self._count(ends_it & (now == last_value)) > 0
        were_moved = (is_whole | is_same) & (self._count(ends_it) >= self._count(after)) & (shared > 0)
        is_correction = (self._count(after) <= MOST_LAST_TAKEN_BACK) & (stood_alone | were_moved)
        return within | (after & (is_correction | (is_whole & is_final)))

    def _true_zeros(self, was: np.ndarray, now: np.ndarray) -> np.ndarray:
        """The reader has put zeros in every gap after a series' first row, and none before it."""
        steps, had, has = self.new["step"].to_numpy(), ~np.isnan(was), ~np.isnan(now)
        if not (had.any() and has.any()):
            return now
        sold, sells, place, first = (
            np.abs(was) > 0,
            np.abs(now) > 0,
            steps - steps.min(),
            self._first_step(has),
        )
        sales, repeated = np.bincount(place, sold), np.bincount(place, sold & sells)

        # Between a late correction and the new rows lie steps of which the export says nothing.
        is_lost = sold & (now == 0) & (steps > first)
        repeats_series = self._count(is_lost) <= MOST_TAKEN_BACK * self._count(sold & sells)
        now = np.where(is_lost & ~repeats_series & (2 * repeated <= sales)[place], was, now)

        # Steps before the export's first were missed, unless there are often steps on which nothing sells.
        origin = steps[had].max()
        has_quiet_steps = (sales[: origin - steps.min() + 1][-WHOLE_EXPORT:] == 0).sum() > 1
        is_new = (steps > origin) & (steps <= steps[has].max()) & (steps < first)
        return np.where(is_new & (has_quiet_steps | (steps >= steps[has].min())), 0.0, now)

    # Each of these gives every row the figure of its series.

    def _count(self, where: np.ndarray) -> np.ndarray:
        return self._by_series(np.add, where.astype(int))

    def _first_step(self, where: np.ndarray) -> np.ndarray:
        return self._by_series(np.minimum, np.where(where, self.new["step"], np.inf))

    def _last_step(self, where: np.ndarray) -> np.ndarray:
        return self._by_series(np.maximum, np.where(where, self.new["step"], -np.inf))

    def _by_series(self, reduction: np.ufunc, values: np.ndarray) -> np.ndarray:
        starts = series_starts(self.new)
        return np.repeat(reduction.reduceat(values, starts[:-1]), np.diff(starts))


def _spans(frame: pd.DataFrame) -> pd.DataFrame:
    starts, steps = series_starts(frame), frame["step"].to_numpy()
    names = frame["series"].iloc[starts[:-1]].astype(str).to_numpy()
    return pd.DataFrame(
        {"first": steps[starts[:-1]], "last": steps[starts[1:] - 1]}, pd.Index(names, dtype="str")
    )


def _filled(values: pd.Series, earlier: pd.Series, where: np.ndarray) -> pd.Series:
    if values.dtype == "category" or earlier.dtype == "category":
        return values.astype("str").mask(where, earlier.astype("str")).astype("category")
    return values.mask(where, earlier)
