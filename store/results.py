"""A published run, as Python callers get it."""

import tempfile
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nightcast.store.snapshot import Snapshot

if TYPE_CHECKING:
    import pandas as pd

FORECAST_MEASURES = ("mase", "rmse", "mae", "smape", "skill", "coverage_80")
CLASSIFICATION_MEASURES = ("accuracy", "f1", "log_loss")


@dataclass(frozen=True)
class RunResult:
    """It keeps working after later runs have taken the place of its folder."""

    folder: Path  # the run's own, which is kept until several later runs have been published
    _files: Snapshot = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        patterns = ["*.json", "*.parquet", "details/*.parquet", "report.html"]
        object.__setattr__(self, "_files", Snapshot(self.folder, patterns))

    @cached_property
    def metrics(self) -> dict[str, Any]:
        return self._files.read_json("metrics.json")

    @cached_property
    def record(self) -> dict[str, Any]:
        """run.json"""
        return self._files.read_json("run.json")

    @property
    def selected(self) -> str:
        return self.metrics["selected"]

    @property
    def verdict(self) -> str:
        return self.metrics["verdict"]

    @property
    def latest(self) -> Path:
        return self.folder.parents[1] / "latest"

    @property
    def report(self) -> Path:
        """The published report or, once that is gone, a temporary copy."""
        published = self.folder / "report.html"
        return published if published.exists() else self._report_copy

    @cached_property
    def _report_copy(self) -> Path:
        copy = Path(tempfile.mkdtemp(prefix="nightcast-")) / "report.html"
        copy.write_bytes(self._files.read_bytes("report.html"))
        return copy

    @cached_property
    def forecast(self) -> "pd.DataFrame":
        return self._files.read_parquet("details/forecast.parquet")

    @cached_property
    def backtest(self) -> "pd.DataFrame":
        return self._files.read_parquet("backtest.parquet")


def leaderboard(metrics: dict[str, Any]) -> list[dict[str, Any]]:
    """A row for each model, best on the test period first."""
    shown = CLASSIFICATION_MEASURES if metrics["metric"] == "log_loss" else FORECAST_MEASURES
    ranked = sorted(metrics["models"].items(), key=lambda item: item[1]["test"].get("score", float("inf")))
    return [
        {
            "model": name,
            "selected": name == metrics["selected"],
            "validation": model["validation"].get("score"),
            **{key: model["test"].get(key) for key in shown},
            "params": model["params"],
            "fit_seconds": model["fit_seconds"],
        }
        for name, model in ranked
    ]
