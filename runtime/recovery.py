"""Close the deployment runs that a killed server and worker left open."""

from pathlib import Path

from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.actions import GlobalConcurrencyLimitUpdate
from prefect.client.schemas.filters import FlowRunFilter, WorkPoolFilter
from prefect.client.schemas.objects import FlowRun
from prefect.events import Event
from prefect.states import Crashed

from nightcast.schemas.errors import NightcastError
from nightcast.schemas.loading import load_study

REASON = "The run was cut short when `nightcast serve` or its machine stopped. The next run will do its work."


def close_interrupted_runs(client: SyncPrefectClient, pool: str) -> list[str]:
    """Mark a pool's open runs as crashed, emit `nightcast.failed` for each, and return their studies.

    Call it only while the pool has no worker.
    """
    in_pool = WorkPoolFilter.model_validate({"name": {"any_": [pool]}})
    is_open = FlowRunFilter.model_validate(
        {"state": {"type": {"any_": ["PENDING", "RUNNING", "CANCELLING"]}}}
    )
    studies = []
    for run in client.read_flow_runs(work_pool_filter=in_pool, flow_run_filter=is_open):
        study = _study_of(run)
        resource = {"prefect.resource.id": f"nightcast.study.{study}", "prefect.resource.name": study}
        event = Event.model_validate(
            {"event": "nightcast.failed", "resource": resource, "payload": {"reason": REASON}}
        )
        client.request("POST", "/events", json=[event.model_dump(mode="json")])
        client.set_flow_run_state(run.id, Crashed(message=REASON), force=True)
        studies.append(study)

    # A slot's count is in the database, but the lease that would free it was in the dead server's memory.
    for deployment in client.read_deployments(work_pool_filter=in_pool):
        limit = deployment.global_concurrency_limit
        if limit and limit.active_slots:
            client.update_global_concurrency_limit(limit.name, GlobalConcurrencyLimitUpdate(active_slots=0))
    return studies


def _study_of(run: FlowRun) -> str:
    given = run.parameters
    file = Path(given.get("project", ".")).expanduser() / Path(given.get("study", run.name)).expanduser()
    try:
        return load_study(file, given.get("overrides") or ()).name
    except NightcastError:
        return file.stem
