"""Thread pools are set once in a process, so these tests start their own."""

import subprocess
import sys

import pytest

pytestmark = pytest.mark.slow

SCRIPT = """
import gc, hashlib, sys
import numpy as np, tensorflow as tf
from nightcast.models.networks.layers import build_plain
from nightcast.models.networks.runtime import fresh
from nightcast.models.tensorflow_setup import configure
from nightcast.models.networks.trainer import Examples, Trainer, predict
from nightcast.models.network import Network

configure(int(sys.argv[1]))
for _ in range(int(sys.argv[2])):
    with fresh(7):
        x = np.random.default_rng(0).normal(size=(300, 40, 4)).astype("float32")
        network = build_plain(Network(kind="cnn_rnn", units=64, dropout=0.2), (40, 4), 4)
        examples = Examples({"x": x}, lambda arrays, i: (w := tf.gather(arrays["x"], i), w[:, -1]))
        trainer = Trainer(network, examples, optimizer="adam", learning_rate=None, loss="mse", batch_size=128)
        order = np.arange(300)
        numbers = [trainer.train(order), trainer.loss(order), predict(network, x), *trainer.weights()]
        digest = hashlib.sha256(b"".join(np.asarray(each).tobytes() for each in numbers)).hexdigest()
        del network, trainer
    print(digest, sum(type(each).__name__ == "FuncGraph" for each in gc.get_objects()))
"""


def train(threads, models):
    """Each model's digest of its numbers, and how many graphs are alive after it."""
    command = [sys.executable, "-c", SCRIPT, str(threads), str(models)]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    return [line.split()[0] for line in lines], [int(line.split()[1]) for line in lines]


def test_a_seed_gives_the_same_bits_on_any_number_of_threads():
    assert train(1, 1)[0] == train(2, 1)[0] == train(3, 1)[0]


def test_a_model_leaves_behind_neither_random_state_nor_graphs():
    digests, graphs = train(2, 3)
    assert len(set(digests)) == 1
    assert len(set(graphs)) == 1


GPU_SCRIPT = """
from nightcast.models.tensorflow_setup import configure, tf
listed = tf.config.list_physical_devices
tf.config.list_physical_devices = lambda kind: ["the GPU"] if kind == "GPU" else listed(kind)
tf.config.experimental.set_memory_growth = print
configure(1)
"""


def test_a_worker_takes_a_gpus_memory_only_as_it_needs_it():
    done = subprocess.run([sys.executable, "-c", GPU_SCRIPT], capture_output=True, text=True, check=True)
    assert done.stdout == "the GPU True\n"
