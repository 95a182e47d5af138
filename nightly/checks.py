"""Compare tonight's rows with the last that were accepted."""

from collections.abc import Iterable

import pandas as pd

from nightcast.evaluation.periods import format_time
from nightcast.nightly.revisions import CERTAIN_JUMP, is_split, jumps, rescaled, rewritten
from nightcast.nightly.rows import lines, numeric, observed
from nightcast.schemas.errors import InputError
from nightcast.schemas.panel import columns, list_series, name_of
from nightcast.schemas.plan import Problem
from nightcast.schemas.reading import DataProfile
from nightcast.schemas.review import Review

MOST_ROWS_LOST = 0.1
# Among many series a few are always late or wild, and must not hold up the rest.
MOST_STALLED, MOST_JUMPED = 0.25, 0.1
# So many values in a row, since fewer may be a real spike.
LATEST_VALUES = 4


def refuse_problems(review: Review) -> None:
    if review.problems:
        raise InputError(
            "\n".join(review.problems) + "\nNothing was issued, and the live forecast is as it was. "
            "Mend the data; or, if the change is real, run `nightcast retrain` once with --accept."
        )


def review_rows(
    new: pd.DataFrame,
    profile: DataProfile,
    old: pd.DataFrame | None = None,
    problem: Problem | None = None,
    was_unterminated: bool = True,
) -> Review:
    seen = observed(new)
    if seen.empty:
        raise InputError("No observed row lies between split.start and split.end. Widen or remove them.")
    steps = seen["step"]
    review = Review(
        start=steps.min(), origin=steps.max(), time=format_time(seen["time"].max()), rows=len(seen)
    )
    if profile.cut_short:
        review.problems.append("The data's last line is cut short: the file may still be being written.")
    elif profile.unterminated and not was_unterminated:
        review.problems.append(
            "The data's last line has no line end, as it had before, so its last value may be cut short."
        )
    if old is not None and problem and len(before := observed(old)):
        _check_extent(review, before, seen)
        _check_values(review, old, new, int(before["step"].max()), problem, profile.unterminated)
    return review


def _check_extent(review: Review, old: pd.DataFrame, new: pd.DataFrame) -> None:
    origin = old["step"].max()
    if review.origin < origin:
        review.problems.append(
            f"The data looks truncated: it ends at {review.time}, and reached "
            f"{format_time(old['time'].max())} before."
        )
        return
    for label in columns(old.columns, "target"):
        was, now = (rows[rows[label].notna()].groupby("series")["step"].max() for rows in (old, new))
        current = was.index[was == origin].astype(str)
        now = now.set_axis(now.index.astype(str)).reindex(current)
        if len(gone := current[now.isna()]):
            review.problems.append(f"{_named(label, gone)} has vanished from the data.")
        elif len(stalled := current[(now < origin) | ((now == origin) & (origin < review.origin))]):
            text = f"{_named(label, stalled)} has stopped, while the rest goes on to {review.time}."
            if len(stalled) > MOST_STALLED * len(current):
                review.problems.append(text)
            else:
                review.warn(text)
    # A feed of fixed length drops as many old rows as it adds.
    if len(new) < (1 - MOST_ROWS_LOST) * len(old) and not review.problems:
        review.problems.append(
            f"The data looks truncated: it has {len(new):,} observed rows, and had {len(old):,} before."
        )


def _check_values(
    review: Review, old: pd.DataFrame, new: pd.DataFrame, origin: int, problem: Problem, unterminated: bool
) -> None:
    first = origin - min(max(8 * problem.season, 4 * problem.long_season, 120), 2000)
    end = max(min(int(new["step"].max()), review.origin + problem.horizon), origin + 1)
    problems = []
    for label in (label for label in numeric(new) if label in numeric(old)):
        now = lines(new, label, first, end)
        before, fresh = now.loc[:origin], now.loc[origin + 1 :]
        was = lines(old, label, first, origin).reindex(columns=now.columns)

        factors = rescaled(was, before)
        if len(units := factors[~is_split(factors)]):
            problems.append(
                f"{_named(label, units.index)} seems to have changed unit: its whole history is "
                f"{units.iloc[0]:.4g} times what it was."
            )
        if len(splits := factors[is_split(factors)]):
            review.factors[label] = splits.to_dict()
            review.warn(
                f"The history of {_named(label, splits.index)} has been multiplied by {splits.iloc[0]:.6g}, "
                "as after a split or a dividend. Earlier models and forecasts are rescaled to match."
            )
        if changed := [series for series in rewritten(was, before) if series not in factors]:
            problems.append(
                f"{_named(label, changed)} may have changed unit: most of its recent history is different."
            )

        # Where the file never has a last line end, only its size can show that the last value was cut.
        if len(ratios := jumps(before, fresh, 1 if unterminated else LATEST_VALUES)):
            text = (
                f"{_named(label, ratios.index)} seems to have changed unit: its new values are "
                f"{ratios.iloc[0]:.3g} times the usual size."
            )
            extreme = ~ratios.between(1 / CERTAIN_JUMP**2, CERTAIN_JUMP**2)
            if len(ratios) >= MOST_JUMPED * fresh.notna().any().sum() or extreme.any():
                problems.append(text)
            else:
                review.warn(text)
    review.problems += problems
    review.new_meaning = bool(problems)


def _named(label: str, series: Iterable[str]) -> str:
    names = [name for name in series if name]
    return f'"{name_of(label)}"' + (f" of {list_series(names)}" if names else "")
