"""Time Nightcast beside stock Keras, and print the ratios. Run it on an otherwise idle machine.

python benchmarks/training.py DATA_DIR [--parts networks shapes pipeline] [--studies NAME ...]
"""

import argparse
import json
import os
import tempfile
import time
from pathlib import Path
from statistics import geometric_mean

import keras
import numpy as np
import plain_keras
import tensorflow as tf
from keras import layers
from loky import cpu_count
from plain_keras import STUDIES, Recipe
from timing import time_python

from nightcast.models.networks.trainer import Examples, Trainer
from nightcast.models.tensorflow_setup import configure
from nightcast.runtime.garbage import collect_seldom
from nightcast.runtime.workers import KEEP_BUFFERS

HERE = Path(__file__).resolve().parent
PARTS = ("networks", "shapes", "pipeline")

# Shapes unlike the studies', on random data: name -> (recipe, lookback). The small ones run for more
# epochs, so that each is a fit of some length.
SHAPE_ROWS, SHAPE_INPUTS = 4096, 8
SHAPES = {
    f"{cell.__name__} {units} x {lookback}": (Recipe(cell, (units,), epochs, batch_size=128), lookback)
    for cell in (layers.SimpleRNN, layers.LSTM, layers.GRU)
    for units, lookback, epochs in [(32, 24, 50), (32, 168, 20), (200, 24, 20), (200, 168, 5)]
}


def fit_fast(network: keras.Model, recipe: Recipe, x: np.ndarray, y: np.ndarray) -> dict[str, float]:
    def gather(arrays: dict[str, tf.Tensor], indices: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        return tf.gather(arrays["x"], indices), tf.gather(arrays["y"], indices)

    start = time.perf_counter()
    trainer = Trainer(
        network,
        Examples({"x": x, "y": y}, gather),
        optimizer=recipe.optimizer,
        learning_rate=None,
        loss="mse",
        batch_size=recipe.batch_size,
    )
    losses = [trainer.train(np.random.default_rng(n).permutation(len(x))) for n in range(recipe.epochs)]
    return {"seconds": time.perf_counter() - start, "loss": losses[-1]}


def fit_here(trainer: str, name: str, folder: Path) -> dict[str, float]:
    if trainer == "nightcast":  # as in a worker
        collect_seldom()
        configure(cpu_count())
    keras.utils.set_random_seed(455)
    if name in SHAPES:
        recipe, lookback = SHAPES[name]
        x = np.random.default_rng(0).random((SHAPE_ROWS, lookback, SHAPE_INPUTS), dtype="float32")
        y = x[:, -3:, :1].mean(axis=1)
    else:
        study, model = name.split("/")
        recipe, (x, y, _) = STUDIES[study][model], plain_keras.load(study, folder)
    fit = fit_fast if trainer == "nightcast" else plain_keras.fit
    return fit(plain_keras.build(recipe, x.shape[1:]), recipe, x, y)


def fit_apart(trainer: str, name: str, folder: Path) -> dict[str, float]:
    environment = os.environ | (KEEP_BUFFERS if trainer == "nightcast" else {})
    return json.loads(time_python(__file__, folder, "--fit", trainer, name, env=environment).output)


def compare(title: str, names: list[str], folder: Path, measured: dict[str, dict]) -> None:
    """Print a table of fits. Stock fits that are not in `measured` are run now."""
    print(f"\n{title:<22}{'stock s':>9}{'Nightcast s':>13}{'ratio':>8}{'stock loss':>13}{'our loss':>11}")
    ratios = []
    for name in names:
        stock = measured.get(name) or fit_apart("stock", name, folder)
        ours = fit_apart("nightcast", name, folder)
        ratios.append(stock["seconds"] / ours["seconds"])
        times = f"{stock['seconds']:>9.1f}{ours['seconds']:>13.1f}{ratios[-1]:>7.2f}x"
        print(f"{name:<22}{times}{stock['loss']:>13.2e}{ours['loss']:>11.2e}", flush=True)
    if ratios:
        print(f"geometric mean {geometric_mean(ratios):.2f}x, least {min(ratios):.2f}x", flush=True)


def time_pipeline(studies: list[str], folder: Path) -> float:
    files = [HERE.parent / "examples" / f"{study}.yaml" for study in studies]
    with tempfile.TemporaryDirectory() as artifacts:
        run = time_python("-m", "nightcast", "run", *files, "--data-dir", folder, "--artifacts", artifacts)
    print(run.output, flush=True)
    return run.seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of the five studies' CSV files")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--studies", nargs="+", choices=STUDIES, default=list(STUDIES))
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=list(SHAPES), metavar="NAME")
    parser.add_argument("--fit", nargs=2, help=argparse.SUPPRESS)  # how a fit gets a process of its own
    options = parser.parse_args()
    folder = options.data.resolve()
    if options.fit:
        print(json.dumps(fit_here(*options.fit, folder)))
        return

    print(f"{cpu_count()} cores, TensorFlow {tf.__version__}, Keras {keras.__version__}", flush=True)
    if {"networks", "pipeline"} & set(options.parts):
        script, _, _, output = time_python(HERE / "plain_keras.py", folder, *options.studies)
        stock = {result["name"]: result for result in map(json.loads, output.splitlines())}
        print(f"plain Keras script: {script:.1f} s", flush=True)
    if "networks" in options.parts:
        compare("network", [name for name in stock if not name.endswith("/mlp")], folder, stock)
    if "pipeline" in options.parts:
        seconds = time_pipeline(options.studies, folder)
        print(
            f"\nnightcast run: {seconds:.1f} s, {seconds / script:.0%} of the plain Keras script", flush=True
        )
    if "shapes" in options.parts:
        compare("units x lookback", options.shapes, folder, {})


if __name__ == "__main__":
    main()
