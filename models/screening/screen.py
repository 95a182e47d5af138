"""Screen a whole panel."""

from collections.abc import Iterator
from itertools import groupby

import numpy as np
import pandas as pd

from nightcast.models.calendar.days import day_numbers
from nightcast.models.grid import series_starts
from nightcast.models.screening.outliers import find_outliers, soft_logs
from nightcast.models.screening.recurrence import Recurrences
from nightcast.models.screening.runs import Line
from nightcast.models.suspects import IGNORED, NEVER, Suspects
from nightcast.schemas.calendar import Calendar
from nightcast.schemas.panel import columns, name_of
from nightcast.schemas.plan import ScreenSettings, step_days_of


def screen_panel(
    frame: pd.DataFrame, calendar: Calendar, settings: ScreenSettings, ignored: np.ndarray
) -> Suspects:
    """`ignored` says which rows the user has set aside."""
    parts = []
    for label in columns(frame.columns, "target"):
        values = frame[label].to_numpy()
        rows = np.flatnonzero(ignored & ~np.isnan(values))
        parts.append(_entries(frame, label, rows, np.nan, IGNORED, 0, NEVER))
        if settings.screen:
            parts += _screen_target(frame, label, np.where(ignored, np.nan, values), calendar, settings)
    return Suspects(pd.concat(parts, ignore_index=True))


def _screen_target(
    frame: pd.DataFrame, label: str, values: np.ndarray, calendar: Calendar, settings: ScreenSettings
) -> Iterator[pd.DataFrame]:
    starts, step_days = series_starts(frame), step_days_of(calendar)
    logs, unit = soft_logs(values, starts)
    if not (
        outliers := find_outliers(values, logs, starts, settings.season or next(iter(calendar.seasons), 1))
    ):
        return
    days = recurrences = None
    if step_days is not None:
        days = day_numbers(frame["time"].dt.tz_localize(None).to_numpy())
        recurrences = Recurrences(step_days, settings.holidays, settings.events, days.min(), days.max())
    known = np.zeros((len(frame), 0))
    if labels := columns(frame.columns, "known"):
        known = np.column_stack(
            [frame[each].cat.codes if frame[each].dtype == "category" else frame[each] for each in labels]
        )

    found: list[tuple[int, float, str, int, int]] = []
    for series, own in groupby(
        outliers, lambda outlier: np.searchsorted(starts, outlier.row, side="right") - 1
    ):
        start, span = starts[series], slice(starts[series], starts[series + 1])
        line = Line(
            values[span],
            logs[span],
            None if days is None else days[span],
            known[span],
            step_days,
            recurrences,
        )
        for outlier in own:
            line.follow(outlier, outlier.row - start)
        found += [
            (
                start + at,
                np.sinh(run.expected[at - run.first]) * unit[start],
                run.reason,
                max(since - at, 0),
                until - at,
            )
            for run in line.runs
            for since, until in run.hidden
            for at in range(run.first, run.end)
            if max(since, at) < until and not np.isnan(line.values[at])
        ]
    if found:
        yield _entries(frame, label, *map(np.array, zip(*found, strict=True)))


def _entries(
    frame: pd.DataFrame,
    label: str,
    rows: np.ndarray,
    expected: np.ndarray | float,
    reason: np.ndarray | str,
    hidden_after: np.ndarray | int,
    kept_after: np.ndarray | int,
) -> pd.DataFrame:
    """`hidden_after` and `kept_after` count steps from each row."""
    chosen = frame.iloc[rows]
    return pd.DataFrame(
        {
            "series": chosen["series"].astype(str),
            "target": name_of(label),
            "step": chosen["step"],
            "time": chosen["time"],
            "value": chosen[label],
            "expected": expected,
            "reason": reason,
            "hidden_from": chosen["step"] + hidden_after,
            "kept_from": np.where(np.asarray(kept_after) > NEVER // 2, NEVER, chosen["step"] + kept_after),
        }
    )
