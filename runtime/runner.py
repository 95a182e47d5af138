"""What a flow runs its steps with."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any, ParamSpec, TypeVar

from nightcast.schemas.errors import cause_of, is_disk_fault
from nightcast.store.refs import Promise, Ref
from nightcast.tasks.step import Call, Step

P = ParamSpec("P")
R = TypeVar("R", bound=Ref)
T = TypeVar("T")


class StepRunner(ABC):
    def __init__(self) -> None:
        self.failures: dict[str, str] = {}  # by model: why one of its steps failed
        self.unavailable: dict[str, str] = {}  # by model: why it could not be tried on this machine today

    def run(self, step: Step[P, R] | Call[P, R], /, *args: P.args, **kwargs: P.kwargs) -> R:
        """Run a light step in this process, and wait for it."""
        call = step if isinstance(step, Call) else step.named()
        return call.step.output(self._start(call, call.step.bind(*args, **kwargs), in_worker=False).wait())

    def submit(self, step: Step[P, R] | Call[P, R], /, *args: P.args, **kwargs: P.kwargs) -> R:
        """Queue a heavy step for a worker process. If it fails, whatever reads its output raises the error."""
        call = step if isinstance(step, Call) else step.named()
        return call.step.output(self._start(call, call.step.bind(*args, **kwargs), in_worker=True))

    def collect_successful(self, outputs: Mapping[str, R]) -> dict[str, R]:
        """Wait for a step of each model. A model that fails, here or upstream, is noted and left out."""
        done = {}
        for model, output in outputs.items():
            try:
                output.wait()
            except Exception as error:
                if is_disk_fault(error):
                    raise
                self.failures.setdefault(model, cause_of(error))
            else:
                done[model] = output
        return done

    def commit(self, name: str, function: Callable[[], T]) -> T:
        """Run something that changes the world outside the cache, and so is never cached."""
        return function()

    def call_in_worker(self, label: str, function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        return function(*args, **kwargs)

    def preload(self, module: str) -> None:  # noqa: B027 (there may be no worker)
        """Have a worker with nothing else to do import a module that `call_in_worker` will need."""

    def step_records(self) -> list[dict[str, Any]]:
        """Every finished step with its status and the reason, for run.json."""
        return []

    @abstractmethod
    def _start(self, call: Call[..., Any], arguments: dict[str, Any], in_worker: bool) -> Promise: ...
