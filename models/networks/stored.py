"""Starting TensorFlow for one model, and networks as ordinary `.keras` files."""

import functools
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import keras

from nightcast.models import worker
from nightcast.models.interface import Facts, Layer
from nightcast.models.networks.runtime import configure, fresh

FILE = "model.keras"


@contextmanager
def tensorflow_for(seed: int | None) -> Iterator[None]:
    _configure_once()
    with fresh(seed or 0):
        yield


def load_network(folder: Path) -> keras.Model:
    _configure_once()
    return keras.saving.load_model(folder / FILE, compile=False)


def describe(network: keras.Model, loss: list[float], holdout_loss: list[float]) -> Facts:
    layers = [
        Layer(name=type(layer).__name__, output=str(layer.output.shape[1:]), params=layer.count_params())
        for layer in network.layers
    ]
    return Facts(params=network.count_params(), layers=layers, loss=loss, holdout_loss=holdout_loss)


@functools.cache
def _configure_once() -> None:
    with suppress(RuntimeError):  # a caller who has already used TensorFlow keeps their own thread settings
        configure(worker.threads)
