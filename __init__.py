"""Nightcast turns a raw CSV into a validated, backtested forecast, and retrains it every night."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from nightcast.flows.api import load_study, predict, retrain, run, tune
    from nightcast.runtime.inline import InlineRunner
    from nightcast.schemas.errors import InputError, NightcastError

__all__ = ["InlineRunner", "InputError", "NightcastError", "load_study", "predict", "retrain", "run", "tune"]

_MODULES = {
    "InlineRunner": "runtime.inline",
    "InputError": "schemas.errors",
    "NightcastError": "schemas.errors",
}


def __dir__() -> list[str]:
    return __all__


def __getattr__(name: str) -> Any:
    # On demand, so that `nightcast --help` and an unchanged run answer at once.
    if name not in __all__:
        raise AttributeError(f"module 'nightcast' has no attribute {name!r}")
    return getattr(importlib.import_module(f"nightcast.{_MODULES.get(name, 'flows.api')}"), name)
