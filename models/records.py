"""fit.json: what is stored beside a fitted model's own files."""

from typing import Any

from pydantic import model_validator

from nightcast.models.contract import FitSummary
from nightcast.schemas.base import Document
from nightcast.schemas.models import ModelSpec
from nightcast.schemas.plan import Problem
from nightcast.schemas.registry import FORMAT

FILE = "fit.json"
# Format 1 wrote every setting of every kind, at these values where the study gave none.
_FORMAT_1_UNSET = {
    "use_known": True,
    "recipe": "auto",
    "units": [],
    "bidirectional": False,
    "flatten": False,
    "filters": 32,
    "kernel_size": 3,
    "cell": "lstm",
    "optimizer": "adam",
}


class _FitRecord(Document):
    format: int
    spec: ModelSpec
    facts: FitSummary
    seconds: float

    @model_validator(mode="before")
    @classmethod
    def _migrate(cls, stored: Any) -> Any:
        if stored.get("format", 1) > 1:
            return stored
        spec = {
            key: value
            for key, value in stored["spec"].items()
            if value not in (None, _FORMAT_1_UNSET.get(key))
        }
        return stored | {"format": FORMAT, "spec": spec}


class FitRecord(_FitRecord):
    problem: Problem
    inputs: list[str] = []  # the scaled columns that it was fitted to
    windows: int = 0
    cutoff: int | None = None  # the last step that it saw
    warm: bool = False


class ClassifierRecord(_FitRecord):
    classes: list[str]
