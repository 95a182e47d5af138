"""Where each series' observed rows end, and the step that it is forecast from."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from nightcast.models.grid import observed_ends
from nightcast.schemas.errors import InputError
from nightcast.schemas.panel import columns, list_series

# So few series, among at least so many, may run ahead without making the others late.
EARLY_SHARE, FEWEST_SERIES = 0.05, 4


@dataclass(frozen=True)
class SeriesEnds:
    names: np.ndarray
    firsts: np.ndarray  # rows
    lasts: np.ndarray
    origin: int  # the present step. A series that is ahead of it is forecast from its own last.
    steps_late: np.ndarray
    has_stopped: np.ndarray

    @classmethod
    def of(cls, frame: pd.DataFrame, step_days: float | None, horizon: int) -> Self:
        firsts, lasts = observed_ends(frame)
        if not len(lasts):
            raise InputError("No row has a value of the target, so there is nothing to forecast from.")
        patience, steps = cls.patience(step_days, horizon), frame["step"].to_numpy()[lasts]
        # One series' lone row, long after its others, is more likely misdated than the present.
        observed = np.flatnonzero(frame[columns(frame.columns, "target")].notna().any(axis=1))
        is_lone = lasts - observed[np.maximum(np.searchsorted(observed, lasts) - 1, 0)] > patience
        is_lone &= (steps[:, None] == steps[is_lone]).sum(axis=0).max(initial=0) < 2
        origin = int(steps[~is_lone].max(initial=steps.min()))
        active = np.sort(steps[~is_lone & (steps >= origin - patience)])
        if len(active) >= FEWEST_SERIES:
            origin = int(active[-1 - max(int(EARLY_SHARE * len(active)), 1)])
        steps_late = np.maximum(origin - steps, 0)
        names = frame["series"].iloc[lasts].astype(str).to_numpy()
        return cls(names, firsts, lasts, origin, steps_late, steps_late > patience)

    @staticmethod
    def patience(step_days: float | None, horizon: int) -> int:
        """How many steps a series may be late before it counts as stopped."""
        return horizon if step_days is None else max(round((7 if step_days < 1 else 14) / step_days), 3)

    @property
    def is_late(self) -> np.ndarray:
        return (self.steps_late > 0) & ~self.has_stopped

    def warnings(self) -> list[str]:
        found = []
        if self.is_late.any():
            which = list_series(list(self.names[self.is_late]))
            found.append(f"The newest rows are missing for {which}. Each is forecast across that gap.")
        if self.has_stopped.any():
            found.append(
                f"The data stopped long ago for {list_series(list(self.names[self.has_stopped]))}: no forecast is made."
            )
        return found
