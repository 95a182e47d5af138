"""One run's steps: submit them to Prefect, and keep the account of what ran and why."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from prefect import Task
from prefect.cache_policies import NO_CACHE
from prefect.futures import PrefectFuture
from prefect.task_runners import TaskRunner

from nightcast.runtime.caching import Job, Result, Upstream
from nightcast.runtime.keys import explain
from nightcast.runtime.session import Session
from nightcast.schemas.errors import cause_of
from nightcast.store.cache import read_log
from nightcast.store.refs import Ref
from nightcast.tasks.step import Step

T = TypeVar("T")

# Short jobs jump the queue, so that one study can finish while another still trains.
AT_ONCE = float("inf")


@dataclass(frozen=True, eq=False)
class Pending:
    """A submitted step. As an argument of another step, it becomes its `Ref`."""

    label: str
    future: PrefectFuture[Result]


class Work:
    def __init__(
        self, session: Session, study: str, flow: str, runner: TaskRunner[Any], remote: bool
    ) -> None:
        self._session, self._study, self._runner, self._remote = session, study, runner, remote
        self._log = session.cache.open_log(f"{flow} {study}")
        self._submitted: list[Pending] = []
        self.failures: dict[str, str] = {}  # why each model that was dropped failed

    def run(self, step: Step[...], *arguments: Any, label: str | None = None) -> Ref:
        """Run a light step in this process, and wait for it."""
        return self.wait(self._submit(step, label or step.name, arguments, None))

    def submit(
        self, step: Step[...], *arguments: Any, label: str | None = None, cost: float | None = AT_ONCE
    ) -> Pending:
        """Queue a step for a worker process, costlier steps first; with no cost, for this process."""
        return self._submit(step, label or step.name, arguments, cost)

    def wait(self, pending: Pending) -> Ref:
        return self._session.cache.ref(pending.future.result()["key"])

    def survivors(self, pendings: Mapping[str, Pending]) -> dict[str, Ref]:
        """Wait for a step of each model. A model that fails, here or upstream, is noted and left out."""
        done = {}
        for model, pending in pendings.items():
            pending.future.wait()
            if pending.future.state.is_completed():
                done[model] = self.wait(pending)
            elif model not in self.failures:
                self.failures[model] = self._first_error(model)
        return done

    def always(self, name: str, function: Callable[[], T]) -> T:
        """Run something that changes the world outside the cache, as a task that is never cached."""
        return Task(function, name=name, cache_policy=NO_CACHE, persist_result=False)()

    def in_worker(self, label: str, cost: float, function: Callable[..., T], *arguments: Any) -> T:
        tell = functools.partial(self._session.listener, self._study, label)
        try:
            return self._session.workers().call(function, *arguments, cost=cost, on_progress=tell)
        finally:
            tell(None)

    def steps(self) -> list[dict[str, Any]]:
        """Every finished step with its status and the reason, for run.json."""
        *earlier, _ = [log for log in sorted(self._log.parent.iterdir()) if log.name <= self._log.name]
        before = {use["label"]: use["parts"] for log in earlier for use in read_log(log)}
        for pending in self._submitted:
            pending.future.wait()
        now = {use["label"]: use["parts"] for use in read_log(self._log)}
        steps = []
        for pending in self._submitted:
            state, seconds = pending.future.state, 0.0
            if state.name == "Cached":
                status, reason = "cached", "its inputs, settings and code are unchanged"
            elif state.is_completed():
                status, seconds = "ran", round(pending.future.result()["seconds"], 3)
                reason = explain(now[pending.label], before.get(pending.label))
                reason = "--refresh was given" if self._session.refresh else reason
            elif state.is_pending():
                continue  # never started: a step before it failed
            else:
                status, reason = "failed", _describe(pending)
            steps.append({"name": pending.label, "status": status, "reason": reason, "seconds": seconds})
        return steps

    def _submit(self, step: Step[...], label: str, arguments: tuple[Any, ...], cost: float | None) -> Pending:
        upstream = [value for value in arguments if isinstance(value, Pending)]
        marked = [
            Upstream(upstream.index(value)) if isinstance(value, Pending) else value for value in arguments
        ]
        execute = None if self._remote else functools.partial(self._execute, label, cost)
        job = Job(step, label, marked, self._session.cache, self._log, execute)
        parameters = job.parameters([pending.future for pending in upstream])
        self._submitted.append(
            Pending(label, self._runner.submit(job.as_task(self._session.refresh), parameters))
        )
        return self._submitted[-1]

    def _execute(self, label: str, cost: float | None, function: Callable[..., T], *arguments: Any) -> T:
        return function(*arguments) if cost is None else self.in_worker(label, cost, function, *arguments)

    def _first_error(self, model: str) -> str:
        own = (pending for pending in self._submitted if pending.label.split(":")[1:2] == [model])
        for pending in own:
            pending.future.wait()
            if not pending.future.state.is_completed():
                if isinstance(error := pending.future.result(raise_on_failure=False), OSError):
                    raise error  # a full disk is not the model's fault
                return _describe(pending)
        return "a step that it needs failed"


def _describe(pending: Pending) -> str:
    return cause_of(pending.future.result(raise_on_failure=False))
