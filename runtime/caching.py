"""A step as a cached Prefect task."""

import functools
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from prefect import Task
from prefect.cache_policies import CachePolicy
from prefect.context import TaskRunContext

from nightcast.runtime.keys import key_parts
from nightcast.store.cache import Cache, append_log
from nightcast.store.files import digest_value, remove
from nightcast.store.refs import Ref
from nightcast.tasks.step import Step, timed

Result = dict[str, Any]  # {"key", "seconds"}: JSON, so that the cache can be moved and holds no pickle
Execute = Callable[[Callable[[], Any]], Any]

# On a cluster, steps share a process, and TensorFlow's seeds are global to it.
_one_at_a_time = threading.Lock()


class Upstream(NamedTuple):
    """Stands among the arguments for the output that an earlier job will give."""

    output: type[Ref]
    position: int


class Job:
    """One call of a step. It is no dataclass, which Prefect would take apart and search for futures."""

    def __init__(
        self,
        step: Step[..., Any],
        label: str,
        arguments: dict[str, Any],
        cache: Cache,
        log: Path,
        execute: Execute | None,
    ) -> None:
        self.step, self.label, self.arguments = step, label, arguments
        self.cache, self.log, self.execute = cache, log, execute
        self._parts: dict[str, str] | None = None

    def resolve(self, upstream: list[Result]) -> dict[str, str]:
        """Put the earlier jobs' outputs among the arguments, once, and give the parts of the key."""
        if self._parts is None:
            for name, value in self.arguments.items():
                if isinstance(value, Upstream):
                    self.arguments[name] = value.output(self.cache.find(upstream[value.position]["key"]))
            self._parts = key_parts(self.step, self.arguments)
            append_log(
                self.log, {"label": self.label, "key": digest_value(self._parts), "parts": self._parts}
            )
        return self._parts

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


class _ContentPolicy(CachePolicy):
    def compute_key(
        self, task_ctx: TaskRunContext, inputs: dict[str, Any], flow_parameters: dict[str, Any], **kwargs: Any
    ) -> str:
        job: Job = inputs["job"]
        key = digest_value(job.resolve(inputs["upstream"]))
        # Prefect trusts its record, even when the files behind it are gone.
        if not job.cache.holds(key):
            remove(job.cache.results / key)
        return key


def _run_job(job: Job, upstream: list[Result]) -> Result:
    key, seconds = digest_value(job.resolve(upstream)), 0.0

    def write(out: Path) -> Ref:
        nonlocal seconds
        ref, seconds = (job.execute or _alone)(functools.partial(timed, job.step, out, job.arguments))
        return ref

    job.cache.store(key, write)
    return {"key": key, "seconds": seconds}


def _alone(function: Callable[[], Any]) -> Any:
    with _one_at_a_time:
        return function()
