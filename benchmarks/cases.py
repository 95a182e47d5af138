"""The accuracy cases: which file, which columns, and how many horizons at its end are the test."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

BEIJING = "studies/PRSA_data_2010.1.1-2014.12.31.csv"


@dataclass(frozen=True)
class Case:
    file: str
    target: str
    horizon: int
    origins: int
    season: int
    series: list[str] = field(default_factory=list)
    known: list[str] = field(default_factory=list)

    def path(self, data: Path, scratch: Path) -> Path:
        return m4_as_rows(data, scratch) if self.file == "M4" else data / self.file

    def study(self, data: Path, scratch: Path) -> dict:
        """Nothing but the columns, the horizon and the test period."""
        columns = {"target": self.target, "series": self.series, "known": self.known}
        return {
            "data": {"path": str(self.path(data, scratch).absolute()), **columns},
            "split": {"test": {"steps": self.horizon * self.origins}},
            "horizon": self.horizon,
        }

    def tidy(self, data: Path, scratch: Path) -> pd.DataFrame:
        """series, time, value and the known columns, read without Nightcast."""
        frame = pd.read_csv(self.path(data, scratch))
        stamps = frame[["year", "month", "day", "hour"]] if self.file == BEIJING else frame.iloc[:, 0]
        frame["time"] = pd.to_datetime(stamps, utc=True).dt.tz_localize(None)
        frame["series"] = frame[self.series].astype(str).agg("/".join, axis=1) if self.series else "all"
        frame = frame.rename(columns={self.target: "value"}).astype(dict.fromkeys(self.known, float))
        return frame[["series", "time", "value", *self.known]].sort_values(
            ["series", "time"], ignore_index=True
        )

    def mase(self, tidy: pd.DataFrame, forecasts: pd.DataFrame) -> float:
        """Each error over its series' mean absolute seasonal change up to the origin."""
        by_series = tidy.groupby("series")["value"]
        changes = by_series.diff(self.season).abs()
        units = changes.groupby(tidy["series"]).expanding().mean().droplevel(0)
        left = by_series.cumcount(ascending=False)
        test = tidy[left < self.horizon * self.origins]
        origin_rows = test.index - (self.horizon - left[test.index] % self.horizon)
        test = test.assign(unit=units.loc[origin_rows].to_numpy()).merge(
            forecasts, "left", on=["series", "time"]
        )
        assert len(test) == len(origin_rows) and test["forecast"].notna().all()
        return float(np.nanmean((test["forecast"] - test["value"]).abs() / test["unit"]))


CASES = {
    "pressure": Case(BEIJING, "PRES", 24, 60, 24),
    "pm25": Case(BEIJING, "pm2.5", 24, 60, 24),
    "victoria": Case("bench/vic_electricity.csv", "Demand", 48, 60, 48, known=["Temperature", "Holiday"]),
    "tourism": Case("bench/australia_tourism.csv", "Trips", 8, 1, 4, series=["Region", "Purpose"]),
    "m4": Case("M4", "value", 48, 1, 24, series=["id"]),
}


def m4_as_rows(data: Path, scratch: Path) -> Path:
    """M4 has a row for each series and no dates. All are made to end at the same, arbitrary, hour."""
    path = scratch / "m4-hourly.csv"
    if not path.exists():
        train, test = (
            pd.read_csv(data / f"bench/M4-Hourly-{part}.csv", index_col=0) for part in ("train", "test")
        )
        parts = []
        for name, row in train.iterrows():
            values = np.concatenate([row.dropna(), test.loc[name].dropna()])
            time = pd.date_range(end="2020-02-29 23:00", periods=len(values), freq="h")
            parts.append(pd.DataFrame({"time": time, "id": name, "value": values}))
        pd.concat(parts).to_csv(path, index=False)
    return path
