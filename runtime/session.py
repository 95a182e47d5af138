"""What the studies of one command share: the artifacts folder, the worker processes and Prefect."""

import functools
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from nightcast.runtime.connection import connect_to_prefect, prepare_prefect
from nightcast.schemas.errors import InputError, missing_extra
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
OWN_FLOWS = ("nightcast-run", "nightcast-retrain", "nightcast-predict")  # those that deployments run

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
        keeps_workers: bool = False,
    ) -> None:
        """With `keeps_workers`, it takes over the last such session's workers, and leaves them to the next."""
        if workers is not None and workers < 1:
            raise InputError(f"--workers must be at least 1, not {workers}.")
        self.artifacts = artifacts_folder(artifacts)
        self.cache = Cache(self.artifacts / "cache")
        self.refresh = refresh
        self.listener: Listener = listener or (lambda study, step, fraction: None)
        self._studies, self._count = studies, workers
        self._keeps_workers = keeps_workers and not _inside_own_flow()
        self._workers: Workers | None = None
        self._starting = threading.RLock()

    def folder(self, study: Study) -> StudyFolder:
        return study_folder(study, self.artifacts)

    @contextmanager
    def open(self) -> Iterator["Session"]:
        # Importing polars has the system resume a wait after Ctrl-C, which would then go unheard until a step ends.
        signal.siginterrupt(signal.SIGINT, True)
        with self.cache.in_use():
            try:
                yield self
            except KeyboardInterrupt:
                self._keeps_workers = False  # they may be in the middle of a job
                raise
            finally:
                self._release_workers()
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
        """Call `body` inside a Prefect flow run: a deployment's own, or else a new one."""
        with self._starting:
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
            return as_subflow(name, study, run)
        with connect_to_prefect() as warnings:
            # They are about this machine today, so they are no part of the published run.
            for warning in warnings:
                print(f"Warning: {warning}", file=sys.stderr)
            return _as_flow(name, study, run)

    def _start_workers(self, preload: bool) -> "Workers":
        from nightcast.models.defaults import likely_learners
        from nightcast.runtime import standby
        from nightcast.runtime.workers import Workers, cpu_count

        if self._workers is None:
            learners = [
                model for study in self._studies if not study.dask for model in likely_learners(study)
            ]

            def slow_imports(is_resident: bool) -> list[str]:
                models = [model for model in learners if preload and model.is_resident == is_resident]
                return sorted({module for model in models for module in model.slow_imports})

            count = self._count or max(1, min(cpu_count(), len(learners)))
            modules = ["nightcast.tasks.train", "nightcast.tasks.forecast", *slow_imports(False)]
            if self._keeps_workers:
                is_exact = self._count is not None
                self._workers = standby.take(count, is_exact, modules, slow_imports(True), self._studies)
            else:
                self._workers = Workers(count, modules, slow_imports(True))
        return self._workers

    def _release_workers(self) -> None:
        if self._workers and self._keeps_workers:
            from nightcast.runtime import standby

            standby.keep(self._workers)
        elif self._workers:
            self._workers.close()


def as_subflow(name: str, study: Study, body: Callable[[], T]) -> T:
    """Call `body`: as a subflow if this is a flow of the user's, and otherwise directly."""
    return _as_flow(name, study, body) if inside_flow() and not _inside_own_flow() else body()


def _as_flow(name: str, study: Study, body: Callable[[], T]) -> T:
    from prefect import flow

    token = _body.set(body)
    try:
        return flow(name=name, flow_run_name=study.name, persist_result=False)(_call_body)()
    finally:
        _body.reset(token)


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
    return _current_flow_run() is not None


def _inside_own_flow() -> bool:
    flow_run = _current_flow_run()
    return flow_run is not None and getattr(flow_run.flow, "name", None) in OWN_FLOWS


def _current_flow_run() -> Any:
    """Prefect's context, found without importing Prefect."""
    context = getattr(sys.modules.get("prefect.context"), "FlowRunContext", None)
    return context.get() if context else None


def _task_runner(study: Study) -> "TaskRunner[Any]":
    if not study.dask:
        from prefect.task_runners import ThreadPoolTaskRunner

        return ThreadPoolTaskRunner(max_workers=TASK_THREADS)
    try:
        from prefect_dask import DaskTaskRunner
    except ImportError:
        raise missing_extra('The "dask" setting', "dask") from None
    return DaskTaskRunner(address=study.dask)
