"""A step as a cached Prefect task."""

import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

from prefect import Task
from prefect.cache_policies import CachePolicy
from prefect.context import TaskRunContext

from nightcast.runtime.keys import key_parts
from nightcast.store.cache import Cache, append_log
from nightcast.store.files import digest_value
from nightcast.store.refs import Ref
from nightcast.tasks.step import Step, timed

Result = dict[str, Any]  # {"key", "seconds"}: JSON, so that the cache can be moved and holds no pickle
Execute = Callable[..., Any]

# On a cluster, steps share a process, and TensorFlow's seeds are global to it.
_one_at_a_time = threading.Lock()


class Upstream:
    """Stands in an argument list for the reference that an earlier job will give."""

    def __init__(self, position: int) -> None:
        self.position = position


class Job:
    """One call of a step."""

    def __init__(
        self,
        step: Step[...],
        label: str,
        arguments: list[Any],
        cache: Cache,
        log: Path,
        execute: Execute | None,
    ) -> None:
        self.step, self.label, self.arguments = step, label, arguments
        self.cache, self.log, self.execute = cache, log, execute

    def resolve(self, upstream: list[Result]) -> list[Any]:
        return [
            self.cache.ref(upstream[value.position]["key"]) if isinstance(value, Upstream) else value
            for value in self.arguments
        ]

    def as_task(self, refresh: bool) -> Task[..., Result]:
        return Task(
            _run_job,
            name=self.step.name,
            task_run_name=self.label.replace("{", "{{").replace("}", "}}"),
            description=self.step.function.__doc__,
            cache_policy=_ContentPolicy(),
            refresh_cache=refresh,
            persist_result=True,
            result_storage=self.cache.results,
            result_serializer="json",
        )

    def parameters(self, upstream: list[Any]) -> dict[str, Any]:
        return {"job": self, "upstream": upstream}


class _ContentPolicy(CachePolicy):
    def compute_key(
        self, task_ctx: TaskRunContext, inputs: dict[str, Any], flow_parameters: dict[str, Any], **kwargs: Any
    ) -> str:
        job: Job = inputs["job"]
        parts = key_parts(job.step, job.resolve(inputs["upstream"]))
        key = digest_value(parts)
        append_log(job.log, {"label": job.label, "key": key, "parts": parts})
        # Prefect trusts its record, even when the files behind it are gone.
        if task_ctx.task.refresh_cache or not job.cache.holds(key):
            job.cache.forget(key)
        return key


def _run_job(job: Job, upstream: list[Result]) -> Result:
    arguments = job.resolve(upstream)
    key = digest_value(key_parts(job.step, arguments))
    seconds = 0.0

    def write(out: Path) -> Ref:
        nonlocal seconds
        if job.execute:
            ref, seconds = job.execute(timed, job.step, out, arguments)
        else:
            with _one_at_a_time:
                ref, seconds = timed(job.step, out, arguments)
        return ref

    job.cache.store(key, write)
    return {"key": key, "seconds": seconds}
