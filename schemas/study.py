"""The study file."""

import re
from datetime import date
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, NonNegativeInt, PositiveInt, field_validator, model_validator

from nightcast.schemas.base import Settings
from nightcast.schemas.data import DataSpec
from nightcast.schemas.models import BASELINES, ENSEMBLE, LOCAL, Effort, ModelSpec
from nightcast.schemas.nightly import NightlySpec

Metric = Literal["mase", "mae", "rmse", "smape"]
ScalerKind = Literal["minmax", "standard", "robust", "none"]

MAX_HORIZON = 10_000
_NAME = re.compile(r"\w[\w .+()-]{0,79}")
_DatesAsText = BeforeValidator(lambda value: value.isoformat() if isinstance(value, date) else value)


class Steps(Settings):
    steps: NonNegativeInt


Boundary = Annotated[int | float | str | Steps | None, _DatesAsText]


class SplitSpec(Settings):
    start: Annotated[str | None, _DatesAsText] = None
    end: Annotated[str | None, _DatesAsText] = None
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
    lookback: PositiveInt | None = None
    season: PositiveInt | None = None
    holidays: str | None = None
    refit: bool = True
    scaler: ScalerKind = "minmax"
    metric: Metric = "mase"
    effort: Effort = "medium"
    seed: int = Field(default=0, ge=0, lt=2**31)
    models: dict[str, ModelSpec] | None = None  # None: `auto`
    ensemble: bool | None = None
    nightly: NightlySpec = NightlySpec()
    dask: str | None = None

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
        named = name_models(models)
        if not isinstance(named, dict):
            return named
        return {
            name: {"kind": name} | (spec or {}) if isinstance(spec, dict | None) else spec
            for name, spec in named.items()
        }

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if not self.data.target:
            raise ValueError("data.target is required: name the column to predict")
        if self.data.test_path and self.split.test is not None:
            raise ValueError("data.test_path and split.test both set the test period. Remove one")
        if self.task == "classify" and len(self.data.target) > 1:
            raise ValueError("classification takes one data.target")
        foreign = (*LOCAL, "ridge", "rnn", "lstm", "gru", "cnn", "cnn_rnn")
        for name, spec in (self.models or {}).items():
            if not _NAME.fullmatch(name) or name == ENSEMBLE or (name in BASELINES and name != spec.kind):
                raise ValueError(f'models: "{name}" is reserved or is not a plain name. Rename the model')
            if spec.kind in (foreign if self.task == "classify" else ("majority", "logistic")):
                raise ValueError(
                    f'models.{name}: a {spec.kind} model cannot be used with "task: {self.task}"'
                )
        return self


def name_models(models: Any) -> Any:
    """Turn the short forms of `models` (`auto`, a name, a list) into None or a mapping by name."""
    if models == "auto":
        return None
    if isinstance(models, str):
        models = [models]
    if isinstance(models, list | tuple):
        named: dict[str, Any] = {}
        for entry in models:
            named |= entry if isinstance(entry, dict) else {str(entry): {}}
        return named
    return models
