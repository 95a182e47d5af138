"""A published run, as Python callers get it."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nightcast.store.files import read_json

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class RunResult:
    folder: Path  # the run's own, which stays as it is until several later runs have been published
    metrics: dict[str, Any] = field(init=False, repr=False)
    record: dict[str, Any] = field(init=False, repr=False)  # run.json

    def __post_init__(self) -> None:
        object.__setattr__(self, "metrics", read_json(self.folder / "metrics.json"))
        object.__setattr__(self, "record", read_json(self.folder / "run.json"))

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
        return self.folder / "report.html"

    @cached_property
    def forecast(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.read_parquet(self.folder / "details" / "forecast.parquet")

    @cached_property
    def backtest(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.read_parquet(self.folder / "backtest.parquet")


def leaderboard(metrics: dict[str, Any]) -> list[dict[str, Any]]:
    """A row for each model, best on the test period first."""
    classifies = metrics["metric"] == "log_loss"
    shown = (
        ("accuracy", "f1", "log_loss")
        if classifies
        else ("mase", "rmse", "mae", "smape", "skill", "coverage_80")
    )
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
