"""Numbers and times as a reader wants them."""

import math
from collections.abc import Iterable
from typing import Any

import pandas as pd

ABSENT = "–"


def numbers(values: Iterable[float | None], like: Iterable[float] | None = None) -> list[str]:
    """Three or four digits of the typical value, and as many decimals for the rest, so that they line up."""
    listed = [math.nan if value is None else float(value) for value in values]
    sizes = sorted(
        abs(value) for value in (listed if like is None else like) if value and math.isfinite(value)
    )
    typical = sizes[len(sizes) // 2] if sizes else 1.0
    decimals = min(max((3 if typical >= 1 else 2) - math.floor(math.log10(typical)), 0), 7)

    def written(value: float) -> str:
        if not math.isfinite(value):
            return ABSENT
        # Fixed decimals would show a small value as nothing, or a huge one as a wall of digits.
        fixed = not value or 10.0**-decimals <= abs(value) < 1e15
        return signed(f"{value:z,.{decimals}f}" if fixed else f"{value:.3g}")

    return [written(value) for value in listed]


def number(value: float | None) -> str:
    return numbers([value])[0]


def abbreviated(value: float) -> str:
    """A round number in few letters, with all its digits: close ticks on a high level must differ."""
    units = ((1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k"))
    size, unit = next(((size, unit) for size, unit in units if abs(value) >= size), (1, ""))
    return signed(f"{round(value / size, 15):z.12g}{unit}")


def signed(text: str) -> str:
    return text.replace("-", "−")


def moments(values: Iterable[Any]) -> list[str]:
    """Local times, all cut to the coarsest unit that loses nothing. Row numbers stay numbers."""
    times = pd.Index(values)
    if not isinstance(times, pd.DatetimeIndex):
        return [str(value) for value in times]
    shape = "%Y-%m-%d"
    if times.microsecond.any():
        shape += " %H:%M:%S.%f"
    elif times.second.any():
        shape += " %H:%M:%S"
    elif times.hour.any() or times.minute.any():
        shape += " %H:%M"
    return list(times.strftime(shape))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 or noun.endswith('s') else 's'}"
