"""What each `effort` may spend. The caps keep time and memory level however long the history is."""

from dataclasses import dataclass

from nightcast.schemas.models import Effort


@dataclass(frozen=True)
class Budget:
    windows: int  # windows that a fit samples
    tree_rows: int  # (window, lead) pairs that trees learn from
    tree_rounds: int
    network_batches: int
    validation_values: int  # forecasts made to compare models


BUDGETS: dict[Effort, Budget] = {
    "low": Budget(12_000, 60_000, 100, 400, 60_000),
    "medium": Budget(24_000, 150_000, 200, 1500, 120_000),
    "high": Budget(150_000, 1_000_000, 1000, 6000, 1_000_000),
}

# The most numbers that the inputs of one fit may hold, whatever the horizon and the count of columns.
MOST_CELLS = 80_000_000
