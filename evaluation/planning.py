"""Split the calendar into periods, and settle whatever the study leaves to be inferred."""

import math

import numpy as np
import pandas as pd

from nightcast.evaluation.deadlines import Schedule
from nightcast.evaluation.periods import Splitter, format_time, step_limits
from nightcast.models.calendar.days import YEAR
from nightcast.models.defaults import settle_stage, uses_auto
from nightcast.models.effort import BUDGETS
from nightcast.schemas.calendar import Calendar
from nightcast.schemas.panel import columns
from nightcast.schemas.plan import OriginRule, Period, PeriodName, Plan, PlanSettings, Stage
from nightcast.schemas.reading import Note

MANY_ZEROS = 0.2
MOST_VALIDATION_WINDOWS, MOST_TRAIN_VALUES = 12_000, 40_000
# A period of fewer horizons than this is forecast from rolling origins, unless there are this many series.
ENOUGH_HORIZONS, ENOUGH_SERIES = 3, 24
ROLLING_ORIGINS = 12
# Origins whose horizons overlap more than this tell little that is new.
MOST_OVERLAP = 6
# To score totals, the backtest takes every series if that costs at most this many times its budget.
EVERY_SERIES_WITHIN = 1.5
FEWEST_ORIGINS, PRECISE_ENOUGH = 12, 300
# A season matters if a year ago its level was this far from that of the seasons that were backtested.
DIFFERENT_SEASON = 0.15


def make_plan(
    frame: pd.DataFrame, calendar: Calendar, settings: PlanSettings, labels: list[str], test_start: int | None
) -> Plan:
    """Each stage is settled from the rows up to its own cutoff. `labels` are all the panel's columns."""
    targets = columns(labels, "target")
    frame = frame[frame[targets].notna().any(axis=1)]
    schedule = None
    if settings.deadline and len(frame):
        schedule = Schedule.of(settings.deadline, calendar, int(frame["step"].max()))
        settings = settings.model_copy(update={"horizon": schedule.horizon})
    splitter = Splitter(calendar, settings)
    train, validation, test = splitter.periods(frame, len(targets), test_start)
    listed: dict[PeriodName, Period | None] = {"train": train, "validation": validation, "test": test}
    periods = {name: period for name, period in listed.items() if period}
    horizon, series = splitter.horizon, frame["series"].nunique()
    is_test_given = (
        test_start is not None or settings.split.test is not None or settings.split.stride is not None
    )
    stride = settings.split.stride or horizon
    test_origins = series * ((test.steps - horizon) // stride + 1) if is_test_given else 0

    stages: dict[PeriodName, Stage] = {}
    affordable: int | None = None
    for name, period in periods.items():
        if settings.refit or not stages:
            history = frame[frame["step"] <= period.last]
            stages[name], most = settle_stage(history, calendar, settings, horizon, labels, test_origins)
            affordable = affordable if name == "test" else most and max(most, FEWEST_ORIGINS)
        else:
            stages[name] = stages["train"]

    values = horizon * len(targets)  # of one origin
    origins: dict[PeriodName, OriginRule] = {
        "train": OriginRule(
            period=train,
            stride=horizon,
            most=_least(MOST_TRAIN_VALUES // values, affordable and affordable // 12),
        )
    }
    if validation:
        most = _least(
            BUDGETS[settings.effort].validation_values // values,
            MOST_VALIDATION_WINDOWS // len(targets),
            affordable,
        )
        if affordable:
            most = min(most, max(series * MOST_OVERLAP * validation.steps // horizon, FEWEST_ORIGINS))
            # Series err together, so past a few hundred of them, more make the weights no more precise.
            most = min(most, max(affordable // 4, PRECISE_ENOUGH))
        origins["validation"] = OriginRule(
            period=validation, most=most, is_rolling=_is_short(validation, horizon, series)
        )
    if is_test_given:
        origins["test"] = OriginRule(period=test, stride=stride)
    elif _is_short(test, horizon, series):
        stride = math.ceil(test.steps / max(min(ROLLING_ORIGINS, 2 * ENOUGH_SERIES // series), 1))
        origins["test"] = OriginRule(period=test, stride=stride, most=affordable, is_rolling=True)
    else:
        origins["test"] = OriginRule(period=test, stride=horizon, most=affordable)
    for name in periods.keys() - {"train"}:
        changes: dict[str, object] = {}
        if settings.adds_up and series <= EVERY_SERIES_WITHIN * (affordable or series):
            changes |= {
                "has_every_series": True,
                "most": (limit := origins[name].most) and max(limit, 2 * series),
            }
        if schedule and (deliveries := schedule.replayed(periods[name], horizon)):
            changes |= {"deliveries": deliveries, "stride": None, "is_rolling": True}
        origins[name] = origins[name].model_copy(update=changes)

    ends = {name: calendar.times(np.array([period.first, period.last])) for name, period in periods.items()}
    times = {str(name): (format_time(first), format_time(last)) for name, (first, last) in ends.items()}
    return Plan(
        train=train,
        validation=validation,
        test=test,
        stages=stages,
        origins=origins,
        end=step_limits(settings.split, calendar)[1],
        times=times,
        rows={
            name: int(frame["step"].between(period.first, period.last).sum())
            for name, period in periods.items()
        },
        ensemble=uses_auto(settings.models) if settings.ensemble is None else settings.ensemble,
        notes=_notes(
            frame, settings, stages["test"], times, validation or test, test, validation is not None
        ),
    )


def _least(*limits: int | None) -> int:
    return max(min(limit for limit in limits if limit is not None), 1)


def _is_short(period: Period, horizon: int, series: int) -> bool:
    return period.steps < horizon or (period.steps < ENOUGH_HORIZONS * horizon and series < ENOUGH_SERIES)


def _notes(
    frame: pd.DataFrame,
    settings: PlanSettings,
    stage: Stage,
    times: dict[str, tuple[str, str]],
    first_scored: Period,
    test: Period,
    is_validated: bool,
) -> list[Note]:
    problem, targets = stage.problem, columns(frame.columns, "target")
    spans = "; ".join(f"{name} {first} to {last}" for name, (first, last) in times.items())
    notes = [
        Note(
            kind="inferred",
            text=f"Horizon {problem.horizon}, season {problem.season}, lookback {stage.lookback}; {spans}.",
        )
    ]
    warnings = [f'Model "{name}" is left out. {why}' for name, why in settings.unavailable.items()]
    if settings.metric != "rmse" and (zeros := (frame[targets] == 0).to_numpy().mean()) > MANY_ZEROS:
        text = f"{zeros:.0%} of the values are 0. `forecast` is the typical value, often 0; add up `mean` instead."
        notes.append(Note(kind="inferred", text=text))
    if not is_validated:
        warnings.append("With no validation period, no model is chosen by its score before the test.")
    if test.steps < problem.horizon:
        warnings.append(
            f"The history is too short to backtest more than {test.steps:,} steps ahead, so the later steps "
            "of the forecast are untested."
        )
    notes += _note_untested_season(
        frame.groupby("step")[targets[0]].mean(), stage, first_scored.first, test.last
    )
    return notes + [Note(kind="warning", text=text) for text in warnings]


def _note_untested_season(level: pd.Series, stage: Stage, first: int, last: int) -> list[Note]:
    """`first` and `last` are the steps that the backtest forecast."""
    problem, steps = stage.problem, level.index.to_numpy()
    if problem.step_days is None or problem.step_days > 100 or problem.horizon * problem.step_days < 7:
        return []
    per_year = YEAR / problem.step_days
    if (a_year_ago := round(last + 1 - per_year)) >= first:
        return []
    then = level[(a_year_ago <= steps) & (steps < min(a_year_ago + problem.horizon, first))]
    backtested_then = level[(first - per_year <= steps) & (steps < a_year_ago)]
    text = "The backtest did not cover the time of year that is being forecast"
    if len(then) and len(backtested_then) and backtested_then.mean() > 0:
        change = then.mean() / backtested_then.mean() - 1
        if abs(change) > DIFFERENT_SEASON:
            side = "above" if change > 0 else "below"
            text += f", which a year ago ran {abs(change):.0%} {side} the months before it"
            return [Note(kind="warning", text=f"{text}. Its scores and intervals may not hold.")]
    return [Note(kind="inferred", text=f"{text}.")]
