"""Decide whether the rows cover the whole of the first and the last period of `data.resample`."""

import numpy as np
import pandas as pd

from nightcast.reading.times.snap import period_bounds, period_of
from nightcast.reading.times.spacing import distinct
from nightcast.schemas.calendar import Calendar
from nightcast.schemas.ticks import MINUTE, local_ticks

# Rows that skip this share of their steps are a log of events, in which a step with no row is ordinary.
LOG_GAP_SHARE = 0.05
ENOUGH_PERIODS = 10  # to tell when periods usually start and end
LEEWAY = 30 * MINUTE  # in comparing the time of a day's last sale with that of other days


def ends_are_whole(instants: np.ndarray, source: Calendar | None, calendar: Calendar) -> tuple[bool, bool]:
    """For the first and the last period. `source` is the rows' own calendar, if they keep to one."""
    zone = calendar.timezone if source is None or source.is_intraday else None
    instants = distinct(instants)
    ticks = instants if calendar.counts_in_utc else np.sort(local_ticks(instants, zone))
    if source is None:
        return _log_ends_are_whole(ticks, 0, calendar)

    steps = source.floor(instants if source.counts_in_utc else local_ticks(instants, zone))
    neighbours = source.times(np.array([steps[0] - 1, steps[-1] + 1])).asi8
    before, after = period_of(
        calendar, neighbours if calendar.counts_in_utc else local_ticks(neighbours, zone)
    )
    first, last = period_of(calendar, ticks[[0, -1]])
    first_is_whole, last_is_whole = bool(before != first), bool(after != last)
    if np.count_nonzero(np.diff(steps) > 1) >= max(3, LOG_GAP_SHARE * len(steps)):
        first_as_log, last_as_log = _log_ends_are_whole(ticks, source.nominal_ticks, calendar)
        return first_is_whole or first_as_log, last_is_whole or last_as_log
    return first_is_whole, last_is_whole


def _log_ends_are_whole(ticks: np.ndarray, row_length: int, calendar: Calendar) -> tuple[bool, bool]:
    """A log covers a period if the quiet time at its edge is of an ordinary length, and holds little."""
    periods = period_of(calendar, ticks)
    starts, ends = period_bounds(calendar, periods)
    since_start, until_end = ticks - starts, ends - ticks - row_length
    pauses = np.diff(ticks) - row_length
    long_pause = np.quantile(pauses, 0.995, method="higher") if len(pauses) else 0
    first_is_pause = since_start[0] <= long_pause
    # The last period may still grow, so a pause explains only a small part of it.
    last_is_pause = until_end[-1] <= min(long_pause, 0.1 * (ends[-1] - starts[-1]))

    is_inner = (periods != periods[0]) & (periods != periods[-1])
    if len(distinct(periods[is_inner])) < ENOUGH_PERIODS:
        return bool(first_is_pause), bool(last_is_pause)
    inner = periods[is_inner]
    return (
        _is_usual_edge(since_start[0], since_start[is_inner], inner, first_is_pause),
        _is_usual_edge(until_end[-1], until_end[is_inner], inner, last_is_pause),
    )


def _is_usual_edge(quiet: int, distances: np.ndarray, periods: np.ndarray, is_pause: bool) -> bool:
    """`distances` says how far the rows of other `periods` lie from the same edge of their own."""
    share_of_rows_missed = np.mean(distances < quiet)
    share_of_periods_as_quiet = (pd.Series(distances).groupby(periods).min() >= quiet - LEEWAY).mean()
    return bool(share_of_rows_missed <= 0.25 and (is_pause or share_of_periods_as_quiet >= 0.02))
