"""A published folder, read no further than the page needs."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import pandas as pd

from nightcast.store.results import RunResult


class Subject(NamedTuple):
    """What one plot is about."""

    series: str
    target: str

    def __str__(self) -> str:
        return f"{self.target} for {self.series}" if self.series else self.target

    @property
    def conditions(self) -> list[tuple[str, str, Any]]:
        return [("series", "==", self.series), ("target", "==", self.target)]

    def within(self, rows: pd.DataFrame) -> pd.DataFrame:
        return rows[(rows["series"] == self.series) & (rows["target"] == self.target)]


@dataclass(frozen=True)
class Published(RunResult):
    def read(
        self, name: str, *conditions: tuple[str, str, Any], columns: list[str] | None = None
    ) -> pd.DataFrame:
        """The rows that meet the conditions; none where the folder has no such table."""
        if not (self.folder / name).exists():
            return pd.DataFrame(columns=columns)
        return pd.read_parquet(self.folder / name, columns=columns, filters=list(conditions) or None)

    @cached_property
    def targets(self) -> list[str]:
        return self.record["study"]["data"]["target"]

    @cached_property
    def series_count(self) -> int:
        return self.forecast["series"].nunique()

    @cached_property
    def horizon(self) -> int:
        return int(self.forecast["lead"].max())
