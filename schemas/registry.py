"""The registry's records. They are the user's data: add fields only with defaults, and never rename one."""

import json
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field

from nightcast.schemas.base import Document
from nightcast.schemas.errors import InputError
from nightcast.schemas.layout import Layout
from nightcast.schemas.plan import Problem, Widening
from nightcast.schemas.troubles import TroubleKind

FORMAT = 2

# full: every model is backtested and one selected. warm: the champion's models go on learning.
# cold: the champion's models start again.
RefitKind = Literal["full", "warm", "cold"]
ScaleFactors = dict[str, dict[str, float]]  # by panel column, then series


def timestamp() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


class Record(Document):
    format: int = FORMAT

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            # The format first, since a later one may have other fields.
            if (found := json.loads(path.read_bytes())["format"]) > FORMAT:
                raise InputError(f"{path} was written by a newer Nightcast (format {found}). Upgrade.")
            return super().read(path)
        except (ValueError, KeyError, TypeError, FileNotFoundError):
            raise InputError(f"{path} is missing or damaged. Restore it from a backup.") from None


class Version(Record):
    """version.json"""

    name: str
    created: str
    model: str
    training: RefitKind
    parent: str | None = None
    warm_starts: int = 0  # since its models last started from nothing
    learns: bool  # false for baselines and smoothing
    inputs: list[str]  # as ROLE:NAME
    cutoff: int  # the last step that it may have seen
    trained_to: str
    problem: Problem
    plan: dict[str, Any]  # of its last full backtest, for the report
    data: dict[str, str]  # each file's SHA-256
    libraries: dict[str, str]
    files: dict[str, str] = {}  # the SHA-256 of every other file of the version


class OpenWarning(BaseModel):
    kind: TroubleKind
    text: str
    cure: str
    series: list[str]
    is_new: bool  # tonight's event told of it


class Decision(Document):
    """decision.json"""

    champion: str
    promoted: bool = False
    reason: str
    challenger: str | None = None
    warnings: list[OpenWarning] = []
    series: dict[str, str] = {}  # the status of each; with several targets, of each SERIES/TARGET


class Event(BaseModel):
    time: str
    event: str
    version: str
    reason: str


class Signal(BaseModel):
    name: str
    value: float
    limit: float


class Drift(Document):
    detected: bool = False
    text: str = "There is too little to measure drift by yet."
    signals: list[Signal] = []


class Identity(BaseModel):
    """The settings that say what a registry forecasts."""

    target: tuple[str, ...]
    series: tuple[str, ...]
    freq: str | None
    resample: str | None
    calendar: str | None
    timezone: str | None


class Periods(BaseModel):
    """The lengths that a study's split dates gave when they were first used."""

    split: str  # a digest of those settings
    validation: int
    test: int


class Rescaling(BaseModel):
    versions: int  # the versions up to this number learned the values as they were before
    factors: ScaleFactors


class State(Record):
    """All that one night hands to the next, besides its rows and ledger. Only a `Journal` makes a new one."""

    model_config = ConfigDict(frozen=True, validate_by_name=True, serialize_by_alias=True)

    identity: Identity
    layout: Layout
    inferred: bool = True  # that night inferred the layout; later ones apply it
    receipt: str | None = None  # a digest of the study and its files; None if the night must be tried again
    unterminated: bool = False

    champion: str = ""
    challenger: str | None = None
    earlier: list[str] = []  # the champions that a rollback returns to, oldest first
    versions: int = 0
    rescalings: list[Rescaling] = []

    settings: str = ""  # a digest of the settings of the last full refit
    periods: Periods | None = None
    nights_since_full: int = 0
    rows_at_full: int = 0
    pending_retry: RefitKind | None = Field(default=None, alias="owed")  # the training that failed

    issued: int = 0  # the number of the live forecast's record
    start: int = 0  # the first observed step
    origin: int = 0  # the last
    first_lead: int = 1  # of the live forecast; later than 1 with a deadline
    revision: int = 0
    runs_out: datetime | None = None

    warned: dict[str, int] = {}  # the keys of recent troubles, with the nights since each was last seen
    accepted: list[str] = []  # those of them that the user has accepted
    misdated: list[int] = []  # the steps whose rows were left out
    widening: Widening = {}

    drift: Drift = Drift()
    drift_origins: list[int] = []  # the origin before each of the first nights of the present drift
    changed_at: int | None = None  # the step at which the last lasting drift began
    history: list[Event] = []

    def factors_for(self, version: str) -> ScaleFactors:
        """What the data has been multiplied by since a version was trained."""
        total: ScaleFactors = {}
        for rescaling in self.rescalings:
            if version_number(version) <= rescaling.versions:
                for label, factors in rescaling.factors.items():
                    by_series = total.setdefault(label, {})
                    for series, factor in factors.items():
                        by_series[series] = by_series.get(series, 1.0) * factor
        return total


def version_name(number: int) -> str:
    return f"v{number:04d}"


def version_number(name: str) -> int:
    return int(name.removeprefix("v"))
