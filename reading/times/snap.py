"""Give each time its step, and deal with the times that fall between steps or far from all the others."""

import numpy as np
import pandas as pd

from nightcast.reading.log import IngestLog, cite, count
from nightcast.reading.times.spacing import distinct
from nightcast.reading.times.zones import Moments
from nightcast.schemas.calendar import DAY, MONTH_END, Calendar, as_times, month_of


def own_ticks(calendar: Calendar, moments: Moments) -> np.ndarray:
    return moments.instants if calendar.counts_in_utc else moments.local


def snap(calendar: Calendar, moments: Moments) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each row's step; whether it is near enough to count as that step; and whether it is exactly there."""
    ticks = own_ticks(calendar, moments)
    if calendar.unit in ("row", "clock"):
        steps = calendar.floor(ticks)
        rest = ticks - calendar.ticks(steps)
        if not rest.any():
            return steps, rest == 0, rest == 0
        slack = calendar.every // 10 if calendar.unit == "clock" else 0
        early = rest >= calendar.every - slack
        return steps + early, early | (rest <= slack), rest == 0

    codes, seen = pd.factorize(ticks)
    if calendar.unit == "month":
        steps, rest = np.divmod(month_of(seen) - month_of(np.array(calendar.origin)), calendar.every)
        near = rest == 0
    elif calendar.is_intraday:
        steps = calendar.floor(seen)
        near = calendar.ticks(steps) == seen
    else:
        # A weekly figure moves a day or two for a holiday, and a daily one may be noted at any hour.
        slack = min(calendar.every // 2, 3 if calendar.every % 7 == 0 else 0)
        steps = calendar.floor((seen // DAY + slack + 1) * DAY - 1)
        near = np.abs(calendar.ticks(steps) // DAY - seen // DAY) <= slack
    return steps[codes], near[codes], (calendar.ticks(steps) == seen)[codes]


def fits(near: np.ndarray) -> bool:
    """Whether so few rows are off the calendar that they, and not the calendar, are at fault."""
    return int(np.count_nonzero(~near)) <= max(len(near) >= 10, len(near) // 100)


def place(
    calendar: Calendar, moments: Moments, rows: pd.DataFrame, log: IngestLog
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's step, and which rows to keep."""
    steps, near, exact = snap(calendar, moments)
    if exact.all():
        return steps, near
    shown = pd.Index(moments.local) if calendar.unit == "row" else as_times(moments.local)
    if not fits(near):
        log.refuse(
            f"The times are not evenly spaced: the nearest calendar is {calendar.describe()}, and "
            f"{count((~near).sum(), 'row')} fall off it ({cite(rows, ~near, shown)}). Set data.resample and "
            "data.aggregation to put them on a grid, data.freq or data.calendar if that one is wrong, or "
            "data.time to row to take the rows in order."
        )
    if not near.all():
        log.note(
            "repair",
            f"Left out {count((~near).sum(), 'row')} off the calendar, which is {calendar.describe()} "
            f"({cite(rows, ~near, shown)}). data.freq and data.calendar set another.",
        )
    if (moved := near & ~exact).any():
        log.note(
            "repair", f"Moved {count(moved.sum(), 'time')} to the nearest step ({cite(rows, moved, shown)})."
        )
    return steps, near


def periods(calendar: Calendar, ticks: np.ndarray) -> np.ndarray:
    """The step of a resampling calendar that holds each of its ticks."""
    dated_at_end = calendar.month_day == MONTH_END or (calendar.unit == "day" and calendar.every % 7 == 0)
    return calendar.floor(ticks // DAY * DAY - 1) + 1 if dated_at_end else calendar.floor(ticks)


def check_strays(ticks: np.ndarray, is_counter: bool, rows: pd.DataFrame, log: IngestLog) -> None:
    """Refuse a few times that lie further from the rest than the rest span, before they stretch the grid."""
    seen = distinct(ticks)
    if len(seen) < 5:
        return
    few = max(1, min(3, len(seen) // 10), len(seen) // 100)
    low, high = int(seen[few]), int(seen[-few - 1])
    reach = max(high - low, 50 * (high - low) // (len(seen) - 2 * few - 1))
    if seen[0] < low - reach or seen[-1] > high + reach:
        stray = (ticks < low - reach) | (ticks > high + reach)
        show = pd.Index if is_counter else as_times
        first, last = show(np.array([ticks[~stray].min(), ticks[~stray].max()])).astype(str)
        log.refuse(
            f"The time of {count(stray.sum(), 'row')} is far from all the others, which run from {first} to "
            f"{last} ({cite(rows, stray, show(ticks))}). Correct or remove those rows."
        )
