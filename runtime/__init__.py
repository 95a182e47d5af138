"""What runs the steps: Prefect, the cache policy, worker processes and the local server."""

import os

# Prefect reads these on import, and reports usage unless told not to.
if os.environ.setdefault("PREFECT_SERVER_ANALYTICS_ENABLED", "false").lower() in ("false", "0"):
    os.environ.setdefault("DO_NOT_TRACK", "1")
os.environ.setdefault("PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY", "false")
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
