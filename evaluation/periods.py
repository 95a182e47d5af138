"""From the `split` settings to steps on the calendar."""

import re

import numpy as np
import pandas as pd

from nightcast.schemas.calendar import Calendar
from nightcast.schemas.errors import InputError
from nightcast.schemas.plan import Period, PlanSettings
from nightcast.schemas.study import MAX_HORIZON, Boundary, SplitSpec, Steps

DEFAULT_SHARE = 0.15
# The default test period is cut to this many values, or to one horizon.
MOST_TEST_VALUES = 200_000
LEAST_TRAINING_STEPS = 4


class Splitter:
    def __init__(self, calendar: Calendar, settings: PlanSettings) -> None:
        self._calendar, self._spec = calendar, settings.split
        self.horizon = horizon_in_steps(settings.horizon, calendar)

    def periods(
        self, observed: pd.DataFrame, targets: int, test_file_start: int | None
    ) -> tuple[Period, Period | None, Period]:
        if observed.empty:
            raise InputError("No observed row lies between split.start and split.end. Widen or remove them.")
        whole, horizon = Period(first=observed["step"].min(), last=observed["step"].max()), self.horizon
        if test_file_start is not None:
            first = test_file_start
        elif self._spec.test is not None:
            first = self._first_step("test", self._spec.test, whole, whole.last)
        else:
            first = whole.last + 1 - self._default_test_steps(observed, targets)
        test = self._checked("test", Period(first=first, last=whole.last), whole, observed)

        before = observed[observed["step"] < test.first]
        if self._spec.validation is None:
            length = _typical_length(before)
            # Two horizons where they can be spared, so that there are origins to choose between.
            steps = min(max(int(DEFAULT_SHARE * length), min(2 * horizon, length // 4), horizon), length // 3)
            affordable = test.first - steps - whole.first >= LEAST_TRAINING_STEPS
            first = test.first - steps * (affordable and (before["step"] >= test.first - steps).any())
        else:
            first = self._first_step("validation", self._spec.validation, whole, test.first - 1)
        if first == test.first:
            return Period(first=whole.first, last=first - 1), None, test
        validation = self._checked("validation", Period(first=first, last=test.first - 1), whole, observed)
        return Period(first=whole.first, last=first - 1), validation, test

    def _default_test_steps(self, observed: pd.DataFrame, targets: int) -> int:
        """Whole horizons; but at most a third of a short history, which is then tested from rolling origins."""
        length, lines = _typical_length(observed), observed["series"].nunique() * targets
        horizons = int(min(DEFAULT_SHARE * length, MOST_TEST_VALUES / lines)) // self.horizon
        return min(max(horizons, 1) * self.horizon, max(length // 3, 1))

    def _first_step(self, key: str, boundary: Boundary, whole: Period, last: int) -> int:
        if isinstance(boundary, str):
            return _step_at(self._calendar, f"split.{key}", boundary)
        if isinstance(boundary, Steps):
            return last + 1 - boundary.steps
        if isinstance(boundary, float):
            return last + 1 - (max(round(boundary * whole.steps), 1) if boundary else 0)
        ends = self._calendar.times(np.array([whole.first, whole.last]))
        if boundary and isinstance(ends, pd.DatetimeIndex) and ends[0].year <= boundary <= ends[1].year:
            raise InputError(
                f"split.{key}: {boundary} is ambiguous, since it is a count of steps and also a year in the "
                f"data. Write {boundary}-01-01 or {{steps: {boundary}}}."
            )
        return last + 1 - (boundary or 0)

    def _checked(self, key: str, period: Period, whole: Period, observed: pd.DataFrame) -> Period:
        first, last = map(format_time, self._calendar.times(np.array([whole.first, whole.last])))
        data = f"The data has {whole.steps:,} steps, from {first} to {last}."
        if period.first - whole.first < 2:
            raise InputError(
                f"Too few rows: the {key} period of {period.steps:,} steps leaves none to train on. {data} "
                f"Give more rows, a shorter horizon, or a shorter split.{key}."
            )
        is_given = getattr(self._spec, key) is not None
        if period.steps < (self.horizon if is_given else 1):
            raise InputError(
                f"The {key} period has {max(period.steps, 0):,} steps, fewer than the horizon of "
                f"{self.horizon:,}. {data} Start split.{key} earlier, or shorten the horizon."
            )
        if not observed["step"].between(period.first, period.last).any():
            raise InputError(f"The {key} period has no observed value. {data} Move split.{key}.")
        return period


def step_limits(split: SplitSpec, calendar: Calendar) -> tuple[int | None, int | None]:
    """The first and last step that `start` and `end` let through."""
    return (
        None if split.start is None else _step_at(calendar, "split.start", split.start),
        None if split.end is None else _step_at(calendar, "split.end", split.end, after=True) - 1,
    )


def ignored_rows(
    frame: pd.DataFrame, ignore: dict[str, tuple[str, ...]] | tuple[str, ...], calendar: Calendar
) -> np.ndarray:
    """Which rows `data.ignore` names. A span takes in the whole of its last day, month or year."""
    steps, ignored = frame["step"].to_numpy(), np.zeros(len(frame), bool)
    for series, spans in ignore.items() if isinstance(ignore, dict) else [(None, ignore)]:
        own = True if series is None else (frame["series"] == series).to_numpy()
        if not np.any(own):
            raise InputError(
                f'data.ignore: there is no series "{series}". Write its name as forecast.csv does.'
            )
        for span in spans:
            start, _, end = span.partition("/")
            first = _step_at(calendar, "data.ignore", start.strip())
            after = _step_at(calendar, "data.ignore", (end or start).strip(), after=True)
            if after <= first and not end:
                first = after - 1  # a day within a week or a month stands for the step that it follows
            elif after <= first:
                raise InputError(
                    f'data.ignore: "{span}" holds no step of the data. Write the earlier date first.'
                )
            ignored |= own & (first <= steps) & (steps < after)
    return ignored


def horizon_in_steps(horizon: int | str, calendar: Calendar) -> int:
    if isinstance(horizon, str):
        horizon = int(horizon) if horizon.isdecimal() else _duration_in_steps(horizon, calendar)
    if not 1 <= horizon <= MAX_HORIZON:
        raise InputError(f"horizon: it must be from 1 to {MAX_HORIZON:,} steps, not {horizon:,}.")
    return horizon


def format_time(time: pd.Timestamp | int) -> str:
    return str(time).removesuffix(" 00:00:00")


def _step_at(calendar: Calendar, key: str, text: str, after: bool = False) -> int:
    """The first step at or after a time, or after the whole year, month or day that it names."""
    if calendar.unit == "row":
        if not re.fullmatch(r"-?\d+", text):
            raise InputError(f'{key}: the table runs in row order, so give a number, not "{text}".')
        return calendar.first_step_from(int(text) + after)
    try:
        if not re.match(r"\d{4}(\D|\d{4}$|$)", text):
            raise ValueError
        moment = pd.Timestamp(text)
        if after:
            named_day = ":" not in text
            moment = (pd.Period(text) + 1).start_time if named_day else moment + pd.Timedelta(1, "us")
    except ValueError:
        raise InputError(f'{key}: "{text}" is not a date. Write it year first, as 2024-01-31.') from None
    return calendar.first_step_from(moment)


def _duration_in_steps(text: str, calendar: Calendar) -> int:
    units = {"seconds": 1, "minutes": 60, "hours": 3600, "days": 86400, "weeks": 604800}
    units |= {"months": 2629800, "quarters": 3 * 2629800, "years": 12 * 2629800}
    match = re.fullmatch(r"(\d+(?:\.\d+)?) *([a-z]+)", text.strip().lower())
    # A bare "m" fits both minutes and months, and so is refused.
    seconds = [
        size for name, size in units.items() if match and name.startswith(match[2].removesuffix("s") or "s")
    ]
    if match and len(seconds) == 1 and calendar.step_length is not None:
        steps = float(match[1]) * seconds[0] / calendar.step_length.total_seconds()
        if calendar.unit == "day" and seconds[0] >= units["days"] and calendar.every == 1:
            open_share = calendar.weekdays.count("1") / 7 if seconds[0] > units["days"] else 1
            steps = float(match[1]) * seconds[0] / units["days"] * open_share * len(calendar.slots)
        # Months and years are no whole number of days or weeks.
        if abs(steps - round(steps)) < 1e-6 or (seconds[0] >= units["months"] and calendar.unit != "month"):
            return round(steps)
    raise InputError(
        f'horizon: "{text}" is not a whole number of steps of this data ({calendar.describe()}). '
        'Give a count of steps, or a duration such as "90min", "36h", "7d", "2w" or "3mo", '
        'or whole periods such as "tomorrow", "next week" or "next 3 days".'
    )


def _typical_length(observed: pd.DataFrame) -> int:
    return len(observed) // max(observed["series"].nunique(), 1)
