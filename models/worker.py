"""What the process that runs a model tells it: how many cores to use, and where progress goes."""

import os
from collections.abc import Callable

threads: int = os.cpu_count() or 1
report_progress: Callable[[float], object] = float  # takes the fraction done; by default nobody listens
