"""Keras networks and their trainer. Importing anything here loads TensorFlow, which takes seconds."""

from nightcast.models.backend import importing_keras
from nightcast.schemas.errors import TrainingError

with importing_keras():
    import keras

if keras.backend.backend() != "tensorflow":
    raise TrainingError(
        f"Networks need Keras on TensorFlow, and this process has loaded it on {keras.backend.backend()}. "
        "Use the `nightcast` command, or set KERAS_BACKEND=tensorflow before Python starts."
    )
