"""`recipe: plain`: the textbook network on scaled windows, for a fixed number of epochs."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Self

import keras
import numpy as np
import tensorflow as tf

from nightcast.models import worker
from nightcast.models.contract import FitSummary, Forecaster, TrainingSet
from nightcast.models.forecast import Forecast
from nightcast.models.network_settings import PLAIN_BATCH_SIZE, PLAIN_EPOCHS, NetworkSettings
from nightcast.models.networks.layers import build_plain
from nightcast.models.networks.stored import FILE, apply_network, describe, load_network, training_with
from nightcast.models.networks.trainer import BATCHES_WORTH_COMPILING, Examples, Loss, Trainer
from nightcast.models.sequences import sequence_rows
from nightcast.models.windows import Windows

if TYPE_CHECKING:
    from nightcast.models.network import Network


@dataclass
class PlainNetwork(Forecaster):
    """It reads all the targets and forecasts them together, so it has one example for each origin."""

    model: "Network"
    network: keras.Model
    losses: list[float]

    @classmethod
    def fit(cls, model: "Network", training: TrainingSet) -> Self:
        windows = training.windows
        grid, lookback, horizon = windows.grid, windows.lookback, windows.horizon
        rows, offsets = sequence_rows(grid, horizon, model.use_known), windows.offsets[:: grid.targets]

        def gather(arrays: dict[str, tf.Tensor], batch: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            origins = tf.gather(arrays["offsets"], batch)[:, None]
            targets = tf.gather(arrays["observed"], origins + tf.range(1, horizon + 1))  # [batch, H, targets]
            inputs = tf.gather(arrays["rows"], origins + tf.range(1 - lookback, 1))
            return inputs, tf.reshape(targets, [-1, horizon * grid.targets])

        examples = Examples(
            {"rows": rows, "observed": grid.observed, "offsets": offsets.astype(np.int32)}, gather
        )
        with training_with(model.seed):
            network = build_plain(model, (lookback, rows.shape[1]), horizon * grid.targets)
            return cls(
                model, network, run_epochs(network, examples, len(offsets), model, model.loss or "mse")
            )

    @classmethod
    def load(cls, model: "Network", folder: Path) -> Self:
        return cls(model, load_network(folder), [])

    def save(self, folder: Path) -> None:
        self.network.save(folder / FILE)

    def summary(self) -> FitSummary:
        return describe(self.network, self.losses)

    def forecast(self, windows: Windows) -> Forecast:
        grid, lookback, horizon = windows.grid, windows.lookback, windows.horizon
        offsets = windows.offsets[:: grid.targets]
        point = np.full((len(offsets), horizon, grid.targets), np.nan)
        whole = (grid.depth(offsets) >= lookback).all(axis=1)
        if whole.any():
            rows = sequence_rows(grid, horizon, self.model.use_known)
            outputs = apply_network(self.network, rows[offsets[whole, None] + np.arange(1 - lookback, 1)])
            point[whole] = outputs.reshape(-1, horizon, grid.targets)
        return Forecast(point.transpose(0, 2, 1).reshape(len(windows), horizon))


def run_epochs(
    network: keras.Model, examples: Examples, count: int, settings: NetworkSettings, loss: Loss
) -> list[float]:
    """Train on shuffled batches as stock `fit` does, and return each epoch's loss."""
    epochs, size = settings.epochs or PLAIN_EPOCHS, min(settings.batch_size or PLAIN_BATCH_SIZE, count)
    trainer = Trainer(
        network,
        examples,
        optimizer=settings.optimizer,
        optimizer_settings=settings.optimizer_settings,
        learning_rate=settings.learning_rate,
        loss=loss,
        batch_size=size,
        compiled=settings.kind != "mlp" or epochs * count / size > BATCHES_WORTH_COMPILING,
    )
    rng, losses = np.random.default_rng(settings.seed), []
    for epoch in range(epochs):
        losses.append(trainer.train(rng.permutation(count)))
        worker.report_progress((epoch + 1) / epochs)
    return losses
