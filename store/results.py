"""A published run, as Python callers get it."""

import tempfile
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from nightcast.store.snapshot import Snapshot

if TYPE_CHECKING:
    import pandas as pd

FORECAST_MEASURES = ("mase", "rmse", "mae", "smape", "skill", "coverage_80")
CLASSIFICATION_MEASURES = ("accuracy", "f1", "log_loss")
NUMBERS = ("forecast", "lo_80", "hi_80", "lo_95", "hi_95", "mean")


@dataclass(frozen=True)
class Result:
    """What a run and a night both publish. It keeps working after later ones have taken its folder's place."""

    FILES: ClassVar[tuple[str, ...]] = ("*.json", "*.parquet", "details/*.parquet", "report.html")

    folder: Path  # its own, which is kept until several later ones have been published
    _files: Snapshot = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "_files", Snapshot(self.folder, self.FILES))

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

    @cached_property
    def leaderboard(self) -> "pd.DataFrame":
        """A row for each model, best on the test period first."""
        import pandas as pd

        return pd.DataFrame(leaderboard(self.metrics))

    @cached_property
    def totals(self) -> "pd.DataFrame":
        return self._details("totals", "level", "series", "target", "time", *NUMBERS)

    @cached_property
    def sums(self) -> "pd.DataFrame":
        return self._details("sums", "level", "series", "target", "start", "end", *NUMBERS)

    @cached_property
    def parts(self) -> "pd.DataFrame":
        return self._details("parts", "level", "series", "target", "time")

    @cached_property
    def suspects(self) -> "pd.DataFrame":
        columns = ["series", "target", "time", "value", "expected", "reason"]
        return self._details("suspects", *columns)[columns]

    @cached_property
    def drivers(self) -> "pd.DataFrame":
        return self._details("drivers_overall", "input", "importance")

    def _details(self, name: str, *columns: str) -> "pd.DataFrame":
        """A table in details/; where there is none, these columns with no rows."""
        import pandas as pd

        file = f"details/{name}.parquet"
        return self._files.read_parquet(file) if self._files.has(file) else pd.DataFrame(columns=columns)


@dataclass(frozen=True)
class RunResult(Result):
    @property
    def latest(self) -> Path:
        return self.folder.parents[1] / "latest"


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
