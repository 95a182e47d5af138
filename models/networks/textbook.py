"""`recipe: plain`: the textbook network on scaled windows, for a fixed number of epochs."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import keras
import numpy as np
import tensorflow as tf

from nightcast.models import worker
from nightcast.models.grid import Grid
from nightcast.models.interface import Facts, Training, lookback_of
from nightcast.models.networks.plain import build_plain
from nightcast.models.networks.stored import FILE, describe, load_network, tensorflow_for
from nightcast.models.networks.trainer import STEPS_WORTH_COMPILING, Examples, Loss, Trainer, predict
from nightcast.models.sequences import sequence_rows
from nightcast.schemas.models import PLAIN_BATCH_SIZE, PLAIN_EPOCHS, ModelSpec
from nightcast.schemas.plan import Problem


@dataclass
class Textbook:
    spec: ModelSpec
    problem: Problem
    network: keras.Model
    facts: Facts

    @classmethod
    def fit(cls, training: Training, spec: ModelSpec, problem: Problem, parent: Self | None) -> Self:
        grid, lookback, horizon = training.grid, lookback_of(spec), problem.horizon
        rows = sequence_rows(grid, horizon, spec.use_known)

        def gather(arrays: dict[str, tf.Tensor], batch: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            origins = tf.gather(arrays["offsets"], batch)[:, None]
            targets = tf.gather(arrays["observed"], origins + tf.range(1, horizon + 1))  # [batch, H, targets]
            inputs = tf.gather(arrays["rows"], origins + tf.range(1 - lookback, 1))
            return inputs, tf.reshape(targets, [-1, horizon * grid.targets])

        arrays = {"rows": rows, "observed": grid.observed, "offsets": training.train.astype(np.int32)}
        with tensorflow_for(spec.seed):
            network = build_plain(spec, (lookback, rows.shape[1]), horizon * grid.targets)
            losses = run_epochs(
                network, Examples(arrays, gather), len(training.train), spec, spec.loss or "mse"
            )
        return cls(spec, problem, network, describe(network, losses, []))

    @classmethod
    def load(cls, folder: Path, spec: ModelSpec, problem: Problem) -> Self:
        return cls(spec, problem, load_network(folder), Facts())

    def save(self, folder: Path) -> None:
        self.network.save(folder / FILE)

    def forecast(self, grid: Grid, offsets: np.ndarray) -> np.ndarray:
        lookback, horizon = lookback_of(self.spec), self.problem.horizon
        forecasts = np.full((len(offsets), horizon, grid.targets), np.nan)
        whole = (grid.depth(offsets) >= lookback).all(axis=1)
        if whole.any():
            rows = sequence_rows(grid, horizon, self.spec.use_known)
            with tensorflow_for(self.spec.seed):
                outputs = predict(self.network, rows[offsets[whole, None] + np.arange(1 - lookback, 1)])
            forecasts[whole] = np.nan_to_num(outputs, nan=np.inf).reshape(-1, horizon, grid.targets)
        return forecasts.transpose(0, 2, 1)


def run_epochs(
    network: keras.Model, examples: Examples, count: int, spec: ModelSpec, loss: Loss
) -> list[float]:
    """Train on shuffled batches as stock `fit` does, and return each epoch's loss."""
    epochs, size = spec.epochs or PLAIN_EPOCHS, min(spec.batch_size or PLAIN_BATCH_SIZE, count)
    trainer = Trainer(
        network,
        examples,
        optimizer=spec.optimizer,
        learning_rate=spec.learning_rate,
        loss=loss,
        batch_size=size,
        compiled=spec.kind != "mlp" or epochs * count / size > STEPS_WORTH_COMPILING,
    )
    rng, losses = np.random.default_rng(spec.seed), []
    for epoch in range(epochs):
        losses.append(trainer.train(rng.permutation(count)))
        worker.report_progress((epoch + 1) / epochs)
    return losses
