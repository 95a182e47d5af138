import os
import sys

import pytest

from nightcast.runtime.workers import Workers
from nightcast.schemas.errors import TrainingError


def test_a_worker_that_dies_fails_its_own_job_and_is_replaced_and_none_imports_prefect():
    workers = Workers(
        1, preload=["nightcast.tasks.train", "nightcast.tasks.forecast", "nightcast.tasks.issue"]
    )

    def call(function, *arguments):
        return workers.call(function, *arguments, cost=1, on_progress=lambda fraction: None)

    try:
        first = call(os.getpid)
        with pytest.raises(TrainingError, match="died"):
            call(os._exit, 1)
        assert call(os.getpid) not in (first, os.getpid())
        with pytest.raises(TimeoutError, match="its own"):
            call(exec, "raise TimeoutError('its own')")
        modules = call(lambda: list(sys.modules))
        assert "nightcast.tasks.train" in modules and not {"prefect", "tensorflow"} & set(modules)
    finally:
        workers.close()
