"""Replay nights in one process, with no Prefect server and no report, and the real feeds to replay."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

import nightcast
from nightcast.flows import run
from nightcast.store.sources import gather_sources


class Unattended(nightcast.InlineRunner):
    def call_in_worker(self, *_: Any) -> None:
        """Nobody reads these reports."""


def night(study: Any, artifacts: Path, accept: bool = False) -> tuple[Any, list[Any]]:
    """The night's result, and its events."""
    from nightcast.flows.retrain import NightOptions, retrain
    from nightcast.nightly.continuity import check_identity
    from nightcast.store.registry import Registry

    registry = Registry(artifacts / study.name)
    check_identity(study, state := registry.state())
    with Unattended.temporary() as steps:
        sources = gather_sources(study.data, steps.folder, may_lack_inputs=state is not None)
        return retrain(steps, study, sources, registry, NightOptions(sources.digest, accept, False))


def full_run(study: Any) -> pd.DataFrame:
    with Unattended.temporary() as steps:
        return run.run(steps, study, gather_sources(study.data, steps.folder)).forecast.table


@dataclass(frozen=True)
class RealFeed:
    """`rows` has id, time, y and the known inputs."""

    rows: pd.DataFrame
    steps_a_night: int
    horizon: int

    @classmethod
    def named(cls, name: str, league: Path) -> "RealFeed":
        listed = pd.read_csv(league / "cases.csv", index_col="case").loc[name]
        steps_a_night = {"30min": 48, "h": 24}.get(listed["freq"], 1)
        return cls(pd.read_parquet(league / f"{name}.parquet"), steps_a_night, int(listed["horizon"]))

    def cutoff(self, nights_left: int) -> pd.Timestamp:
        """The last time that is known, with so many nights and a horizon still to come."""
        return (
            self.rows["time"]
            .drop_duplicates()
            .nlargest(1 + self.horizon + nights_left * self.steps_a_night)
            .min()
        )

    def study(self, folder: Path, nights_left: int, overrides: list[str]) -> Any:
        """Write that night's export."""
        folder.mkdir(parents=True, exist_ok=True)
        rows, cutoff = self.rows, self.cutoff(nights_left)
        ahead = rows["time"][rows["time"] > cutoff].drop_duplicates().nsmallest(self.horizon)
        rows = rows.assign(y=rows["y"].where(rows["time"] <= cutoff))[rows["time"] <= ahead.max()]
        rows.to_parquet(folder / "rows.parquet")
        known = [name for name in rows if name not in ("id", "time", "y")]
        data = {"path": "rows.parquet", "time": "time", "target": "y", "series": "id", "known": known}
        settings = {"name": "feed", "data": data | {"missing_values": []}, "horizon": self.horizon}
        return nightcast.load_study(settings, overrides, folder)

    def score(self, forecast: pd.DataFrame) -> dict[str, float]:
        rows = forecast.merge(
            self.rows.astype({"id": str}), left_on=["series", "time"], right_on=["id", "time"]
        )
        return {
            "mae": float((rows["forecast"] - rows["y"]).abs().mean()),
            "cover_80": float(rows["y"].between(rows["lo_80"], rows["hi_80"]).mean()),
        }
