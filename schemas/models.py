"""The `models` section of a study file. What a kind's settings mean is for `nightcast.models` to say."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, ModelWrapValidatorHandler, PrivateAttr, model_validator
from pydantic_core import PydanticSerializationError, to_jsonable_python

Effort = Literal["low", "medium", "high"]

# Reserved names on a leaderboard.
BASELINES = ("naive", "seasonal_naive")
MAJORITY = "majority"
ENSEMBLE, ENSEMBLE_PAST_ONLY = "ensemble", "ensemble_past_only"
# The models, and their kinds, that `auto` keeps for a forecast whose known inputs are missing.
STANDBY = {"calendar_past_only": "calendar", "ridge_past_only": "ridge"}
# In a study's `models`, this stands for all the default models.
AUTO = "auto"


@dataclass(frozen=True)
class UserCode:
    """Where a user's own model comes from. It is never stored, so only a study can supply it."""

    name: str  # MODULE:NAME
    folder: Path | None = None  # searched before the installed packages
    given: Any = None  # the object itself, where a Python caller passed one

    @classmethod
    def of(cls, given: Any) -> Self:
        named = given if inspect.isclass(given) or inspect.isfunction(given) else type(given)
        return cls(f"{named.__module__}:{named.__qualname__}", given=given)


class ModelSpec(BaseModel):
    """A kind of model, and its settings as the study wrote them."""

    model_config = ConfigDict(extra="allow", frozen=True)

    kind: str
    _code: UserCode | None = PrivateAttr(default=None)

    @model_validator(mode="wrap")
    @classmethod
    def _separate_code_from_settings(cls, written: Any, handler: ModelWrapValidatorHandler[Self]) -> Self:
        if not isinstance(written, dict) or isinstance(
            kind := written.get("kind"), int | float | list | None
        ):
            return handler(written)
        code = kind if isinstance(kind, UserCode) else None
        if not isinstance(kind, str | UserCode):
            code = UserCode.of(kind)
        try:
            spec = handler(to_jsonable_python(written | {"kind": code.name if code else kind}))
        except PydanticSerializationError:
            raise ValueError(
                "a setting is not a number, text or a list. Pass the whole object as the model"
            ) from None
        spec._code = code
        return spec

    @property
    def settings(self) -> dict[str, Any]:
        return dict(self.model_extra or {})

    @property
    def code(self) -> UserCode | None:
        return self._code

    @property
    def is_users(self) -> bool:
        return ":" in self.kind

    def as_written(self) -> dict[str, Any]:
        """A mapping that validates to this spec again, with its code."""
        return {"kind": self._code or self.kind, **self.settings}

    def with_settings(self, **changes: Any) -> Self:
        return self.model_validate(self.as_written() | changes)

    def with_code(self, code: UserCode | None) -> Self:
        return self.with_settings(kind=code or self.kind)

    def rooted(self, study_folder: Path, code_folder: Path) -> Self:
        """The same spec with its `weights` found, or allowed to import the module that it names."""
        if self.is_users:
            return self.with_code(replace(self._code or UserCode(self.kind), folder=code_folder))
        if isinstance(weights := self.settings.get("weights"), str):
            return self.with_settings(weights=str(study_folder / Path(weights).expanduser()))
        return self


def name_models(models: Any) -> Any:
    """Turn every short form of `models` into a mapping of names to settings; `auto` alone gives None."""
    if models == AUTO:
        return None
    if isinstance(models, str):
        models = [models]
    if isinstance(models, list | tuple):
        named: dict[str, Any] = {}
        for entry in models:
            if isinstance(entry, dict):
                named |= entry
            else:
                kind = entry if isinstance(entry, str | int | float) else UserCode.of(entry).name
                named[str(kind).rpartition(":")[2].rpartition(".")[2]] = entry
        models = named
    if not isinstance(models, Mapping):
        return models
    return {name: _as_settings(name, entry) for name, entry in models.items()}


def _as_settings(name: str, entry: Any) -> dict[str, Any]:
    if isinstance(entry, ModelSpec):
        return entry.as_written()
    if isinstance(entry, dict | None):
        return {"kind": name} | (entry or {})
    return {"kind": entry}
