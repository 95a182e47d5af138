"""A network as a classifier."""

from pathlib import Path

import numpy as np
from scipy.special import softmax

from nightcast.models.classifiers import hold_out
from nightcast.models.contract import FitSummary
from nightcast.models.network_settings import NetworkSettings
from nightcast.models.networks.layers import build_plain
from nightcast.models.networks.plain import run_epochs
from nightcast.models.networks.stopping import BATCH_SIZE, MOST_EPOCHS, CarefulTrainer
from nightcast.models.networks.stored import FILE, apply_network, describe, load_network, training_with
from nightcast.models.networks.trainer import Examples

FEWEST_BATCHES, MOST_BATCHES = 600, 6000


def fit_network(
    folder: Path, settings: NetworkSettings, inputs: np.ndarray, labels: np.ndarray
) -> FitSummary:
    examples = Examples.of(inputs, labels.astype(np.int32))
    with training_with(settings.seed):
        network = build_plain(settings, inputs.shape[1:], int(labels.max()) + 1)
        if settings.is_plain:
            summary = describe(network, run_epochs(network, examples, len(labels), settings, "cross_entropy"))
        else:
            batches = int(np.clip(MOST_EPOCHS * len(labels) // BATCH_SIZE, FEWEST_BATCHES, MOST_BATCHES))
            trainer = CarefulTrainer(network, examples, settings, "cross_entropy", batches)
            summary = trainer.stop_early(*hold_out(labels, settings.seed)).facts
        network.save(folder / FILE)
    return summary


def network_probabilities(folder: Path, inputs: np.ndarray) -> np.ndarray:
    return softmax(apply_network(load_network(folder), inputs).astype(float), axis=1)
