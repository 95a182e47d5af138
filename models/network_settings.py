"""The settings of a network and of its trainer. Checking them imports Keras only for its own parameters."""

from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, PositiveFloat, model_validator

from nightcast.models.contract import Estimator
from nightcast.models.library_settings import LibrarySettings
from nightcast.schemas.base import OneOrMany

if TYPE_CHECKING:
    from optuna import Trial

PLAIN_EPOCHS, PLAIN_BATCH_SIZE = 20, 32
MOST_UNITS, MOST_LAYERS, MOST_EPOCHS = 4096, 16, 100_000
MOST_WEIGHTS = 100_000_000
GATES = {"lstm": 4, "gru": 3}

Width = Annotated[int, Field(gt=0, le=MOST_UNITS)]


class TrainerSettings(Estimator):
    """What is left as None is chosen by the recipe."""

    optimizer: Literal["adam", "adamw", "rmsprop", "sgd", "nadam", "adagrad"] = "adam"
    learning_rate: PositiveFloat | None = None
    loss: Literal["mse", "mae", "huber"] | None = None
    epochs: int | None = Field(default=None, gt=0, le=MOST_EPOCHS)
    batch_size: int | None = Field(default=None, gt=0, le=1_000_000)

    slow_imports: ClassVar[tuple[str, ...]] = ("nightcast.models.networks.trainer",)

    @property
    def optimizer_settings(self) -> dict[str, Any]:
        return {}

    @staticmethod
    def suggest_learning_rate(trial: "Trial") -> float:
        return float(f"{trial.suggest_float('learning_rate', 3e-4, 1e-2, log=True):.2g}")


class NetworkSettings(TrainerSettings, LibrarySettings):
    """Any other key is a parameter of the Keras layer or of the optimiser."""

    recipe: Literal["auto", "plain"] = "auto"
    units: Annotated[tuple[Width, ...], Field(max_length=MOST_LAYERS), OneOrMany] = ()
    activation: Literal["tanh", "relu", "sigmoid", "elu", "selu", "gelu", "silu", "linear"] | None = None
    dropout: float | None = Field(default=None, ge=0, lt=1)
    bidirectional: bool = False
    flatten: bool = False
    filters: Width = 32
    kernel_size: Width = 3
    cell: Literal["rnn", "lstm", "gru"] = "lstm"
    init: Literal["keras", "pytorch"] = "keras"

    @property
    def is_plain(self) -> bool:
        return self.recipe == "plain"

    @property
    def main_layer(self) -> str:
        return self.cell if self.kind == "cnn_rnn" else self.kind

    @property
    def layer_settings(self) -> dict[str, Any]:
        from nightcast.models.keras_parameters import layer_parameters

        return {
            key: value
            for key, value in self.library_settings.items()
            if key in layer_parameters(self.main_layer)
        }

    @property
    def optimizer_settings(self) -> dict[str, Any]:
        return {key: value for key, value in self.library_settings.items() if key not in self.layer_settings}

    def library_parameters(self) -> set[str]:
        from nightcast.models.keras_parameters import layer_parameters, optimizer_parameters

        return layer_parameters(self.main_layer) | optimizer_parameters(self.optimizer)

    @model_validator(mode="after")
    def _check_size(self) -> Self:
        gates = GATES.get(self.main_layer, 1)
        weights = sum(2 * gates * width**2 for width in self.units) * (2 if self.bidirectional else 1)
        if weights > MOST_WEIGHTS:
            raise ValueError(
                f"these units make over {MOST_WEIGHTS:,} weights, which is the limit. Lower them"
            )
        return self
