"""A horizon that is given as whole local periods after the issue time, such as `tomorrow`."""

import re
import time
from datetime import datetime
from typing import Literal, Self, cast

from nightcast.schemas.base import Settings

Unit = Literal["hour", "day", "week", "month", "quarter", "year"]
_NEXT = re.compile(r"next +(?:([1-9]\d{0,3}) +)?(hour|day|week|month|quarter|year)s?")


def periods_ahead(horizon: int | str) -> tuple[int, Unit] | None:
    """How many periods, and of what; None for a count of steps or a duration."""
    text = str(horizon).strip().lower()
    found = _NEXT.fullmatch("next day" if text == "tomorrow" else text)
    return (int(found[1] or 1), cast(Unit, found[2])) if found else None


def clock_reading(horizon: int | str, as_of: str | None) -> list[int]:
    """What a run's receipt must hold of the clock: a deadline's steps move with it."""
    return [int(time.time() // 900)] if periods_ahead(horizon) and not as_of else []


class Deadline(Settings):
    count: int
    unit: Unit
    issued: datetime  # on the local clock

    @classmethod
    def of(cls, horizon: int | str, issued: datetime) -> Self | None:
        periods = periods_ahead(horizon)
        return cls(count=periods[0], unit=periods[1], issued=issued) if periods else None
