"""How a study's files were read. Later nights apply it, and do not guess again from a few rows."""

from typing import Literal

from pydantic import BaseModel

from nightcast.schemas.base import Document
from nightcast.schemas.calendar import Calendar

Kind = Literal["number", "text", "boolean", "time"]


class TimeFormat(BaseModel):
    columns: dict[str, str] = {}  # part ("stamp", "clock", "year", "hour", ...) -> column; none in row order
    format: str | None = None  # the order of a date's fields, such as "dmy"; a unit; or a strptime format
    clock: str | None = None  # what a number for the time of day counts: "hours", "hhmm", ...
    count_from: int = 0  # 1 where hours run from 1 to 24
    marks_end: bool = False  # clock changes show that times label the end of their step
    midnight_offset: int | None = None  # where days are local midnights written in UTC: ticks ahead of UTC


class Delay(BaseModel):
    """How long after the end of its period a joined value becomes known. At most one part is set."""

    steps: int = 0  # of the joined file
    months: int = 0
    ticks: int = 0


class TableFormat(BaseModel):
    delimiter: str | None = None
    kinds: dict[str, Kind] = {}  # of the columns that the study uses
    decimals: dict[str, str] = {}
    percent_as_shown: bool = False  # a workbook's 1.5% is 1.5; models stored without this learned 0.015
    time: TimeFormat | None = None
    calendar: Calendar | None = None  # the table's own, before any resampling
    delays: dict[str, Delay] | None = None  # of a joined table's columns, as first inferred


class Layout(Document):
    calendar: Calendar
    series: tuple[str, ...] = ()
    series_parts: dict[
        str, tuple[str, ...]
    ] = {}  # the values of `series`, for names in which one holds a "/"
    roles: dict[str, str] = {}
    tables: dict[str, TableFormat] = {}  # "data", "future", "join0", "join1", ...
