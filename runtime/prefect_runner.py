"""Run a flow's steps as cached Prefect tasks, and keep the record of what ran and why."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ParamSpec, TypeVar

from prefect import Task
from prefect.cache_policies import NO_CACHE
from prefect.futures import PrefectFuture
from prefect.task_runners import TaskRunner

from nightcast.runtime.caching import Job, Result, Upstream
from nightcast.runtime.keys import explain
from nightcast.runtime.runner import StepRunner
from nightcast.runtime.workers import Workers
from nightcast.schemas.errors import cause_of
from nightcast.store.cache import Cache, read_log
from nightcast.store.refs import Promise, Ref, Written
from nightcast.tasks.step import Call

P = ParamSpec("P")
T = TypeVar("T")

# Short jobs jump the queue, so that one study can finish while another still trains.
AT_ONCE = float("inf")


@dataclass(eq=False)
class _Submitted:
    label: str
    future: PrefectFuture[Result]
    upstream: list["_Submitted"]
    cache: Cache
    written: Written | None = None

    def wait(self) -> Written:
        if self.written is None:
            # Prefect would only say that something upstream failed, and not what or why.
            for earlier in self.upstream:
                earlier.wait()
            self.written = self.cache.find(self.future.result()["key"])
        return self.written


@dataclass
class PrefectRunner(StepRunner):
    name: str  # runs of one name are compared, to say why a step ran
    tasks: TaskRunner[Any]
    cache: Cache
    workers: Workers
    on_progress: Callable[[str, float | None], None]
    refresh: bool
    is_remote: bool  # the tasks run on a cluster, and not in this machine's workers

    def __post_init__(self) -> None:
        super().__init__()
        self._log = self.cache.open_log(self.name)
        self._submitted: list[_Submitted] = []

    def commit(self, name: str, function: Callable[[], T]) -> T:
        return Task(function, name=name, cache_policy=NO_CACHE, persist_result=False)()

    def call_in_worker(self, label: str, function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        return self._in_worker(label, AT_ONCE, False, functools.partial(function, *args, **kwargs))

    def preload(self, module: str) -> None:
        self.workers.preload(module)

    def step_records(self) -> list[dict[str, Any]]:
        for step in self._submitted:
            step.future.wait()
        earlier_logs = [log for log in sorted(self._log.parent.iterdir()) if log.name < self._log.name]
        before = {use["label"]: use["parts"] for log in earlier_logs for use in read_log(log)}
        now = {use["label"]: use["parts"] for use in read_log(self._log)}
        records = []
        for step in self._submitted:
            state, seconds = step.future.state, 0.0
            if state.name == "Cached":
                status, reason = "cached", "its inputs, settings and code are unchanged"
            elif state.is_completed():
                status, seconds = "ran", round(step.future.result()["seconds"], 3)
                reason = (
                    "--refresh was given"
                    if self.refresh
                    else explain(now[step.label], before.get(step.label))
                )
            elif state.is_pending():
                continue  # never started: a step before it failed
            else:
                status, reason = "failed", cause_of(step.future.result(raise_on_failure=False))
            records.append({"name": step.label, "status": status, "reason": reason, "seconds": seconds})
        return records

    def _start(self, call: Call[..., Any], arguments: dict[str, Any], in_worker: bool) -> Promise:
        upstream: list[_Submitted] = []
        for name, value in arguments.items():
            if isinstance(value, Ref) and isinstance(value.promise, _Submitted):
                arguments[name] = Upstream(type(value), len(upstream))
                upstream.append(value.promise)
        execute = None
        if not self.is_remote:
            cost = AT_ONCE if call.cost is None else call.cost
            execute = (
                functools.partial(self._in_worker, call.label, cost, call.is_resident)
                if in_worker
                else _in_this_process
            )
        job = Job(call.step, call.label, arguments, self.cache, self._log, execute)
        parameters = {"job": job, "upstream": [step.future for step in upstream]}
        future = self.tasks.submit(job.as_task(self.refresh), parameters)
        self._submitted.append(_Submitted(call.label, future, upstream, self.cache))
        return self._submitted[-1]

    def _in_worker(self, label: str, cost: float, is_resident: bool, function: Callable[[], T]) -> T:
        try:
            return self.workers.call(
                function,
                cost=cost,
                is_resident=is_resident,
                on_progress=functools.partial(self.on_progress, label),
            )
        finally:
            self.on_progress(label, None)


def _in_this_process(function: Callable[[], T]) -> T:
    return function()
