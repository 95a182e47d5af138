"""A study's whole `retrain`: say at once that nothing is new, or run the night's flow."""

from datetime import UTC, datetime
from typing import TYPE_CHECKING, NoReturn

from nightcast.runtime.session import Session, inside_flow
from nightcast.schemas.data import FILE_KEYS
from nightcast.schemas.errors import NightcastError
from nightcast.schemas.study import Study
from nightcast.store.files import digest_value
from nightcast.store.registry import NightResult, Registry
from nightcast.store.sources import gather_sources
from nightcast.tasks.nightly.continuity import check_fresh, check_identity

if TYPE_CHECKING:
    from nightcast.runtime.work import Work

FLOW = "nightcast-retrain"


def retrain_study(session: Session, study: Study, accept: bool = False) -> NightResult:
    folder = session.folder(study)
    registry = Registry(folder.root)
    # The data is read under the lock, so the later of two nights always has the later data.
    with folder.writing():
        try:
            registry.recover()
            check_identity(study, state := registry.state())
            sources = gather_sources(study.data, session.cache.downloads)
            # Neither an upgrade nor a move of the files is a reason to issue a forecast.
            settings = study.model_dump_json(exclude={"data": set(FILE_KEYS)}, exclude_defaults=True)
            receipt = digest_value([settings, sources.digest])
            is_forced = session.refresh or accept or not (registry.live / "forecast.csv").exists()
            idle = state if state and state.receipt == receipt and not is_forced else None
            if idle and not inside_flow():
                check_fresh(idle, datetime.now(UTC))
                return registry.result(changed=False)
        except (NightcastError, OSError) as error:
            _fail(session, study, error)

        def flow(work: "Work") -> NightResult:
            from nightcast.flows.announcing import announcing_failure
            from nightcast.flows.retrain import repeat_night, work_night
            from nightcast.flows.tonight import Tonight

            with announcing_failure(study.name):
                tonight = Tonight(work, study, sources, registry, state, infer=bool(idle and idle.inferred))
                # A deployment goes through the steps even so, for Prefect's UI to show them as Cached.
                return (
                    repeat_night(tonight) if idle else work_night(tonight, receipt, accept, session.refresh)
                )

        if state:
            session.expects_networks = not idle and registry.has_networks(state.champion)
        return session.flow(FLOW, study, flow)


def _fail(session: Session, study: Study, error: Exception) -> NoReturn:
    """Raise an error from before the flow, inside a flow run if there is a server to hear of it."""
    from prefect.settings import get_current_settings

    def flow(_: "Work") -> None:
        from nightcast.flows.announcing import announcing_failure

        with announcing_failure(study.name):
            raise error

    if inside_flow() or get_current_settings().api.url:
        session.flow(FLOW, study, flow)
    raise error
