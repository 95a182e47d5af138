"""Split the calendar into periods, and settle whatever the study leaves to be inferred."""

import numpy as np
import pandas as pd

from nightcast.evaluation.periods import Splitter, format_time, step_limits
from nightcast.models.defaults import settle_lookback, settle_models, settle_problem, uses_auto
from nightcast.schemas.calendar import Calendar
from nightcast.schemas.panel import columns
from nightcast.schemas.plan import Plan, PlanSettings
from nightcast.schemas.reading import Note

MANY_ZEROS = 0.2


def make_plan(
    frame: pd.DataFrame, calendar: Calendar, settings: PlanSettings, has_known: bool, test_start: int | None
) -> Plan:
    """All but the periods themselves is inferred from the training rows alone."""
    splitter = Splitter(calendar, settings)
    targets = columns(frame.columns, "target")
    frame = frame[frame[targets].notna().any(axis=1)]
    train, validation, test = splitter.periods(frame, len(targets), test_start)

    history = frame[frame["step"] <= train.last]
    problem = settle_problem(history, calendar, settings, splitter.horizon)
    lookback = settle_lookback(history, problem, settings.lookback)
    models = settle_models(history, problem, lookback, settings, has_known, bool(validation))

    periods = {"train": train, "validation": validation, "test": test}
    ends = {name: calendar.times(np.array([p.first, p.last])) for name, p in periods.items() if p}
    times = {name: (format_time(pair[0]), format_time(pair[1])) for name, pair in ends.items()}
    spans = "; ".join(f"{name} {first} to {last}" for name, (first, last) in times.items())
    text = f"Horizon {problem.horizon}, season {problem.season}, lookback {lookback}; {spans}."
    notes = [Note(kind="inferred", text=text)]
    if settings.metric != "rmse" and (zeros := (history[targets] == 0).to_numpy().mean()) > MANY_ZEROS:
        text = (
            f"{zeros:.0%} of the values are 0. The forecast aims at the typical value, so its sums run low "
            "where zeros are common. To forecast averages, which add up, set metric to rmse."
        )
        notes.append(Note(kind="warning", text=text))
    if not validation:
        text = (
            "With no validation period, the first model listed is selected and the intervals are left empty."
        )
        notes.append(Note(kind="warning", text=text))
    return Plan(
        problem=problem,
        lookback=lookback,
        stride=settings.split.stride or problem.horizon,
        train=train,
        validation=validation,
        test=test,
        end=step_limits(settings.split, calendar)[1],
        times=times,
        rows={name: _rows_in(frame, p.first, p.last) for name, p in periods.items() if p},
        models=models,
        ensemble=uses_auto(settings.models) if settings.ensemble is None else settings.ensemble,
        notes=notes,
    )


def _rows_in(frame: pd.DataFrame, first: int, last: int) -> int:
    return int(frame["step"].between(first, last).sum())
