"""A published folder, read no further than the page needs."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import pandas as pd

from nightcast.schemas.registry import Decision
from nightcast.store.results import RunResult

SUBJECT = ["level", "series", "target"]
SERIES, GRAND_TOTAL = "series", "all"  # levels
LABELS = [*SUBJECT, "origin", "lead", "time", "model"]  # the columns of a forecast that are not its numbers
Condition = tuple[str, str, Any]


class Subject(NamedTuple):
    """One target of one series or total."""

    series: str
    target: str
    level: str = SERIES

    def __str__(self) -> str:
        if self.level == GRAND_TOTAL:
            return f"Total {self.target}"
        name = f"{self.target} for {self.series}" if self.series else self.target
        return name if self.level == SERIES else f"Total {name} (by {self.level})"

    @property
    def conditions(self) -> list[Condition]:
        return [("series", "==", self.series), ("target", "==", self.target)]

    def within(self, rows: pd.DataFrame) -> pd.DataFrame:
        is_own = (rows["series"] == self.series) & (rows["target"] == self.target)
        return rows[is_own & (rows["level"] == self.level)]


@dataclass(frozen=True)
class Published(RunResult):
    def read(self, name: str, *conditions: Condition, columns: list[str] | None = None) -> pd.DataFrame:
        """The rows that meet the conditions; none where the folder has no such table."""
        if not (self.folder / name).exists():
            return pd.DataFrame(columns=columns)
        return pd.read_parquet(self.folder / name, columns=columns, filters=list(conditions) or None)

    def read_levels(self, name: str, *conditions: Condition) -> pd.DataFrame:
        """With a `level`, which a table of plain series may lack."""
        if not (self.folder / name).exists():
            return pd.DataFrame(columns=SUBJECT)
        # Names repeat in every row, and as categories they are read and matched several times as fast.
        rows = pd.read_parquet(self.folder / name, filters=list(conditions) or None, read_dictionary=SUBJECT)
        return rows if "level" in rows else rows.assign(level=pd.Series(SERIES, rows.index, "category"))

    @cached_property
    def ahead(self) -> pd.DataFrame:
        """The forecasts of series and of totals."""
        series, totals = self.forecast.assign(level=SERIES), self.read_levels("details/totals.parquet")
        return pd.concat([series, totals], ignore_index=True) if len(totals) else series

    @cached_property
    def number_columns(self) -> list[str]:
        names = [name for name in self.forecast if name not in LABELS]
        return sorted(names, key=lambda name: name not in ("forecast", "mean"))

    @cached_property
    def tested(self) -> pd.DataFrame:
        return self.read_levels("backtest.parquet", ("model", "==", self.selected))

    @cached_property
    def totals_tested(self) -> pd.DataFrame:
        return self.read_levels("details/totals_backtest.parquet")

    @cached_property
    def total_scores(self) -> pd.DataFrame:
        """A row for each total, as details/by_series.parquet has for each series."""
        if self.totals_tested.empty:
            return pd.DataFrame(columns=SUBJECT)
        rows = self.totals_tested.dropna(subset=["actual", "forecast"])
        terms = pd.concat([rows[SUBJECT], error_terms(rows)], axis=1).assign(size=rows["actual"].abs())
        means = terms.groupby(SUBJECT, observed=True).mean()
        return means.assign(wape=100 * means["mae"] / means["size"]).reset_index()

    @cached_property
    def track(self) -> pd.DataFrame:
        """The issued forecasts that have met their actual values."""
        rows = self.read_levels("details/track.parquet")
        return rows.dropna(subset=["actual", "forecast"]) if len(rows) else rows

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


def error_terms(rows: pd.DataFrame) -> pd.DataFrame:
    """For each forecast, what averages to `mae`, `bias`, `coverage_80` and `coverage_95`."""
    error = rows["forecast"] - rows["actual"]
    terms = pd.DataFrame({"mae": error.abs(), "bias": error})
    for level in (80, 95):
        low, high = rows[f"lo_{level}"].astype(float), rows[f"hi_{level}"].astype(float)
        terms[f"coverage_{level}"] = rows["actual"].between(low, high).astype(float).where(low.notna())
    return terms
