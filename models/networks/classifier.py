"""A network as a classifier."""

from pathlib import Path

import numpy as np
import tensorflow as tf

from nightcast.models.classifiers import hold_out
from nightcast.models.interface import Facts
from nightcast.models.networks.plain import build_plain
from nightcast.models.networks.stopping import BATCH_SIZE, careful_trainer, stop_early
from nightcast.models.networks.stored import FILE, describe, load_network, tensorflow_for
from nightcast.models.networks.textbook import run_epochs
from nightcast.models.networks.trainer import Examples, predict
from nightcast.schemas.models import ModelSpec

LEAST_STEPS, MOST_STEPS = 600, 6000


def fit_network(folder: Path, spec: ModelSpec, inputs: np.ndarray, labels: np.ndarray) -> Facts:
    def gather(arrays: dict[str, tf.Tensor], batch: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        return tf.gather(arrays["inputs"], batch), tf.gather(arrays["labels"], batch)

    examples = Examples({"inputs": inputs, "labels": labels.astype(np.int32)}, gather)
    with tensorflow_for(spec.seed):
        network = build_plain(spec, inputs.shape[1:], int(labels.max()) + 1)
        if spec.recipe == "plain":
            facts = describe(network, run_epochs(network, examples, len(labels), spec, "cross_entropy"), [])
        else:
            steps = int(np.clip(30 * len(labels) // BATCH_SIZE, LEAST_STEPS, MOST_STEPS))
            trainer = careful_trainer(network, examples, spec, "cross_entropy", steps)
            _, facts = stop_early(network, trainer, *hold_out(labels, spec.seed), spec, steps)
        network.save(folder / FILE)
    return facts


def logits(folder: Path, inputs: np.ndarray) -> np.ndarray:
    network = load_network(folder)
    with tensorflow_for(0):
        return predict(network, inputs)
