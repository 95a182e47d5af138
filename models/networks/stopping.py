"""Training for `recipe: auto`: clipped gradients, averaged weights, and a stop where the holdout did best."""

import math

import keras
import numpy as np

from nightcast.models import worker
from nightcast.models.contract import FitSummary, TrainingSet
from nightcast.models.effort import BUDGETS
from nightcast.models.network_settings import TrainerSettings
from nightcast.models.networks.stored import describe
from nightcast.models.networks.trainer import BATCHES_WORTH_COMPILING, Examples, Loss, Trainer
from nightcast.schemas.base import Document
from nightcast.schemas.plan import Problem

BATCH_SIZE = 64
LEARNING_RATE = 3e-3
MOST_EPOCHS = 30
ROUNDS = 15
PATIENCE = 3
HOLDOUT_EXAMPLES = 2000
# The share of the batches that early stopping chose that is added whenever new rows are learned.
TOP_UP = 0.3
# A top-up has three stages, at these shares of the learning rate.
TOP_UP_RATES = (0.5, 0.3, 0.1)
FILE = "stopped.json"


class EarlyStop(Document):
    steps: int  # how many batches of training did best on the holdout
    facts: FitSummary

    def top_up_batches(self, fraction: float = 1.0) -> int:
        """0 where they would be too few to matter, as for a network that had nothing to add."""
        batches = int(TOP_UP * fraction * self.steps)
        return batches if batches >= len(TOP_UP_RATES) else 0


class CarefulTrainer:
    def __init__(
        self, network: keras.Model, examples: Examples, settings: TrainerSettings, loss: Loss, batches: int
    ) -> None:
        self._network, self._settings, self._batches = network, settings, batches
        self._rate, self._size = settings.learning_rate or LEARNING_RATE, settings.batch_size or BATCH_SIZE
        self._trainer = Trainer(
            network,
            examples,
            optimizer=settings.optimizer,
            optimizer_settings=settings.optimizer_settings,
            learning_rate=self._rate,
            loss=loss,
            batch_size=self._size,
            clip_norm=1.0,
            average=0.99,
            compiled=batches > BATCHES_WORTH_COMPILING,
        )

    def stop_early(self, train: np.ndarray, holdout: np.ndarray) -> EarlyStop:
        """Train for up to the given batches, or the settings' epochs, and keep the best weights."""
        trainer, epochs, rng = (
            self._trainer,
            self._settings.epochs,
            np.random.default_rng(self._settings.seed),
        )
        most = epochs * math.ceil(len(train) / self._size) if epochs else self._batches
        batches_a_round = math.ceil(most / ROUNDS)
        holdout = rng.permutation(holdout if len(holdout) else train)[:HOLDOUT_EXAMPLES]
        order = _shuffled(train, ROUNDS * batches_a_round * self._size, rng)
        best, losses, scores = self._network.get_weights(), [], [trainer.loss(holdout)]
        for done, examples in enumerate(np.split(order, ROUNDS)):
            losses.append(trainer.train(examples, self._rate * min(1.0, 2 * (1 - done / ROUNDS))))
            scores.append(trainer.loss(holdout))
            worker.report_progress(0.8 * (done + 1) / ROUNDS)
            if scores[-1] == min(scores):
                best = trainer.weights()
            elif len(scores) - 1 - np.nanargmin(scores) >= PATIENCE:
                break
        self._network.set_weights(best)
        best_round = int(np.nanargmin(scores))
        return EarlyStop(
            steps=batches_a_round * best_round, facts=describe(self._network, losses, scores[1:])
        )

    def top_up(self, examples: int, batches: int) -> None:
        """Go on gently for a few batches, over all the examples."""
        if not batches:
            return
        stages, rng = len(TOP_UP_RATES), np.random.default_rng([self._settings.seed or 0, examples])
        order = _shuffled(np.arange(examples), batches // stages * stages * self._size, rng)
        for part, share in zip(np.split(order, stages), TOP_UP_RATES, strict=True):
            self._trainer.train(part, share * self._rate)
        self._network.set_weights(self._trainer.weights())


def train_forecaster(
    network: keras.Model,
    examples: Examples,
    offsets: np.ndarray,
    settings: TrainerSettings,
    training: TrainingSet,
) -> EarlyStop:
    """Stop early on the holdout, then learn from it too. `offsets` has the origin of each example."""
    train = np.flatnonzero(np.isin(offsets, training.before_holdout.offsets))
    holdout = np.flatnonzero(np.isin(offsets, training.holdout.offsets))
    batches = min(
        MOST_EPOCHS * math.ceil(len(train) / BATCH_SIZE), BUDGETS[training.problem.effort].network_batches
    )
    trainer = CarefulTrainer(network, examples, settings, loss_for(settings, training.problem), batches)
    stop = trainer.stop_early(train, holdout)
    trainer.top_up(len(offsets), stop.top_up_batches())
    return stop


def loss_for(settings: TrainerSettings, problem: Problem) -> Loss:
    return settings.loss or ("mse" if problem.metric == "rmse" else "huber")


def _shuffled(indices: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    passes = [rng.permutation(indices) for _ in range(math.ceil(count / len(indices)))]
    return np.concatenate(passes)[:count]
