"""What the studies of one command share: the artifacts folder, the worker processes and Prefect."""

import functools
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from nightcast.runtime.connection import connect_to_prefect, prepare_prefect
from nightcast.schemas.errors import InputError
from nightcast.schemas.study import Study
from nightcast.store.cache import Cache
from nightcast.store.runs import StudyFolder

if TYPE_CHECKING:
    from prefect.task_runners import TaskRunner

    from nightcast.runtime.runner import StepRunner
    from nightcast.runtime.workers import Workers

T = TypeVar("T")

# Hears (study, step, fraction done) while a worker runs a step; the fraction is None once it has ended.
Listener = Callable[[str, str, float | None], None]

# Threads only wait for workers, so there can be one for every step in flight.
TASK_THREADS = 64

_body: ContextVar[Callable[[], Any]] = ContextVar("body")


class Session:
    """Starts neither workers nor Prefect until a flow needs them."""

    def __init__(
        self,
        studies: Sequence[Study],
        artifacts: str | Path | None = None,
        workers: int | None = None,
        refresh: bool = False,
        listener: Listener | None = None,
    ) -> None:
        if workers is not None and workers < 1:
            raise InputError(f"--workers must be at least 1, not {workers}.")
        self.artifacts = artifacts_folder(artifacts)
        self.cache = Cache(self.artifacts / "cache")
        self.refresh = refresh
        self.listener: Listener = listener or (lambda study, step, fraction: None)
        self._studies, self._count = studies, workers
        self._workers: Workers | None = None
        self._starting = threading.RLock()

    def folder(self, study: Study) -> StudyFolder:
        return study_folder(study, self.artifacts)

    @contextmanager
    def open(self) -> Iterator["Session"]:
        with self.cache.in_use():
            try:
                yield self
            finally:
                if self._workers:
                    self._workers.close()
        if self._workers:
            self.cache.prune()

    @contextmanager
    def starting(self, study: Study, preload: bool = True) -> Iterator[None]:
        """Start the workers and Prefect. They go on starting while the body imports what the flow needs.

        Without `preload`, a worker imports TensorFlow only once it needs it.
        """
        with self._starting:
            if study.models:
                from nightcast.models.kinds import check_models

                check_models(study)
            if not inside_flow():
                prepare_prefect()
            self._start_workers(preload)
            yield

    def flow(self, name: str, study: Study, body: Callable[["StepRunner"], T]) -> T:
        """Call `body` inside a Prefect flow run: the caller's own, if it is in one."""
        with self._starting:
            from prefect import flow

            from nightcast.runtime.prefect_runner import PrefectRunner

            workers = self._start_workers(preload=False)

        def run() -> T:
            on_progress = functools.partial(self.listener, study.name)
            with _task_runner(study) as tasks:
                steps = PrefectRunner(
                    f"{name} {study.name}",
                    tasks,
                    self.cache,
                    workers,
                    on_progress,
                    self.refresh,
                    bool(study.dask),
                )
                try:
                    return body(steps)
                except KeyboardInterrupt:
                    workers.close()  # or the task runner would wait for them
                    raise

        if inside_flow():
            return run()
        with connect_to_prefect() as warnings, ExitStack() as stack:
            # They are about this machine today, so they are no part of the published run.
            for warning in warnings:
                print(f"Warning: {warning}", file=sys.stderr)
            stack.callback(_body.reset, _body.set(run))
            return flow(name=name, flow_run_name=study.name, persist_result=False)(_call_body)()

    def _start_workers(self, preload: bool) -> "Workers":
        from nightcast.models.defaults import likely_learners
        from nightcast.runtime.workers import Workers, cpu_count

        if self._workers is None:
            learners = [
                model for study in self._studies if not study.dask for model in likely_learners(study)
            ]

            def slow_imports(is_resident: bool) -> list[str]:
                models = [model for model in learners if preload and model.is_resident == is_resident]
                return sorted({module for model in models for module in model.slow_imports})

            count = self._count or max(1, min(cpu_count(), len(learners)))
            self._workers = Workers(
                count,
                ["nightcast.tasks.train", "nightcast.tasks.forecast", *slow_imports(False)],
                slow_imports(True),
            )
        return self._workers


def _call_body() -> Any:
    # Dask pickles the flow with every task, so it cannot be a closure over the session.
    return _body.get()()


def artifacts_folder(artifacts: str | Path | None) -> Path:
    folder = Path(artifacts or "artifacts").expanduser().absolute()
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Give --artifacts a folder.")
    return folder


def study_folder(study: Study, artifacts: str | Path | None) -> StudyFolder:
    return StudyFolder(artifacts_folder(artifacts) / study.name)


def inside_flow() -> bool:
    context = sys.modules.get("prefect.context")
    flow_run = getattr(context, "FlowRunContext", None)
    return flow_run is not None and flow_run.get() is not None


def _task_runner(study: Study) -> "TaskRunner[Any]":
    if not study.dask:
        from prefect.task_runners import ThreadPoolTaskRunner

        return ThreadPoolTaskRunner(max_workers=TASK_THREADS)
    try:
        from prefect_dask import DaskTaskRunner
    except ImportError:
        raise InputError(
            'The "dask" setting needs an extra: install Nightcast with `pip install ".[dask]"`.'
        ) from None
    return DaskTaskRunner(address=study.dask)
