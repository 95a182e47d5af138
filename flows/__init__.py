"""Prefect flows: the wiring of the steps."""

import nightcast.runtime  # noqa: F401  (turns usage reporting off before Prefect loads)
