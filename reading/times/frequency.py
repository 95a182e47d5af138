"""Read a frequency setting such as 30min, B, W-FRI or QE."""

import re
from dataclasses import dataclass

from nightcast.reading.log import quote
from nightcast.schemas.calendar import DAY, DAY_NAMES, HOUR, MINUTE, SECOND
from nightcast.schemas.errors import InputError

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


def read_frequency(text: str, key: str) -> Frequency:
    found = re.fullmatch(r"([1-9]\d{0,5})? ?([A-Za-z]+)(?:-([A-Za-z]{3}))?", text.strip())
    name = found[2].lower() if found else ""
    unit = UNITS.get(name) or (UNITS.get(name.removesuffix("s")) if len(name) > 2 else None)
    # As in pandas, "MS" is month starts; "15m" is too likely to mean minutes to be taken for months.
    if found is None or unit is None or (found[2] == "m" and found[1]):
        raise InputError(
            f"data.{key}: {quote(text)} is not a frequency. Give one like 15min, h, D, B, W, MS, QS or YS."
        )
    kind, size = ("month", 1) if found[2] == "MS" else unit
    every = size * int(found[1] or 1)
    if kind == "clock" and every % DAY == 0:
        kind, every = "day", every // DAY
    anchor = (found[3] or "").title()
    return Frequency(
        kind,
        every,
        weekdays_only=name in ("b", "weekday", "weekdays"),
        weekday=DAY_NAMES.index(anchor) if anchor in DAY_NAMES else None,
        at_end=name in ("me", "qe", "ye", "bme"),
    )
