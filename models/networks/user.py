"""A user's Keras model, on our trainer.

Its input is [lookback, features]: the target less its last value, in units of the window's spread; the past
inputs; and, from one horizon later, the known inputs and the calendar. Its outputs are the leads, in the
target's units. Centring lets a network follow a series to levels that it never saw in training.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Self

import keras
import numpy as np

from nightcast.models.contract import FitSummary, Forecaster, TrainingSet
from nightcast.models.filled_windows import FilledWindows, forecast_filled, sample
from nightcast.models.forecast import Forecast
from nightcast.models.networks import stopping
from nightcast.models.networks.stopping import CarefulTrainer, EarlyStop, loss_for, train_forecaster
from nightcast.models.networks.stored import FILE, apply_network, load_network, training_with
from nightcast.models.networks.trainer import Examples
from nightcast.models.windows import Windows
from nightcast.schemas.errors import TrainingError

if TYPE_CHECKING:
    from nightcast.models.adapters.keras_function import KerasFunction

MOST_CALENDAR_INPUTS = 16


@dataclass
class UserNetwork(Forecaster):
    model: "KerasFunction"
    network: keras.Model
    stop: EarlyStop

    @classmethod
    def fit(cls, model: "KerasFunction", training: TrainingSet) -> Self:
        windows, examples = _examples(model, training)
        with training_with(model.seed):
            shape = examples.arrays["inputs"].shape[1:]
            network = _as_functional(model.build(shape, windows.horizon), shape, windows.horizon)
            return cls(model, network, train_forecaster(network, examples, windows.offsets, model, training))

    def warm_start(self, training: TrainingSet) -> Self:
        if batches := self.stop.top_up_batches(training.warm_start_fraction):
            windows, examples = _examples(self.model, training)
            with training_with(self.model.seed):
                loss = loss_for(self.model, training.problem)
                CarefulTrainer(self.network, examples, self.model, loss, batches).top_up(
                    len(windows), batches
                )
        return self

    @classmethod
    def load(cls, model: "KerasFunction", folder: Path) -> Self:
        return cls(model, load_network(folder, model.custom_objects), EarlyStop.read(folder / stopping.FILE))

    def save(self, folder: Path) -> None:
        self.network.save(folder / FILE)
        self.stop.write(folder / stopping.FILE)

    def summary(self) -> FitSummary:
        return self.stop.facts

    def forecast(self, windows: Windows) -> Forecast:
        def predict(filled: FilledWindows) -> np.ndarray:
            return filled.last + filled.spread * apply_network(self.network, _sequences(filled))

        return forecast_filled(windows, self.model, predict)


def _examples(model: "KerasFunction", training: TrainingSet) -> tuple[FilledWindows, Examples]:
    grid = training.windows.grid
    features = 1 + grid.past.shape[1] + grid.known.shape[1] + grid.static.shape[1] + MOST_CALENDAR_INPUTS
    windows = sample(training.windows, model, training.windows.lookback * features)
    return windows, Examples.of(_sequences(windows), (windows.actual - windows.last) / windows.spread)


def _sequences(windows: FilledWindows) -> np.ndarray:
    """[n, L, features]"""
    rows = windows.rows_back(np.arange(windows.lookback)[::-1])
    shifted = np.concatenate([rows, windows.leads], axis=1)[:, windows.horizon :]
    parts = [
        ((windows.history - windows.last) / windows.spread)[:, :, None],
        windows.grid.past[rows],
        windows.known[shifted],
        windows.calendar(shifted),
        np.repeat(windows.static_inputs[:, None], windows.lookback, axis=1),
    ]
    return np.nan_to_num(np.concatenate(parts, axis=2, dtype=np.float32), copy=False)


def _as_functional(built: object, shape: tuple[int, ...], outputs: int) -> keras.Model:
    """One flat graph, in which the trainer can find the recurrent layers."""
    if not isinstance(built, keras.Model):
        raise TrainingError(f"its function returned a {type(built).__name__}, not a Keras model")
    inputs = result = keras.Input(shape)
    for layer in built.layers if isinstance(built, keras.Sequential) else ():
        result = layer(result)
    if result is inputs:
        is_graph = isinstance(built, keras.Function)
        inputs, result = (built.inputs[0], built.outputs[0]) if is_graph else (inputs, built(inputs))
    if inputs.shape[1:] != shape or np.prod(result.shape[1:]) != outputs:
        raise TrainingError(
            f"its network maps {inputs.shape[1:]} to {result.shape[1:]}, and must map {shape} to ({outputs},). "
            "Build it from the function's two arguments, input_shape and outputs"
        )
    network = keras.Model(
        inputs, keras.layers.Reshape((outputs,))(result) if len(result.shape) > 2 else result
    )
    if "__lambda__" in network.to_json():
        raise TrainingError(
            "a lambda in a network can be stored only as code. Use a named function or a layer"
        )
    return network
