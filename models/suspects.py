"""The values that are set aside, and for which origins: later rows can confirm a value, or clear it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from nightcast.models.grid import rows_of
from nightcast.schemas.panel import column

IGNORED = "listed in data.ignore"
PUBLISHED_COLUMNS = ["series", "target", "time", "value", "expected", "reason"]
NEVER = 2**62


@dataclass(frozen=True)
class Suspects:
    """A row has the published columns and `step`. It is hidden from origin `hidden_from` up to `kept_from`."""

    table: pd.DataFrame

    @classmethod
    def load(cls, path: Path) -> Self:
        return cls(pd.read_parquet(path))

    def save(self, path: Path) -> None:
        self.table.reset_index(drop=True).astype(
            {"series": "str", "target": "str", "reason": "str"}
        ).to_parquet(path)

    @property
    def ignored(self) -> "Suspects":
        return Suspects(self.table[self.table["reason"] == IGNORED])

    @property
    def screened(self) -> "Suspects":
        return Suspects(self.table[self.table["reason"] != IGNORED])

    def known_at(self, cutoff: int) -> "Suspects":
        """With no trace of what later rows showed."""
        table = self.table[self.table["hidden_from"] <= cutoff]
        return Suspects(table.assign(kept_from=table["kept_from"].where(table["kept_from"] <= cutoff, NEVER)))

    def hidden_at(self, origin: int) -> "Suspects":
        return Suspects(
            self.table[(self.table["hidden_from"] <= origin) & (origin < self.table["kept_from"])]
        )

    def hide(self, frame: pd.DataFrame) -> pd.DataFrame:
        """The panel with all these values missing."""
        hidden = {}
        for target, own in self.table.groupby("target"):
            if (label := column("target", str(target))) in frame:
                rows = rows_of(frame, own["series"], own["step"].to_numpy())
                hidden[label] = frame[label].to_numpy().copy()
                hidden[label][rows[rows >= 0]] = np.nan
        return frame.assign(**hidden) if hidden else frame

    def eras(self, origins: np.ndarray) -> np.ndarray:
        """A number for each origin. Those with the same number agree on every value that both can see."""
        changes_later = self.table["hidden_from"] > self.table["step"]
        changes = np.unique(
            np.concatenate([self.table["hidden_from"][changes_later], self.table["kept_from"]])
        )
        return np.searchsorted(changes, origins, side="right")
