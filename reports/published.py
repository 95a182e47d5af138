"""A published folder, read no further than the page needs."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import pandas as pd

from nightcast.schemas.registry import Decision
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
    def decision(self) -> Decision | None:
        """Only a night has one."""
        path = self.folder / "decision.json"
        return Decision.read(path) if path.exists() else None

    @cached_property
    def statuses(self) -> pd.DataFrame:
        """`series`, `target` and `status`, as the night's decision gives them."""
        rows, longest_first = [], sorted(self.targets, key=len, reverse=True)
        for key, status in (self.decision.series if self.decision else {}).items():
            if not self.record["study"]["data"]["series"]:
                rows.append(("", key, status))
            elif len(self.targets) == 1:
                rows.append((key, self.targets[0], status))
            else:
                target = next(each for each in longest_first if key.endswith(f"/{each}"))
                rows.append((key.removesuffix(f"/{target}"), target, status))
        return pd.DataFrame(rows, columns=["series", "target", "status"], dtype=str)

    @cached_property
    def targets(self) -> list[str]:
        return self.record["study"]["data"]["target"]

    @cached_property
    def series_count(self) -> int:
        return self.forecast["series"].nunique()

    @cached_property
    def horizon(self) -> int:
        return int(self.forecast["lead"].max())
