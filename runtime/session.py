"""What the studies of one command share: the artifacts folder, the worker processes and Prefect."""

import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from nightcast.runtime.connection import connect_to_prefect, prepare_prefect
from nightcast.schemas.errors import InputError
from nightcast.schemas.models import LOCAL, NETWORKS
from nightcast.schemas.study import Study
from nightcast.store.cache import Cache
from nightcast.store.runs import StudyFolder

if TYPE_CHECKING:
    from prefect.task_runners import TaskRunner

    from nightcast.runtime.work import Work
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
        self.warnings: list[str] = []  # for the user, about the command as a whole
        self.expects_networks = True  # if not, a worker imports TensorFlow only once it needs it
        self.listener: Listener = listener or (lambda study, step, fraction: None)
        self._studies, self._count = studies, workers
        self._workers: Workers | None = None
        self._starting = threading.RLock()

    def folder(self, study: Study) -> StudyFolder:
        return StudyFolder(self.artifacts / study.name)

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

    def workers(self) -> "Workers":
        with self._starting:
            if self._workers is None:
                from nightcast.runtime.workers import Workers, cpu_count

                local = [study for study in self._studies if not study.dask]
                kinds = [kind for study in local for kind in _learned_kinds(study)]
                preload = ["nightcast.tasks.train", "nightcast.tasks.forecast"]
                if self.expects_networks and any(kind in NETWORKS for kind in kinds):
                    preload.append("nightcast.models.networks.trainer")
                self._workers = Workers(self._count or max(1, min(cpu_count(), len(kinds))), preload)
            return self._workers

    def flow(self, name: str, study: Study, body: Callable[["Work"], T]) -> T:
        """Call `body` inside a Prefect flow run: the caller's own, if it is in one."""
        with self._starting:
            self.workers()  # first, so that their imports overlap with Prefect's start
            if not inside_flow():
                prepare_prefect()
            from prefect import flow

            # The steps' libraries load while the server starts.
            from nightcast.flows import fitting  # noqa: F401
            from nightcast.runtime.work import Work

        def run() -> T:
            with _task_runner(study) as runner:
                try:
                    return body(Work(self, study.name, name, runner, remote=bool(study.dask)))
                except KeyboardInterrupt:
                    self.workers().close()  # or the runner would wait for them
                    raise

        if inside_flow():
            return run()
        with connect_to_prefect() as warnings, ExitStack() as stack:
            self.warnings.extend(warning for warning in warnings if warning not in self.warnings)
            stack.callback(_body.reset, _body.set(run))
            return flow(name=name, flow_run_name=study.name, persist_result=False)(_call_body)()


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


def _learned_kinds(study: Study) -> list[str]:
    if study.models is None:
        return ["ridge", "trees"] if study.effort == "low" else ["ridge", "trees", "mlp", "gru"]
    return [spec.kind for spec in study.models.values() if spec.kind not in LOCAL]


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
