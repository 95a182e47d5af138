"""Find the rows whose time is far from all the others', as when a date is mistyped."""

import numpy as np
import pandas as pd

from nightcast.reading.log import cite, count
from nightcast.reading.times.spacing import distinct
from nightcast.reading.times.timeline import Timeline
from nightcast.reading.times.zones import RowTimes
from nightcast.schemas.calendar import Calendar
from nightcast.schemas.ticks import DAY, as_times
from nightcast.schemas.troubles import LastNight

RECENT_STEPS = 60
# A feed may skip this many steps or days, whichever is longer, and be believed at once.
SHORT_GAP = 3


def without_misdated(
    timeline: Timeline, times: RowTimes, stored: Calendar | None, last_night: LastNight | None
) -> RowTimes:
    """A first read refuses them, before they stretch the grid. A night leaves them out."""
    ticks, log = times.local, timeline.log
    is_stray, cure = _far_from_the_rest(ticks), "Correct or remove those rows."
    if stored and last_night:
        steps, has_value = stored.floor(times.ticks_for(stored)), ~timeline.is_blank()
        if timeline.data.resample or timeline.data.absent_is_zero:
            # In a log, a quiet stretch is ordinary. Only what is far from the accepted history too is misdated.
            is_stray &= steps > 2 * last_night.origin
        else:
            log.profile.misdated = _ahead_of_the_rest(steps[has_value], last_night, stored)
            is_stray = np.isin(steps, log.profile.misdated) & has_value
            cure = (
                "Correct the time if it is wrong. If it is right, the rows count once later ones follow them."
            )
        is_stray |= _far_from_the_rest(ticks) & (steps < 0)
    if not is_stray.any() or is_stray.all():
        return times
    show = pd.Index if timeline.is_counted else as_times
    usual = ticks[~is_stray & ~timeline.is_blank()]
    first, last = show(np.sort(usual if len(usual) else ticks[~is_stray])[[0, -1]]).astype(str)
    text = (
        f"The time of {count(is_stray.sum(), 'row')} is far from all the others, which run from {first} to "
        f"{last} ({cite(timeline.rows, is_stray, show(ticks))})."
    )
    if not log.set_aside(timeline.rows, is_stray, text, cure):
        log.refuse()
    timeline.keep(~is_stray)
    return times.select(~is_stray)


def _far_from_the_rest(ticks: np.ndarray) -> np.ndarray:
    """A few times that lie further from the rest than the rest span."""
    seen = distinct(ticks)
    if len(seen) < 5:
        return np.zeros(len(ticks), bool)
    few = max(1, min(3, len(seen) // 10), len(seen) // 100)
    core = seen[few:-few]
    low, high = int(core[0]), int(core[-1])
    reach = max(high - low, 50 * ((high - low) // (len(core) - 1)))
    return (ticks < low - reach) | (ticks > high + reach)


def _ahead_of_the_rest(steps: np.ndarray, last_night: LastNight, calendar: Calendar) -> list[int]:
    """The last steps that stand alone after a gap: a long one, or any if most series have no row there."""
    rows = pd.Series(steps[steps >= last_night.origin - RECENT_STEPS]).value_counts()
    rows = rows.reindex(rows.index.union([last_night.origin]), fill_value=0).sort_index()
    short_gap = SHORT_GAP * (1 if calendar.unit == "row" else max(DAY // calendar.nominal_ticks, 1))
    found: list[int] = []
    while (last := int(rows.index[-1])) > last_night.origin:
        *earlier_gaps, gap = np.diff(rows.index) - 1
        before = rows.iloc[:-1].loc[lambda counts: counts > 0]
        is_unusual = gap > 2 * np.quantile([0, *earlier_gaps], 0.9)
        is_of_few_series = len(before) > 0 and 2 * rows.iloc[-1] < before.median()
        if not (is_unusual and (gap > short_gap or is_of_few_series or last in last_night.misdated)):
            break
        found.append(last)
        rows = rows.iloc[:-1]
    # Several such steps are a feed that has become sparse.
    return found if len(found) <= SHORT_GAP else []
