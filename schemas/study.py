"""The study file."""

import re
from datetime import date, datetime
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveInt, field_validator, model_validator

from nightcast.schemas import urls
from nightcast.schemas.base import DatesAsText, Names, OneOrMany, Settings, Spans
from nightcast.schemas.data import DataSpec
from nightcast.schemas.delivery import Destinations
from nightcast.schemas.models import ENSEMBLE, ENSEMBLE_PAST_ONLY, Effort, ModelSpec, name_models
from nightcast.schemas.nightly import NightlySpec

Metric = Literal["mase", "mae", "rmse", "smape"]
ScalerKind = Literal["minmax", "standard", "robust", "none"]
# "inputs" standardises the inputs, and leaves the targets in the data's units.
Scaling = Literal[ScalerKind, "inputs"]

# The entry of `totals` for every series, and that of `sums` for every step.
ALL, WHOLE_HORIZON = "all", "horizon"
MAX_HORIZON = 10_000
MAX_LOOKBACK = 100_000
_NAME = re.compile(r"\w[\w .+()-]{0,79}")


class Steps(Settings):
    steps: NonNegativeInt


Boundary = Annotated[int | float | str | Steps | None, DatesAsText]


class SplitSpec(Settings):
    start: Annotated[str | None, DatesAsText] = None
    end: Annotated[str | None, DatesAsText] = None
    validation: Boundary = None
    test: Boundary = None
    stride: PositiveInt | None = None

    @field_validator("validation", "test")
    @classmethod
    def _check_number(cls, value: Boundary) -> Boundary:
        if isinstance(value, int | float) and (value < 0 or (value >= 1 and isinstance(value, float))):
            raise ValueError("give a first timestamp, a whole count of steps, or a fraction below 1")
        return value


class Study(Settings):
    name: str
    task: Literal["forecast", "classify"] = "forecast"
    data: DataSpec
    split: SplitSpec = SplitSpec()
    horizon: int | str = 1
    lookback: PositiveInt | None = Field(default=None, le=MAX_LOOKBACK)
    season: PositiveInt | None = Field(default=None, le=MAX_LOOKBACK)
    holidays: str | None = None
    events: dict[str, Spans] = {}
    issue_time: str | None = Field(default=None, pattern=r"^([01]?\d|2[0-3]):[0-5]\d$")
    as_of: Annotated[str | None, DatesAsText] = None
    quantiles: Annotated[tuple[Annotated[float, Field(ge=0.001, le=0.999)], ...], OneOrMany] = ()
    totals: Annotated[tuple[Names, ...], OneOrMany] = ()
    sums: Names = ()
    refit: bool = True
    scaler: ScalerKind = "minmax"
    metric: Metric = "mase"
    effort: Effort = "medium"
    seed: int = Field(default=0, ge=0, lt=2**31)
    models: dict[str, ModelSpec] | None = None  # None: `auto`
    code_dir: str | None = None
    ensemble: bool | None = None
    nightly: NightlySpec = NightlySpec()
    dask: str | None = None
    deliver: Destinations = ()

    @field_validator("name")
    @classmethod
    def _check_name(cls, name: str) -> str:
        if not _NAME.fullmatch(name) or name.casefold() == "cache":
            raise ValueError(
                'it names a folder, so use up to 80 letters, digits, spaces and "._-", and not "cache"'
            )
        return name

    @field_validator("models", mode="before")
    @classmethod
    def _spell_out_models(cls, models: Any) -> Any:
        return name_models(models)

    @field_validator("events")
    @classmethod
    def _check_events(cls, events: dict[str, tuple[str, ...]]) -> dict[str, tuple[str, ...]]:
        for entry in (entry for entries in events.values() for entry in entries):
            try:
                days = [
                    date.fromisoformat(part) for part in entry.split("/", 1) if len(part) == len("2024-01-31")
                ]
            except ValueError:
                days = []
            if len(days) != entry.count("/") + 1 or not 0 <= (days[-1] - days[0]).days <= 366:
                raise ValueError(
                    f'"{entry}" is not a date such as 2025-11-28, '
                    "or a span of up to a year such as 2025-11-28/2025-12-01"
                )
        return events

    @field_validator("as_of")
    @classmethod
    def _check_as_of(cls, text: str | None) -> str | None:
        try:
            datetime.fromisoformat(text or "2025-03-31")
        except ValueError:
            raise ValueError(f'"{text}" is not a time such as 2025-03-31 or "2025-03-31 06:00"') from None
        return text

    @field_validator("horizon")
    @classmethod
    def _check_horizon(cls, horizon: int | str) -> int | str:
        """A duration's steps are known only with the calendar, but no calendar has a step over a year."""
        length = re.match(r"\s*-?[\d.]+", str(horizon))
        is_count = isinstance(horizon, int) or horizon.isdecimal()
        in_years = re.search(r"[\d ]y", str(horizon).lower())
        if length and (is_count or in_years) and not 0 < float(length[0]) <= MAX_HORIZON:
            raise ValueError(f"it must be from 1 to {MAX_HORIZON:,} steps, not {horizon}")
        return horizon

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if not self.data.target:
            raise ValueError("data.target is required: name the column to predict")
        if self.data.test_path and self.split.test is not None:
            raise ValueError("data.test_path and split.test both set the test period. Remove one")
        if self.task == "classify" and len(self.data.target) > 1:
            raise ValueError("classification takes one data.target")
        if self.task == "classify" and self.deliver:
            raise ValueError(
                "only a forecast is delivered. Remove deliver, and use `nightcast predict --out`"
            )
        for name in (name for entry in self.totals for name in entry if entry != (ALL,)):
            if name not in (*self.data.series, *self.data.static) and not self.data.wide:
                raise ValueError(
                    f'totals: "{name}" is not in data.series or data.static. Add it there, or write {ALL}'
                )
        for name in self.models or {}:
            if not _NAME.fullmatch(name) or name in (ENSEMBLE, ENSEMBLE_PAST_ONLY):
                raise ValueError(f'models: "{name}" is reserved or is not a plain name. Rename the model')
        return self

    @property
    def user_models(self) -> dict[str, ModelSpec]:
        """The models whose code is the user's. A stored model may import these, and no others."""
        return {name: spec for name, spec in (self.models or {}).items() if spec.is_users}

    def rooted(self, data_folder: Path, study_folder: Path) -> Self:
        """The same study with every relative path made absolute."""
        changes: dict[str, Any] = {"data": self.data.rooted(data_folder)}
        code_folder = study_folder / Path(self.code_dir or "").expanduser()
        if self.models:
            changes["models"] = {
                name: spec.rooted(study_folder, code_folder) for name, spec in self.models.items()
            }
        if self.user_models:
            changes["code_dir"] = str(code_folder)
        if self.deliver:
            changes["deliver"] = tuple(
                each.with_url(lambda url: urls.rooted(url, study_folder)) for each in self.deliver
            )
        return self.model_copy(update=changes)

    def redacted(self) -> Self:
        """The same study without the secrets that are written out in its URLs."""
        changes: dict[str, Any] = {"data": self.data.redacted()}
        if self.deliver:
            changes["deliver"] = tuple(each.with_url(urls.redacted) for each in self.deliver)
        return self.model_copy(update=changes)
