"""Deal with the times that fall between steps."""

import numpy as np
import pandas as pd

from nightcast.reading.log import cite, count
from nightcast.reading.times.advice import advise_resampling
from nightcast.reading.times.snap import Snapped, fits
from nightcast.reading.times.spacing import distinct
from nightcast.reading.times.timeline import Timeline
from nightcast.reading.times.zones import RowTimes
from nightcast.schemas.calendar import Calendar
from nightcast.schemas.ticks import as_times


def check_off_calendar(timeline: Timeline, calendar: Calendar, times: RowTimes, snapped: Snapped) -> None:
    """Report the rows that are moved or left out. Refuse if those left out would be many, or the newest."""
    if snapped.is_exact.all():
        return
    rows, log = timeline.rows, timeline.log
    shown = pd.Index(times.local) if calendar.unit == "row" else as_times(times.local)
    is_off, has_value = ~snapped.is_near, ~timeline.is_blank()
    if not fits(snapped.is_near[has_value]):
        log.refuse(
            f"The times are not evenly spaced: the nearest calendar is {calendar.describe()}, and "
            f"{count(is_off.sum(), 'row')} fall off it ({cite(rows, is_off, shown)}). "
            + _cure(timeline, calendar, times)
        )
    if (newest := _newest_off(calendar, times.ticks_for(calendar), snapped.is_near, has_value)).any():
        text = (
            f"The newest rows fall between the steps of the calendar, which is {calendar.describe()} "
            f"({cite(rows, newest, shown)})."
        )
        cure = f"Correct their times if they are wrong. {_cure(timeline, calendar, times)}"
        is_new = has_value & (times.ticks_for(calendar) > (calendar.observed_until or 0))
        if 2 * newest.sum() >= is_new.sum():
            log.refuse(f"{text} {cure}")
        elif not log.set_aside(rows, newest, text, cure):
            log.refuse()
    if is_off.any():
        log.note(
            "repair",
            f"Left out {count(is_off.sum(), 'row')} off the calendar, which is {calendar.describe()} "
            f"({cite(rows, is_off, shown)}). data.freq and data.calendar set another.",
        )
    if (moved := snapped.is_near & ~snapped.is_exact).any():
        log.note(
            "repair", f"Moved {count(moved.sum(), 'time')} to the nearest step ({cite(rows, moved, shown)})."
        )


def _newest_off(
    calendar: Calendar, ticks: np.ndarray, is_near: np.ndarray, has_value: np.ndarray
) -> np.ndarray:
    """The rows off the calendar that come after its last step but one, and after all that were read before."""
    on_calendar = distinct(ticks[is_near & has_value])
    is_newest = has_value & ~is_near
    if len(on_calendar) > 1:
        is_newest &= ticks > on_calendar[-2]
    if calendar.observed_until is not None:
        is_newest &= ticks > calendar.observed_until
    return is_newest


def _cure(timeline: Timeline, calendar: Calendar, times: RowTimes) -> str:
    if timeline.key != "data":
        return "Give the file evenly spaced times."
    if calendar.observed_until is not None:
        return (
            "The model was trained on that calendar. If the rows have changed for good, train again under "
            "another study name, with data.resample if they are now finer."
        )
    if calendar.unit == "row":
        return "Set data.time to row to take the rows in order."
    return (
        "Set data.freq or data.calendar if that calendar is wrong, or data.time to row to take the rows in "
        f"order. {advise_resampling(timeline, times.local)}"
    )
