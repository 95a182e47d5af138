"""What the process that runs a model tells it: how many cores to use, and where progress goes."""

import os
from collections.abc import Callable


def _ignore(fraction: float) -> None:
    """By default nobody listens."""


cores: int = os.cpu_count() or 1  # the machine's
threads: int = cores  # this process's share of them
report_progress: Callable[[float], None] = _ignore
# False in a caller's own process, whose libraries keep the settings that the caller gave them.
owns_process = False
