"""The `nightly` section of a study file."""

from pydantic import Field, PositiveInt

from nightcast.schemas.base import Settings


class NightlySpec(Settings):
    min_origins: PositiveInt | None = None  # of a challenger's trial; by default, enough for a fair one
    full_every: PositiveInt = 28  # nights with new rows between two full refits
    hold: bool = False  # keep the champion, and train no challenger
    drift_limit: float = Field(default=2.0, gt=1)  # recent error, as a multiple of the backtest's
    keep: PositiveInt = 3  # earlier champions that `prune` leaves
