"""Match times to a calendar's steps."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from nightcast.schemas.calendar import MONTH_END, Calendar
from nightcast.schemas.ticks import DAY, month_of, month_start


class Snapped(NamedTuple):
    steps: np.ndarray
    is_near: np.ndarray  # near enough to count as that step
    is_exact: np.ndarray


def snap(calendar: Calendar, ticks: np.ndarray) -> Snapped:
    """The step of each of the calendar's ticks."""
    if calendar.unit in ("row", "clock"):
        steps = calendar.floor(ticks)
        late = ticks - calendar.ticks(steps)
        is_exact = late == 0
        if is_exact.all():
            return Snapped(steps, is_exact, is_exact)
        slack = calendar.every // 10 if calendar.unit == "clock" else 0
        is_early = late >= calendar.every - slack
        return Snapped(steps + is_early, is_early | (late <= slack), is_exact)

    codes, seen = pd.factorize(ticks)
    if calendar.unit == "month":
        steps = calendar.floor(month_start(month_of(seen) + 1) - 1)
        is_near = month_of(calendar.ticks(steps)) == month_of(seen)
    elif calendar.is_intraday:
        steps = calendar.floor(seen)
        is_near = calendar.ticks(steps) == seen
    else:
        # A weekly figure moves a day or two for a holiday, and a daily one may be noted at any hour.
        slack = 3 if calendar.every % 7 == 0 else 0
        steps = calendar.floor((seen // DAY + slack + 1) * DAY - 1)
        is_near = np.abs(calendar.ticks(steps) // DAY - seen // DAY) <= slack
    return Snapped(steps[codes], is_near[codes], (calendar.ticks(steps) == seen)[codes])


def fits(is_near: np.ndarray) -> bool:
    """Whether so few rows are off the calendar that they, and not the calendar, are at fault."""
    allowed = max(1, len(is_near) // 100) if len(is_near) >= 10 else 0
    return int(np.count_nonzero(~is_near)) <= allowed


def period_of(calendar: Calendar, ticks: np.ndarray) -> np.ndarray:
    """The step of a resampling calendar that holds each of its ticks."""
    if _is_dated_by_last_day(calendar):
        return calendar.floor(ticks // DAY * DAY - 1) + 1
    return calendar.floor(ticks)


def period_bounds(calendar: Calendar, steps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The ticks at which these steps of a resampling calendar start and end."""
    if _is_dated_by_last_day(calendar):
        return calendar.ticks(steps - 1) + DAY, calendar.ticks(steps) + DAY
    return calendar.ticks(steps), calendar.ends(steps)


def _is_dated_by_last_day(calendar: Calendar) -> bool:
    return calendar.month_day == MONTH_END or (calendar.unit == "day" and calendar.every % 7 == 0)
