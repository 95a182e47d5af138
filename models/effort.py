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
    calendar_steps: int  # that the calendar model reads for one period of a backtest
    patches: int  # that the pretrained model reads for one period of a backtest


BUDGETS: dict[Effort, Budget] = {
    "low": Budget(12_000, 60_000, 100, 400, 60_000, 300_000, 3_000),
    "medium": Budget(24_000, 150_000, 200, 1500, 120_000, 1_000_000, 7_000),
    "high": Budget(150_000, 1_000_000, 1000, 6000, 1_000_000, 10_000_000, 100_000),
}

# The most numbers that the inputs of one fit may hold, whatever the horizon and the count of columns.
MOST_CELLS = 80_000_000
