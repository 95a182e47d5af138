"""The table of forecasters. Each is imported on demand, since some libraries take seconds to load."""

from typing import Any

from nightcast.schemas.models import ModelSpec


def forecaster_for(spec: ModelSpec) -> Any:
    """The class that implements `models.interface.Forecaster` for these settings."""
    match spec.kind, spec.recipe:
        case ("naive" | "seasonal_naive" | "smoothing", _):
            from nightcast.models.local import Local

            return Local
        case ("ridge", _):
            from nightcast.models.ridge import Ridge

            return Ridge
        case ("trees", _):
            from nightcast.models.trees import Trees

            return Trees
        case (_, "plain"):
            from nightcast.models.networks.textbook import Textbook

            return Textbook
        case _:
            from nightcast.models.networks.residual import Residual

            return Residual
