"""The `models` section of a study file."""

from typing import Annotated, Literal, Self, get_args

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from nightcast.schemas.base import OneOrMany, Settings

NetworkKind = Literal["mlp", "rnn", "lstm", "gru", "cnn", "cnn_rnn"]
BaselineKind = Literal["naive", "seasonal_naive", "majority"]
Kind = Literal[BaselineKind, "smoothing", "ridge", "logistic", "trees", NetworkKind]
Effort = Literal["low", "medium", "high"]

NETWORKS: tuple[str, ...] = get_args(NetworkKind)
BASELINES: tuple[str, ...] = get_args(BaselineKind)
# These work from the window alone, in the data's units, so there is nothing to scale or to learn.
LOCAL: tuple[str, ...] = ("naive", "seasonal_naive", "smoothing")
ENSEMBLE = "ensemble"

PLAIN_EPOCHS = 20
PLAIN_BATCH_SIZE = 32


class ModelSpec(Settings):
    """One model's settings. What is left as None is chosen by the model's recipe."""

    kind: Kind
    lookback: PositiveInt | None = None
    seed: int | None = Field(default=None, ge=0, lt=2**31)
    learning_rate: PositiveFloat | None = None
    use_known: bool = True

    recipe: Literal["auto", "plain"] = "auto"
    units: Annotated[tuple[PositiveInt, ...], OneOrMany] = ()
    activation: Literal["tanh", "relu", "sigmoid", "elu", "selu", "gelu", "silu", "linear"] | None = None
    dropout: float | None = Field(default=None, ge=0, lt=1)
    bidirectional: bool = False
    flatten: bool = False
    filters: PositiveInt = 32
    kernel_size: PositiveInt = 3
    cell: Literal["rnn", "lstm", "gru"] = "lstm"
    optimizer: Literal["adam", "adamw", "rmsprop", "sgd", "nadam", "adagrad"] = "adam"
    loss: Literal["mse", "mae", "huber"] | None = None
    epochs: PositiveInt | None = None
    batch_size: PositiveInt | None = None

    @model_validator(mode="after")
    def _refuse_settings_without_effect(self) -> Self:
        if self.kind in NETWORKS:
            return self
        allowed = {"kind", "lookback", "seed", "use_known"}
        if self.kind == "trees":
            allowed.add("learning_rate")
        for key, field in type(self).model_fields.items():
            if key not in allowed and getattr(self, key) != field.default:
                raise ValueError(f'"{key}" is a setting of networks, not of {self.kind}. Remove it')
        return self

    def seeded(self, seed: int) -> Self:
        """With the study's seed, unless it has its own."""
        return self.model_copy(update={"seed": seed}) if self.seed is None else self
