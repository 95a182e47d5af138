"""Numbers and times as a reader wants them."""

import math
from collections.abc import Iterable
from typing import Any

import pandas as pd

from nightcast.reports.numbers import number

ABSENT = "–"


def figure(value: float | None) -> str:
    return ABSENT if value is None or not math.isfinite(value) else number(value)


def figures(values: Iterable[float | None]) -> list[str]:
    return [figure(value) for value in values]


def percentage(value: float) -> str:
    if not math.isfinite(value):
        return ABSENT
    return f"{value:,.1f}%" if value >= 1 else f"{value:.2g}%"


def abbreviated(value: float) -> str:
    """A round number in few letters, with all its digits: close ticks on a high level must differ."""
    units = ((1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k"))
    size, unit = next(((size, unit) for size, unit in units if abs(value) >= size), (1, ""))
    return f"{round(value / size, 15):z.12g}{unit}".replace("-", "−")


def moments(values: Iterable[Any]) -> list[str]:
    """Local times, all cut to the coarsest unit that loses nothing. Row numbers stay numbers."""
    times = pd.Index(values)
    if not isinstance(times, pd.DatetimeIndex):
        return [str(value) for value in times]
    return list(times.strftime(time_shape(times)))


def time_shape(times: pd.DatetimeIndex) -> str:
    shape = "%Y-%m-%d"
    if times.microsecond.any():
        shape += " %H:%M:%S.%f"
    elif times.second.any():
        shape += " %H:%M:%S"
    elif times.hour.any() or times.minute.any():
        shape += " %H:%M"
    return shape


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 or noun.endswith('s') else 's'}"
