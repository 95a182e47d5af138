"""model.json: what a published model consists of."""

from nightcast.schemas.layout import Layout
from nightcast.schemas.plan import Problem
from nightcast.schemas.registry import Record
from nightcast.schemas.selection import TotalsFit, WeightedModel


class Manifest(Record):
    layout: Layout
    columns: list[str]  # the panel's, as ROLE:NAME
    problem: Problem
    lookback: int
    choice: WeightedModel
    without_known: WeightedModel
    with_known: WeightedModel | None = None
    totals: TotalsFit = TotalsFit()
    negative: list[tuple[str, str]]  # the series and targets that have been below zero
    cutoff: int  # the last step of the data at the time
