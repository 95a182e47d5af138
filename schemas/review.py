"""What a night finds, before it decides anything."""

from typing import Literal

from nightcast.schemas.base import Document
from nightcast.schemas.reading import Note
from nightcast.schemas.registry import ScaleFactors


class Review(Document):
    """Tonight's rows, compared with the last that were accepted."""

    start: int  # the first observed step
    origin: int  # the last
    time: str
    rows: int
    problems: list[str] = []
    new_meaning: bool = False  # if the problems are accepted, nothing learned or forecast so far applies
    factors: ScaleFactors = {}
    notes: list[Note] = []

    def warn(self, text: str) -> None:
        self.notes.append(Note(kind="warning", text=text))


class TrialResult(Document):
    """How the challenger has done in the champion's shadow."""

    outcome: Literal["promote", "reject", "wait"] = "wait"
    reason: str = ""
