"""What the adapters share: the user's callable, the settings that go to it, and what `tune` tries."""

import inspect
from typing import TYPE_CHECKING, Any, Self

from pydantic import ConfigDict, Field, PrivateAttr

from nightcast.models.filled_windows import CentringModel
from nightcast.models.library_settings import check_keys
from nightcast.schemas.errors import InputError
from nightcast.schemas.models import ModelSpec

if TYPE_CHECKING:
    from optuna import Trial


class Wrapper(CentringModel):
    model_config = ConfigDict(extra="allow")

    search: dict[str, list[Any]] = Field(default_factory=dict)  # the values that `tune` tries, by setting
    _wrapped: Any = PrivateAttr()

    @classmethod
    def of(cls, wrapped: Any, spec: ModelSpec) -> Self:
        model = cls.model_validate(spec.model_dump())
        model._wrapped = wrapped
        try:
            if (parameters := model.own_parameters()) is not None:
                check_keys(model, [*model.own_settings, *model.search], parameters)
        except ValueError as error:
            raise InputError(str(error)) from None
        return model

    @property
    def own_settings(self) -> dict[str, Any]:
        """The settings that are for the user's code."""
        return dict(self.model_extra or {})

    def own_parameters(self) -> set[str] | None:
        """The settings that the user's code takes; None if it takes any."""
        parameters = inspect.signature(self._wrapped).parameters
        if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
            return None
        return set(parameters)

    def suggest(self, trial: "Trial") -> dict[str, Any]:
        # By position, since Optuna's choices cannot be lists.
        positions = {key: list(range(len(values))) for key, values in self.search.items() if values}
        return {
            key: self.search[key][trial.suggest_categorical(key, each)] for key, each in positions.items()
        }
