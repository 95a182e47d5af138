"""Python's cycle collector, set for the processes that Nightcast owns. A caller's own is left alone."""

import atexit
import gc


def collect_seldom() -> None:
    """Imports and tracing make millions of lasting objects, which the default walks again and again."""
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)  # spares the last walk, which takes a second with TensorFlow loaded
