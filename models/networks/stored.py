"""Starting TensorFlow for one model, and networks as ordinary `.keras` files."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import keras
import numpy as np

from nightcast.models import worker
from nightcast.models.contract import FitSummary, Layer
from nightcast.models.networks.runtime import fresh, own_generator
from nightcast.models.networks.trainer import predict
from nightcast.models.tensorflow_setup import configure_once

FILE = "model.keras"


@contextmanager
def training_with(seed: int | None) -> Iterator[None]:
    _start()
    with fresh(seed or 0):
        yield


def load_network(folder: Path, custom_objects: dict[str, Any] | None = None) -> keras.Model:
    if worker.owns_process:
        _start()
    with own_generator(0):
        return keras.saving.load_model(folder / FILE, custom_objects, compile=False)


def apply_network(network: keras.Model, inputs: np.ndarray | list[np.ndarray]) -> np.ndarray:
    """The outputs, with a NaN made infinite: it means that the network diverged, not that it has no answer."""
    with own_generator(0):
        return np.nan_to_num(predict(network, inputs), nan=np.inf, posinf=np.inf, neginf=-np.inf)


def describe(
    network: keras.Model, loss: Sequence[float] = (), holdout_loss: Sequence[float] = ()
) -> FitSummary:
    layers = [
        Layer(name=type(layer).__name__, output=_output_shape(layer), params=layer.count_params())
        for layer in network.layers
    ]
    return FitSummary(
        params=network.count_params(), layers=layers, loss=list(loss), holdout_loss=list(holdout_loss)
    )


def _output_shape(layer: keras.Layer) -> str:
    try:
        return str(keras.tree.flatten(layer.output)[0].shape[1:])
    except AttributeError:
        return ""  # a model that is used as a layer


def _start() -> None:
    configure_once()
    keras.config.set_floatx("float32")  # whatever keras.json says
