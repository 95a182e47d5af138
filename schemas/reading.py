"""What the user is told about their file."""

from typing import Literal

from pydantic import BaseModel

from nightcast.schemas.base import Document
from nightcast.schemas.troubles import Trouble


class Note(BaseModel):
    """One plain sentence for the terminal and the report."""

    kind: Literal["inferred", "repair", "warning"]
    text: str


class ColumnSummary(BaseModel):
    name: str
    type: str
    missing: int
    mean: float | None = None
    std: float | None = None
    min: float | None = None
    median: float | None = None
    max: float | None = None


class DataProfile(Document):
    rows: int
    head: list[list[str]]  # the first rows, a cell for each of `columns`
    columns: list[ColumnSummary]
    notes: list[Note]
    test_start: int | None = None  # the first step that came from `data.test_path`
    cut_short: bool = False  # a data file's last line has too few fields or an unclosed quote
    unterminated: bool = False  # a data file has no final line end
    troubles: list[Trouble] = []  # what a night set aside
    misdated: list[int] = []  # steps
