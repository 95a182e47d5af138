"""How the large libraries are first imported. This module imports none of them."""

import os
import random
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from nightcast.models import worker


@contextmanager
def importing_keras() -> Iterator[None]:
    """Within this, a first import of Keras takes TensorFlow whatever keras.json says, and prints nothing."""
    with ExitStack() as stack:
        if "keras" not in sys.modules:
            stack.callback(random.setstate, random.getstate())  # its libraries draw numbers as they load
            stack.enter_context(environment_variable("KERAS_BACKEND", "tensorflow"))
            if not os.environ.get("NIGHTCAST_DEBUG"):
                stack.enter_context(_standard_error_discarded())
        yield


@contextmanager
def importing_tensorflow() -> Iterator[None]:
    """TensorFlow loads Keras if it can, which doubles the wait. In a worker, Keras waits until it is needed."""
    with importing_keras(), as_if_absent("keras"):
        yield


@contextmanager
def as_if_absent(library: str) -> Iterator[bool]:
    """In a worker that has not loaded a library, hide it from those that would load it only because they can."""
    is_hidden = worker.owns_process and library not in sys.modules
    if is_hidden:
        sys.modules[library] = None  # type: ignore[assignment]
    try:
        yield is_hidden
    finally:
        if is_hidden:
            del sys.modules[library]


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
