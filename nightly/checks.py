"""Compare tonight's rows with the last that were accepted, and merge the two.

A `problem` stops the night, and is only for data of which most is unusable. A `Trouble` concerns a part.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from nightcast.evaluation.ends import SeriesEnds
from nightcast.evaluation.periods import format_time
from nightcast.nightly.merging import WHOLE_EXPORT, Overlay
from nightcast.nightly.revisions import is_split, jumps, rescaled, rewritten
from nightcast.nightly.rows import lines, numeric, observed
from nightcast.schemas.calendar import Calendar
from nightcast.schemas.errors import InputError
from nightcast.schemas.panel import columns, list_series, name_of
from nightcast.schemas.plan import Problem, step_days_of
from nightcast.schemas.reading import DataProfile, Note
from nightcast.schemas.review import Expected, Review
from nightcast.schemas.troubles import Trouble, value_key

# So many values in a row, or a day's, since fewer may be a real spike.
LATEST_VALUES = 4
# A mile is 1.6 kilometres. No level moves five times beyond its range for most series at once.
DOUBTFUL_JUMP, CERTAIN_JUMP = 1.5, 5.0
ACCEPT = "run `nightcast retrain` once with --accept"


def refuse_problems(review: Review) -> None:
    if review.problems:
        raise InputError(
            "\n".join(review.problems) + "\nNothing was issued, and the live forecast is as it was. "
            f"Mend the data; or, if the change is real, {ACCEPT}."
        )


def review_rows(
    new: pd.DataFrame,
    profile: DataProfile,
    calendar: Calendar,
    old: pd.DataFrame | None = None,
    expected: Expected | None = None,
) -> tuple[pd.DataFrame, Review]:
    """The rows to go on from, and what was found in them."""
    if observed(new).empty:
        raise InputError("No observed row lies between split.start and split.end. Widen or remove them.")
    review = Review(troubles=profile.troubles)
    if profile.cut_short:
        review.problems.append("The data's last line is cut short: the file may still be being written.")
    elif profile.unterminated and expected and not expected.unterminated:
        review.problems.append(
            "The data's last line has no line end, as it had before, so its last value may be cut short."
        )
    rows = new
    if old is not None and expected and len(observed(old)):
        overlay = Overlay.of(old, new, calendar)
        overlay = overlay.with_true_zeros() if expected.absent_is_zero else overlay
        rows = _Comparison(overlay, expected, review).merge()
    seen = observed(rows)
    review.start, review.rows = int(seen["step"].min()), len(seen)
    review.origin = SeriesEnds.of(
        rows, step_days_of(calendar), expected.problem.horizon if expected else 1
    ).origin
    review.time = format_time(calendar.times(np.array([review.origin]))[0])
    if expected:
        _check_lateness(rows, review, expected.problem)
        _check_lead(seen, review, expected.problem)
        _check_jumps(rows, review, expected, calendar)
    return rows, review


@dataclass
class _Comparison:
    overlay: Overlay
    expected: Expected
    review: Review

    def merge(self) -> pd.DataFrame:
        old, new, expected = self.overlay.old, self.overlay.new, self.expected
        origin = int(observed(old)["step"].max())
        self._check_units(origin)
        rows = self.overlay.merged(self.review.factors, expected.accepts_all)
        if self.review.new_meaning:
            self.review.factors = {}

        before, now = observed(old), observed(new)
        is_update = now["step"].min() > before["step"].min() + WHOLE_EXPORT and not rows.equals(
            Overlay(old, old).merged({}, False)
        )
        if now["step"].max() < origin == observed(rows)["step"].max() and not is_update:
            self.review.problems.append(
                f"The data looks truncated: it ends at {format_time(now['time'].max())}, and reached "
                f"{format_time(before['time'].max())} before."
            )
        for label in columns(new.columns, "past"):
            if now["step"].max() > origin and _has_stalled(old, rows, label):
                text = f"{_named(label, [])} has no value in the new rows, so the models went on without."
                trouble = Trouble(
                    kind="missing input", text=text, cure="Fill it in.", keys=[f"input {name_of(label)}"]
                )
                self.review.troubles.append(trouble)
        return rows

    def _check_units(self, origin: int) -> None:
        """Find the series whose history now has other values throughout."""
        old, new, review = self.overlay.old, self.overlay.new, self.review
        first = origin - _steps_compared(self.expected.problem)
        changed_targets: dict[tuple[str, str], list[str]] = {}
        target_lines = 0
        for label in (label for label in numeric(new) if label in numeric(old)):
            was, now = (lines(rows, label, first, origin) for rows in (old, new))
            factors = rescaled(was, now)
            texts = {
                series: "may have changed unit: most of its recent history is different"
                for series in rewritten(was, now)
                if series not in factors
            } | {
                series: f"seems to have changed unit: its whole history is {factor:.4g} times what it was"
                for series, factor in factors[~is_split(factors)].items()
            }
            text = f"{_named(label, texts)} {next(iter(texts.values()), '')}."
            compared = int((was.notna() & now.notna()).any().sum())
            if label.startswith("target:"):
                target_lines += compared
                changed_targets |= {(label, text): list(texts)} if texts else {}
            elif 2 * len(texts) > compared or self._is_still_doubted(label, was, now):
                self._doubt_input(
                    label, text if texts else f"{_named(label, [])} is still in doubt for its unit."
                )
                if not self.expected.accepts_all:
                    continue
            if len(factors):
                review.factors[label] = factors.to_dict()
            if len(splits := factors[is_split(factors)]):
                text = (
                    f"The history of {_named(label, splits.index)} has been multiplied by {splits.iloc[0]:.6g}, "
                    "as after a split or a dividend. Earlier models and forecasts are rescaled to match."
                )
                review.notes.append(Note(kind="warning", text=text))

        is_most = 2 * sum(map(len, changed_targets.values())) > target_lines
        for (label, text), series in changed_targets.items():
            if is_most:
                review.problems.append(text)
                review.new_meaning = True
            else:
                cure = "It is forecast from the new values. If they are wrong, put the old ones back."
                review.troubles.append(_changed_unit(label, series, text, cure))

    def _is_still_doubted(self, label: str, was: pd.DataFrame, now: pd.DataFrame) -> bool:
        """Doubted values are not kept, so an export of recent rows soon shares too few with the history."""
        is_shared = (was.notna() & now.notna()).to_numpy()
        agrees = np.isclose(was.to_numpy()[is_shared], now.to_numpy()[is_shared], rtol=0.1)
        return _unit_key(label) in self.expected.warned and 2 * agrees.sum() <= len(agrees)

    def _doubt_input(self, label: str, text: str) -> None:
        """The models learned the input as it was, so they do without it until the user has decided."""
        if self.expected.accepts_all:
            self.review.problems.append(text)
            self.review.new_meaning = True
            return
        self.overlay.new[label] = np.nan
        cure = (
            "The night went on without it. Put the old unit back, with some rows from before the change; "
            f"or, to train on the new one, {ACCEPT}."
        )
        self.review.troubles.append(
            Trouble(kind="changed unit", text=text, cure=cure, keys=[_unit_key(label)])
        )


def _check_lateness(rows: pd.DataFrame, review: Review, problem: Problem) -> None:
    """A series whose rows are often absent is late only after a longer gap than it has had."""
    patience = SeriesEnds.patience(problem.step_days, problem.horizon)
    for label in columns(rows.columns, "target"):
        seen = lines(rows, label, review.origin - _steps_compared(problem), review.origin).notna()
        seen, late = seen.loc[:, seen.any()], []
        for series in seen.columns[~seen.iloc[-1]]:
            steps = seen.index[seen[series]]
            gaps, gap = np.diff(steps) - 1, review.origin - steps[-1]
            if gap <= patience and (np.count_nonzero(gaps) <= 2 + 0.02 * len(steps) or gap > gaps.max()):
                late.append(series)
        if late:
            trouble = Trouble(
                kind="late",
                text=f"{_named(label, late)} has no value for {review.time}, and is forecast across that gap.",
                cure=f"Send its rows. If it has ended, do nothing: after {patience:,} steps it is left out.",
                keys=[f"late {label} {series}" for series in late],
                series=late,
                target=name_of(label),
            )
            review.troubles.append(trouble)


def _check_lead(seen: pd.DataFrame, review: Review, problem: Problem) -> None:
    """A few series may run ahead of the rest. Far ahead, they may be the only ones that still get rows."""
    ahead = seen[seen["step"] > review.origin + max(2, 2 / (problem.step_days or 1))]
    if len(ahead):
        trouble = Trouble(
            kind="late",
            text=f"Most series end at {review.time} and are forecast from there, but "
            f"{list_series(list(ahead['series'].unique()))} reaches {format_time(ahead['time'].max())}.",
            cure="Send the others' rows, or correct those dates.",
            keys=["late most"],
        )
        review.troubles.append(trouble)


def _check_jumps(rows: pd.DataFrame, review: Review, expected: Expected, calendar: Calendar) -> None:
    """New values of another size may be a new unit or a new level. Only the user can tell which."""
    problem = expected.problem
    steps = max(LATEST_VALUES, math.ceil(1 / problem.step_days) if problem.step_days else 0)
    certain, target_lines = {}, 0
    for label in numeric(rows):
        is_target = label.startswith("target:")
        values = lines(rows, label, review.origin - max(_steps_compared(problem), 60 * steps), review.origin)
        target_lines += is_target * int(values.iloc[-steps:].notna().any().sum())
        found = jumps(values, problem.season, steps, DOUBTFUL_JUMP if is_target else CERTAIN_JUMP)
        settled = [series for series in found.index if value_key(name_of(label), series) in expected.accepted]
        if settled:  # the user's word holds only while its trouble is still found
            review.troubles.append(
                _changed_unit(label, settled, f"{_named(label, settled)} has a new level.", "")
            )
        if (found := found.drop(settled)).empty:
            continue
        text = (
            f"{_named(label, found.index)} may have changed unit: its new values are "
            f"{found['factor'].iloc[0]:.3g} times the usual size."
        )
        cure = f"If the unit has changed, convert the new rows or the old ones. If the level has, {ACCEPT}."
        if is_target:
            cure += " Until then, or until it has lasted, no model learns from them."
            certain[text] = int((found["beyond"] > CERTAIN_JUMP).sum())
        review.troubles.append(_changed_unit(label, list(found.index), text, cure))
        for series, step in found["step"].items() if is_target and not expected.accepts_all else ():
            first, last = calendar.times(np.array([step, review.origin]))
            review.held_out[str(series)] = (f"{first}/{last}",)
    if 2 * sum(certain.values()) > target_lines:
        review.problems += list(certain)
        review.new_meaning = True


def _steps_compared(problem: Problem) -> int:
    return min(max(8 * problem.season, 4 * problem.long_season, 120), 2000)


def _has_stalled(old: pd.DataFrame, rows: pd.DataFrame, label: str) -> bool:
    """Whether a column that had a value at nearly every step has got no further. It may always lag."""
    before, now = (frame.loc[frame[label].notna(), "step"] for frame in (old, rows))
    is_dense = before[before > before.max() - WHOLE_EXPORT].nunique() > 0.9 * WHOLE_EXPORT
    return is_dense and not now.max() > before.max()


def _unit_key(label: str) -> str:
    return f"unit {label}"


def _changed_unit(label: str, series: list[str], text: str, cure: str) -> Trouble:
    name = name_of(label)
    return Trouble(
        kind="changed unit",
        text=text,
        cure=cure,
        keys=[value_key(name, each) for each in series or [""]],
        series=series,
        target=name if label.startswith("target:") else None,
    )


def _named(label: str, series: Iterable[str]) -> str:
    names = [name for name in series if name]
    return f'"{name_of(label)}"' + (f" of {list_series(names)}" if names else "")
