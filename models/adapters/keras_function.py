"""A function that builds a Keras model: `build(input_shape, outputs, **settings)`."""

import inspect
import itertools
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nightcast.models.adapters.wrapper import Wrapper
from nightcast.models.contract import Forecaster, TrainingSet
from nightcast.models.network_settings import TrainerSettings
from nightcast.schemas.models import ModelSpec
from nightcast.schemas.plan import Problem

if TYPE_CHECKING:
    from optuna import Trial


class KerasFunction(TrainerSettings, Wrapper):
    @property
    def can_warm_start(self) -> bool:
        return True

    @property
    def custom_objects(self) -> dict[str, Any]:
        """The layers and functions that the user's function can see, which its stored network may use."""
        visible = self._wrapped.__globals__.values()
        return {each.__name__: each for each in visible if _is_users(each)}

    def cost(self, rows: int) -> float:
        return 3e11

    def suggest(self, trial: "Trial") -> dict[str, Any]:
        rate = {} if "learning_rate" in self.search else {"learning_rate": self.suggest_learning_rate(trial)}
        return rate | super().suggest(trial)

    def build(self, input_shape: tuple[int, ...], outputs: int) -> object:
        names = _open_parameters(self._wrapped, self.own_settings)
        return self._wrapped(**dict(zip(names, (input_shape, outputs), strict=False)), **self.own_settings)

    def fit(self, training: TrainingSet) -> Forecaster:
        from nightcast.models.networks.user import UserNetwork

        return UserNetwork.fit(self, training)

    def load(self, folder: Path, problem: Problem) -> Forecaster:
        from nightcast.models.networks.user import UserNetwork

        return UserNetwork.load(self, folder)


def wants_shapes(function: Callable[..., Any], spec: ModelSpec) -> bool:
    return bool(_open_parameters(function, spec.settings))


def _open_parameters(function: Callable[..., Any], settings: dict[str, Any]) -> list[str]:
    """The leading parameters that nothing else gives a value: the input shape and the count of outputs."""

    def is_open(parameter: inspect.Parameter) -> bool:
        is_named = parameter.kind not in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL)
        has_value = parameter.name in settings or parameter.default is not parameter.empty
        return is_named and (not has_value or parameter.name in ("input_shape", "outputs"))

    return [
        each.name for each in itertools.takewhile(is_open, inspect.signature(function).parameters.values())
    ]


def _is_users(value: Any) -> bool:
    is_definition = inspect.isclass(value) or inspect.isfunction(value)
    return is_definition and not value.__module__.startswith(("keras", "tensorflow"))
