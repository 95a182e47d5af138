"""Read a frequency setting such as 30min, B, W-FRI or YS-JUL."""

import re
from dataclasses import dataclass

from nightcast.reading.log import quote
from nightcast.schemas.calendar import MONTH_NAMES
from nightcast.schemas.errors import InputError
from nightcast.schemas.ticks import DAY, DAY_NAMES, HOUR, MINUTE, SECOND

_UNITS = {
    "ms": ("clock", 1000),
    "s sec second": ("clock", SECOND),
    "t min minute": ("clock", MINUTE),
    "h hr hour hourly": ("clock", HOUR),
    "d day daily b weekday": ("day", 1),
    "w wk week weekly": ("day", 7),
    "m me mo month monthly bm bme bms": ("month", 1),
    "q qs qe quarter quarterly": ("month", 3),
    "y ys ye a as year yearly annual": ("month", 12),
}
UNITS = {name: unit for names, unit in _UNITS.items() for name in names.split()}


@dataclass(frozen=True)
class Frequency:
    unit: str
    every: int
    weekdays_only: bool = False
    weekday: int | None = None  # as in W-FRI
    at_end: bool = False  # as in ME
    first_month: int = 0  # a month in which a period starts, from 0 for January


def read_frequency(text: str, key: str) -> Frequency:
    error = InputError(
        f"data.{key}: {quote(text)} is not a frequency. Give one like 15min, h, D, B, W, W-FRI, MS, QS, YS "
        "or YS-JUL."
    )
    found = re.fullmatch(r"([1-9]\d{0,5})? ?([A-Za-z]+)(?:-([A-Za-z]{3}))?", text.strip())
    if found is None:
        raise error
    multiple, written, anchor = found.groups("")
    # As in pandas, "MS" is month starts, and "ms" milliseconds.
    name = "month" if written == "MS" else written.lower()
    if name not in UNITS and len(name) > 2:
        name = name.removesuffix("s")
    # "15m" is too likely to mean minutes to be taken for months.
    if name not in UNITS or (written == "m" and multiple):
        raise error
    unit, size = UNITS[name]
    every = size * int(multiple or 1)
    if unit == "clock" and every % DAY == 0:
        unit, every = "day", every // DAY

    at_end = name in ("me", "qe", "ye", "bme")
    if not anchor:
        return Frequency(unit, every, weekdays_only=name in ("b", "weekday"), at_end=at_end)
    if UNITS[name] == ("day", 7) and anchor.title() in DAY_NAMES:
        return Frequency(unit, every, weekday=DAY_NAMES.index(anchor.title()))
    if unit == "month" and size > 1 and anchor.upper() in MONTH_NAMES:
        # In pandas, Q-JUN, Y-JUN and A-JUN end in June, as QE-JUN and YE-JUN do.
        at_end = at_end or name in ("q", "y", "a")
        month = MONTH_NAMES.index(anchor.upper())
        return Frequency(unit, every, at_end=at_end, first_month=month + 1 if at_end else month)
    raise error
