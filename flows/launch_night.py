"""Start the `retrain` flow under its study's lock, unless nothing is new."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import TYPE_CHECKING, NoReturn

from nightcast.flows.delivering import delivering
from nightcast.nightly.continuity import check_fresh, check_identity
from nightcast.runtime.blocks import read_secret_block
from nightcast.runtime.session import Session, inside_flow
from nightcast.schemas.data import FILE_KEYS
from nightcast.schemas.deadline import clock_reading
from nightcast.schemas.errors import NightcastError, TrainingError
from nightcast.schemas.registry import Event, State
from nightcast.schemas.study import Study
from nightcast.store.files import digest_value
from nightcast.store.registry import NightResult, Registry
from nightcast.store.results import RunResult
from nightcast.store.sources import Sources, gather_sources

if TYPE_CHECKING:
    from nightcast.runtime.runner import StepRunner


def launch_retrain(session: Session, study: Study, accept: bool = False) -> NightResult:
    folder = session.folder(study)
    registry = Registry(folder.root)
    with folder.writing():
        with _failing_in_a_flow(session, study):
            registry.recover()
            check_identity(study, before := registry.state())
        with delivering(study, registry.live, again=session.refresh):
            return _publish_night(session, study, registry, before, accept)


def _publish_night(
    session: Session, study: Study, registry: Registry, before: State | None, accept: bool
) -> NightResult:
    with _failing_in_a_flow(session, study):
        sources = gather_sources(
            study.data,
            session.cache.downloads,
            may_lack_inputs=before is not None,
            read_block=read_secret_block,
        )
        receipt = _night_receipt(study, sources)
        is_forced = session.refresh or accept or not (registry.live / "forecast.csv").exists()
        idle = before if before and before.receipt == receipt and not is_forced else None
        if idle and not inside_flow():
            check_fresh(idle, datetime.now(UTC))
            return registry.result(changed=False)
        with session.starting(study, preload=not idle):
            from nightcast.flows.retrain import NightOptions, repeat, retrain
            from nightcast.runtime.announcing import (
                announce_leaderboard,
                announce_night,
                announcing_failure,
            )

    def flow(steps: "StepRunner") -> NightResult:
        with announcing_failure(study.name):
            if idle:
                repeat(steps, study, sources, registry, idle)
                result, events = registry.result(changed=False), list[Event]()
            else:
                result, events = retrain(
                    steps, study, sources, registry, NightOptions(receipt, accept, session.refresh)
                )
            if result.changed:
                announce_leaderboard(study.name, RunResult(result.folder).metrics)
                announce_night(study.name, result.decision, result.state.drift, events)
            if failures := [event.reason for event in events if event.event == "failed"]:
                raise TrainingError(
                    f"{' '.join(failures)} {result.state.champion} has issued the forecast even so."
                )
            if before and result.state.origin == before.origin:
                check_fresh(result.state, datetime.now(UTC))
            return result

    return session.flow("nightcast-retrain", study, flow)


def _night_receipt(study: Study, sources: Sources) -> str:
    """Neither an upgrade nor a move of the files is a reason to issue a forecast."""
    settings = study.model_dump_json(
        exclude={"data": set(FILE_KEYS), "code_dir": True, "deliver": True}, exclude_defaults=True
    )
    parts = [settings, sources.digest]
    if study.user_models:
        from nightcast.models.kinds import check_models, digest_user_code

        check_models(study)
        parts.append(digest_user_code(study))
    return digest_value([*parts, *clock_reading(study.horizon, study.as_of)])


@contextmanager
def _failing_in_a_flow(session: Session, study: Study) -> Iterator[None]:
    try:
        yield
    except (NightcastError, OSError) as error:
        _fail(session, study, error)


def _fail(session: Session, study: Study, error: Exception) -> NoReturn:
    """Raise an error from before the flow, inside a flow run if there is a server to hear of it."""
    from prefect.settings import get_current_settings

    from nightcast.runtime.announcing import announcing_failure

    def flow(_: "StepRunner") -> None:
        with announcing_failure(study.name):
            raise error

    if inside_flow() or get_current_settings().api.url:
        session.flow("nightcast-retrain", study, flow)
    raise error
