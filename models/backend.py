"""How Keras is first imported. This module imports neither it nor TensorFlow."""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path


@contextmanager
def importing_keras() -> Iterator[None]:
    """Within this, a first import of Keras takes TensorFlow whatever keras.json says, and prints nothing."""
    with ExitStack() as stack:
        if "keras" not in sys.modules:
            stack.enter_context(environment_variable("KERAS_BACKEND", "tensorflow"))
            if not os.environ.get("NIGHTCAST_DEBUG"):
                stack.enter_context(_standard_error_discarded())
        yield


@contextmanager
def environment_variable(name: str, value: str) -> Iterator[None]:
    before = os.environ.get(name)
    os.environ[name] = value
    try:
        yield
    finally:
        if before is None:
            del os.environ[name]
        else:
            os.environ[name] = before


@contextmanager
def _standard_error_discarded() -> Iterator[None]:
    """TensorFlow's native code writes to the descriptor as it loads, at any log level."""
    kept = os.dup(2)
    try:
        with Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        yield
    finally:
        os.dup2(kept, 2)
        os.close(kept)
