"""Tell what sort of thing a user's model is, and put it on the contract."""

import inspect
from typing import Any

from nightcast.models.adapters.keras_function import KerasFunction, wants_shapes
from nightcast.models.adapters.scikit_learn import ScikitLearn
from nightcast.models.contract import Model
from nightcast.schemas.errors import InputError, cause_of
from nightcast.schemas.models import ModelSpec


def adapt(found: Any, spec: ModelSpec) -> Model:
    if isinstance(found, Model):
        return type(found).model_validate(dict(found) | spec.model_dump())
    if inspect.isclass(found) and issubclass(found, Model):
        if inspect.isabstract(found):
            raise InputError(f"{found.__name__} must define {', '.join(sorted(found.__abstractmethods__))}.")
        return found.model_validate(spec.model_dump())
    if hasattr(found, "get_params"):
        return ScikitLearn.of(found, spec)
    if not inspect.isfunction(found):
        raise InputError(
            f'"{spec.kind}" is not a scikit-learn regressor, a function that builds a Keras model, or a '
            "subclass of nightcast.models.Model."
        )
    if wants_shapes(found, spec):
        return KerasFunction.of(found, spec)
    try:
        built = found(**{key: value for key, value in spec.settings.items() if key in _parameters(found)})
    except Exception as error:
        raise InputError(f'"{spec.kind}" failed ({cause_of(error)}).') from error
    return ScikitLearn.of(found, spec) if hasattr(built, "get_params") else KerasFunction.of(found, spec)


def _parameters(function: Any) -> set[str]:
    return set(inspect.signature(function).parameters)
