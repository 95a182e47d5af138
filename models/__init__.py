"""Forecasters and classifiers: arrays in and out, no Prefect. These names are the public model contract."""

from nightcast.models.contract import (
    FitSummary,
    Forecaster,
    LocalModel,
    Model,
    Reads,
    TrainingSet,
    WarmStarting,
    Workload,
)
from nightcast.models.forecast import LEVELS, Forecast
from nightcast.models.windows import Windows
from nightcast.schemas.plan import Problem

__all__ = [
    "LEVELS",
    "FitSummary",
    "Forecast",
    "Forecaster",
    "LocalModel",
    "Model",
    "Problem",
    "Reads",
    "TrainingSet",
    "WarmStarting",
    "Windows",
    "Workload",
]
