"""The five studies as their tutorials run them: pandas, scikit-learn and stock `fit` and `predict`.

    python benchmarks/plain_keras.py DATA_DIR [STUDY ...]

Prints a line of JSON for each network. It uses nothing of Nightcast, which is timed against it.
"""

import json
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import keras
import numpy as np
import pandas as pd
from keras import layers
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.preprocessing import MinMaxScaler


@dataclass(frozen=True)
class Recipe:
    layer: type[layers.Layer]
    units: tuple[int, ...]
    epochs: int
    optimizer: str = "adam"
    batch_size: int = 32
    activation: str = "tanh"
    dropout: float = 0.0
    flatten: bool = False
    classes: int = 0


BITCOIN = {"units": (128, 256, 128, 64), "epochs": 10, "activation": "relu"}
STUDIES = {
    "mastercard": {
        "lstm": Recipe(layers.LSTM, (125,), 50, "rmsprop"),
        "gru": Recipe(layers.GRU, (125,), 50, "rmsprop"),
    },
    "google": {"lstm": Recipe(layers.LSTM, (50,) * 4, 100, dropout=0.2)},
    "bitcoin": {
        "mlp": Recipe(layers.Dense, **BITCOIN),
        "rnn": Recipe(layers.SimpleRNN, **BITCOIN, flatten=True),
        "lstm": Recipe(layers.LSTM, **BITCOIN),
        "gru": Recipe(layers.GRU, **BITCOIN),
    },
    "beijing": {"lstm": Recipe(layers.LSTM, (64,), 10, batch_size=16, dropout=0.2)},
    "iris": {"mlp": Recipe(layers.Dense, (3,), 50, "sgd", batch_size=105, activation="relu", classes=3)},
}


def load(study: str, folder: Path) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Training inputs, training targets and test inputs."""
    if study == "iris":
        train, test = (pd.read_csv(folder / f"iris_{part}.csv") for part in ("train", "test"))
        labels, _ = pd.factorize(train.pop("species"), sort=True)
        return train.to_numpy("float32"), labels, test[train.columns].to_numpy("float32")
    if study == "mastercard":
        high = pd.read_csv(folder / "Mastercard_stock_history.csv", index_col=0, parse_dates=True)["High"]
        return windows(high["2016":"2020"], high["2021":], 60)
    if study == "google":
        files = (folder / f"Google_Stock_Price_{part}.csv" for part in ("Train", "Test"))
        return windows(*(pd.read_csv(file)["Open"] for file in files), 60)
    if study == "bitcoin":
        price = pd.read_csv(folder / "Bitcoin.csv", index_col=0, parse_dates=True)["BTC-USD"]
        return windows(price[:"2019"], price["2020":], 60)
    table = pd.read_csv(folder / "PRSA_data_2010.1.1-2014.12.31.csv")
    return windows(table.PRES[table.year < 2014], table.PRES[table.year == 2014], 7)


def windows(train: pd.Series, test: pd.Series, lookback: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    values = np.concatenate([train, test])[:, None]
    scaled = MinMaxScaler().fit(values[: len(train)]).transform(values).astype("float32")
    x = sliding_window_view(scaled[:-1, 0], lookback)[..., None].copy()
    return x[: -len(test)], scaled[lookback : len(train)], x[-len(test) :]


def build(recipe: Recipe, shape: tuple[int, ...]) -> keras.Model:
    inputs = keras.Input(shape)
    x = layers.Flatten()(inputs) if recipe.layer is layers.Dense else inputs
    for depth, units in enumerate(recipe.units, start=1):
        sequences = recipe.flatten or depth < len(recipe.units)
        options = {} if recipe.layer is layers.Dense else {"return_sequences": sequences}
        x = recipe.layer(units, activation=recipe.activation, **options)(x)
        if recipe.dropout:
            x = layers.Dropout(recipe.dropout)(x)
    return keras.Model(
        inputs, layers.Dense(recipe.classes or 1)(layers.Flatten()(x) if recipe.flatten else x)
    )


def fit(network: keras.Model, recipe: Recipe, x: np.ndarray, y: np.ndarray) -> dict[str, float]:
    start = time.perf_counter()
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True) if recipe.classes else "mse"
    network.compile(recipe.optimizer, loss)
    history = network.fit(x, y, recipe.batch_size, recipe.epochs, verbose=0).history
    return {"seconds": time.perf_counter() - start, "loss": history["loss"][-1]}


def main(folder: str, *studies: str) -> None:
    for study in studies or STUDIES:
        x, y, x_test = load(study, Path(folder))
        for name, recipe in STUDIES[study].items():
            keras.utils.set_random_seed(455)
            network = build(recipe, x.shape[1:])
            result = fit(network, recipe, x, y)
            network.predict(x_test, verbose=0)
            print(json.dumps({"name": f"{study}/{name}", **result}), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
