"""Training for `recipe: auto`: clipped gradients, averaged weights, and a stop where the holdout did best."""

import keras
import numpy as np

from nightcast.models import worker
from nightcast.models.interface import Facts
from nightcast.models.networks.stored import describe
from nightcast.models.networks.trainer import STEPS_WORTH_COMPILING, Examples, Loss, Trainer
from nightcast.schemas.models import ModelSpec

BATCH_SIZE = 64
LEARNING_RATE = 3e-3
ROUNDS = 15
PATIENCE = 3
HOLDOUT_EXAMPLES = 2000


def careful_trainer(
    network: keras.Model, examples: Examples, spec: ModelSpec, loss: Loss, steps: int
) -> Trainer:
    return Trainer(
        network,
        examples,
        optimizer=spec.optimizer,
        learning_rate=spec.learning_rate or LEARNING_RATE,
        loss=loss,
        batch_size=spec.batch_size or BATCH_SIZE,
        clip_norm=1.0,
        average=0.99,
        compiled=steps > STEPS_WORTH_COMPILING,
    )


def stop_early(
    network: keras.Model, trainer: Trainer, train: np.ndarray, holdout: np.ndarray, spec: ModelSpec, most: int
) -> tuple[int, Facts]:
    """Train for up to `most` steps, or the spec's epochs. Keep the best weights, and return their steps."""
    size, rng = spec.batch_size or BATCH_SIZE, np.random.default_rng(spec.seed)
    stride = -(-(spec.epochs * -(-len(train) // size) if spec.epochs else most) // ROUNDS)
    holdout = rng.permutation(holdout if len(holdout) else train)[:HOLDOUT_EXAMPLES]
    best, losses, scores = network.get_weights(), [], [trainer.loss(holdout)]
    for done, part in enumerate(np.split(_shuffled(train, ROUNDS * stride * size, rng), ROUNDS)):
        losses.append(
            trainer.train(part, (spec.learning_rate or LEARNING_RATE) * min(1.0, 2 * (1 - done / ROUNDS)))
        )
        scores.append(trainer.loss(holdout))
        worker.report_progress(0.8 * (done + 1) / ROUNDS)
        if scores[-1] == min(scores):
            best = trainer.weights()
        elif len(scores) - 1 - np.nanargmin(scores) >= PATIENCE:
            break
    network.set_weights(best)
    return stride * int(np.nanargmin(scores)), describe(network, losses, scores[1:])


def top_up(network: keras.Model, trainer: Trainer, count: int, spec: ModelSpec, steps: int) -> None:
    """Go on gently for a few steps, over all `count` examples."""
    if steps < 3:
        return
    rng = np.random.default_rng([spec.seed or 0, count])
    order = _shuffled(np.arange(count), steps // 3 * 3 * (spec.batch_size or BATCH_SIZE), rng)
    for part, share in zip(np.split(order, 3), (0.5, 0.3, 0.1), strict=True):
        trainer.train(part, share * (spec.learning_rate or LEARNING_RATE))
    network.set_weights(trainer.weights())


def _shuffled(indices: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    return np.concatenate([rng.permutation(indices) for _ in range(-(-count // len(indices)))])[:count]
