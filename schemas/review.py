"""What a night finds, before it decides anything."""

from typing import Literal

from nightcast.schemas.base import Document
from nightcast.schemas.plan import Problem
from nightcast.schemas.reading import Note
from nightcast.schemas.registry import ScaleFactors
from nightcast.schemas.troubles import Trouble


class Expected(Document):
    """What earlier nights, and the user, say of tonight's rows."""

    problem: Problem
    unterminated: bool  # the file had no final line end
    absent_is_zero: bool = False
    accepted: list[str] = []  # the keys of troubles
    warned: list[str] = []  # those that are open and not accepted
    accepts_all: bool = False


class Review(Document):
    """Tonight's rows, compared with the last that were accepted."""

    start: int = 0  # the first observed step
    origin: int = 0  # the one that forecasts start from
    time: str = ""
    rows: int = 0
    problems: list[str] = []
    new_meaning: bool = False  # if the problems are accepted, nothing learned or forecast so far applies
    factors: ScaleFactors = {}
    notes: list[Note] = []
    troubles: list[Trouble] = []
    held_out: dict[str, tuple[str, ...]] = {}  # by series: the spans of time that no model may learn from yet


class TrialResult(Document):
    """How the challenger has done in the champion's shadow."""

    outcome: Literal["promote", "reject", "wait"] = "wait"
    reason: str = ""
