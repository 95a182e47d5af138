"""Nightcast turns a raw CSV into a validated, backtested forecast, and retrains it every night."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from nightcast.flows.api import predict, retrain, run, tune
    from nightcast.schemas.errors import InputError, NightcastError
    from nightcast.schemas.loading import load_study

__all__ = ["InputError", "NightcastError", "load_study", "predict", "retrain", "run", "tune"]

_HOMES = {"InputError": "schemas.errors", "NightcastError": "schemas.errors", "load_study": "schemas.loading"}


def __getattr__(name: str) -> Any:
    # On demand, so that `nightcast --help` and an unchanged run answer at once.
    if name not in __all__:
        raise AttributeError(f"module 'nightcast' has no attribute {name!r}")
    return getattr(importlib.import_module(f"nightcast.{_HOMES.get(name, 'flows.api')}"), name)
