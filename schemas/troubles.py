"""What can be wrong with part of a night's data, while the rest goes on."""

from typing import Literal

from pydantic import BaseModel

# Each is also a status of the series that it concerns. A series with several has the first.
TroubleKind = Literal[
    "bad rows",
    "changed unit",
    "suspect",
    "late",
    "late feed",
    "baseline",
    "missing input",
    "no future inputs",
]
ROW_KEY = "row"


class Trouble(BaseModel):
    kind: TroubleKind
    text: str
    cure: str
    keys: list[str]  # they stay the same for as long as it lasts, so that it is raised once
    series: list[str] = []
    target: str | None = None  # None: all of them

    def __str__(self) -> str:
        return f"{self.text} {self.cure}"


class LastNight(BaseModel):
    """Given this, the reader sets a few bad rows or files aside, where it would otherwise refuse them."""

    origin: int
    misdated: list[int] = []  # the steps whose rows it left out
    series: list[str] = []  # where no row means zero, those that go on even if the export lacks them


def value_key(column: str, series: str) -> str:
    """A spike that goes on is later seen as a jump, and is still the same trouble."""
    return f"value {column} {series}"
