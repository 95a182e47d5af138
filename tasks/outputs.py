"""What the steps write: a type for each kind of folder, with the names of its files."""

from pathlib import Path
from typing import Any, ClassVar

import pandas as pd
import pyarrow.parquet as pq

from nightcast.models.suspects import Suspects
from nightcast.schemas.issued import IssueSummary
from nightcast.schemas.layout import Layout
from nightcast.schemas.manifest import Manifest
from nightcast.schemas.plan import Plan, Widening
from nightcast.schemas.reading import DataProfile, Note
from nightcast.schemas.registry import Drift, Version
from nightcast.schemas.review import Review, TrialResult
from nightcast.schemas.selection import Selection, TotalsFit
from nightcast.store.files import read_json
from nightcast.store.refs import Ref
from nightcast.store.tables import read_steps


class Tables(Ref):
    """The files' typed rows, a table for the data and for each other file."""


class IndexedTables(Ref):
    """The same tables, with each row placed on the calendar."""


class _Steps(Ref):
    """One table in the form of `schemas.panel`."""

    FILE: ClassVar[str]

    @property
    def path(self) -> Path:
        return self / self.FILE

    @property
    def labels(self) -> list[str]:
        return pq.read_schema(self.path).names

    def count_rows(self) -> int:
        return pq.read_metadata(self.path).num_rows

    def read(
        self, first: int | None = None, last: int | None = None, columns: list[str] | None = None
    ) -> pd.DataFrame:
        return read_steps(self.path, first, last, columns)


class Rows(_Steps):
    """Rows to forecast from, with the inputs that are known ahead."""

    FILE = "panel.parquet"


class Panel(Rows):
    LAYOUT, PROFILE = "layout.json", "reading.json"

    @property
    def layout(self) -> Layout:
        return Layout.read(self / self.LAYOUT)

    @property
    def profile(self) -> DataProfile:
        return DataProfile.read(self / self.PROFILE)


class Screened(Ref):
    SUSPECTS = "suspects.parquet"

    @property
    def suspects(self) -> Suspects | None:
        return Suspects.load(self / self.SUSPECTS) if (self / self.SUSPECTS).exists() else None


class History(_Steps, Screened):
    """The panel, cut off at one moment, with the values that were suspect up to then."""

    FILE = "history.parquet"

    def read_screened(self) -> pd.DataFrame:
        frame, suspects = self.read(), self.suspects
        return suspects.hidden_at(frame["step"].max()).hide(frame) if suspects else frame


class LearnedDays(Ref):
    """`SpecialDays`, or nothing where no day stands out."""


class ScaledHistory(_Steps):
    """A history in scaled units, beside its `Scaler`."""

    FILE = "scaled.parquet"


class Split(Ref):
    FILE = "plan.json"

    @property
    def plan(self) -> Plan:
        return Plan.read(self / self.FILE)


class WindowList(Ref):
    FILE = "windows.parquet"


class FittedModel(Ref):
    """A `Predictor`, or a classifier with its scaler."""


class OriginSet(Ref):
    """`Origins`, or nothing where the training period has none."""

    @property
    def is_empty(self) -> bool:
        return not any(self.folder.iterdir())


class Forecasts(Ref):
    """One model's `MemberForecast` for each period."""

    def path(self, period: str) -> Path:
        return self / f"{period}.npz"


class Selected(Ref):
    FILE = "selection.json"

    @property
    def selection(self) -> Selection:
        return Selection.read(self / self.FILE)


class Evaluation(Ref):
    """metrics.json, backtest.parquet and details/, as they are published."""

    METRICS = "metrics.json"

    @property
    def metrics(self) -> dict[str, Any]:
        return read_json(self / self.METRICS)


class Findings(Ref):
    """Further files for an `Evaluation`, as they are published."""

    LEVELS, FIT = "levels.json", "totals.json"

    @property
    def totals_fit(self) -> TotalsFit:
        return TotalsFit.read(self / self.FIT)


class PackagedModel(Ref):
    """A `Bundle`."""

    @property
    def manifest(self) -> Manifest:
        return Manifest.read(self / "model.json")


class IssuedForecast(Ref):
    """The published tables, as they lie in a run's folder, and a summary."""

    CSV, TABLE, SUMMARY = "forecast.csv", "details/forecast.parquet", "issued.json"

    def details(self, name: str) -> pd.DataFrame:
        """Empty where the study does not ask for that table."""
        path = self / f"details/{name}.parquet"
        return pd.read_parquet(path) if path.exists() else pd.DataFrame()

    @property
    def table(self) -> pd.DataFrame:
        return pd.read_parquet(self / self.TABLE)

    @property
    def summary(self) -> IssueSummary:
        return IssueSummary.read(self / self.SUMMARY)

    @property
    def suspects(self) -> pd.DataFrame:
        return self.details("suspects")


class CompletedRows(Rows):
    """Recent rows, after the stored history that they continue."""

    NOTES = "notes.json"

    @property
    def notes(self) -> list[Note]:
        return [Note(**note) for note in read_json(self / self.NOTES)]


class CheckedRows(Panel):
    """The accepted history with tonight's rows merged in."""

    REVIEW = "review.json"

    @property
    def review(self) -> Review:
        return Review.read(self / self.REVIEW)


class Ledger(Ref):
    """Recent forecasts, live and shadow."""

    LEDGER = "ledger.parquet"

    @property
    def ledger(self) -> pd.DataFrame:
        return pd.read_parquet(self / self.LEDGER)


class NightState(Rows, Ledger):
    """The state/ folder of an earlier night: the rows that it accepted, and its ledger."""


class ScoredLedger(Ledger):
    DRIFT, TRIAL, WIDENING = "drift.json", "trial.json", "widening.json"

    @property
    def widening(self) -> Widening:
        return read_json(self / self.WIDENING)

    @property
    def drift(self) -> Drift:
        return Drift.read(self / self.DRIFT)

    @property
    def trial(self) -> TrialResult:
        return TrialResult.read(self / self.TRIAL)


class Sample(Rows):
    """A few series' last rows, and a model's forecast from them."""

    FORECAST = "forecast.parquet"


class StoredVersion(Ref):
    """A version in the registry."""

    @property
    def record(self) -> Version:
        return Version.read(self / "version.json")
