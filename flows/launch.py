"""Start the `run` flow under its study's lock, unless nothing has changed; and start `tune`.

That answer takes a fraction of a second, because Prefect, pandas and the flows are imported only after it.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from nightcast.flows.delivering import deliver_published
from nightcast.runtime.blocks import read_secret_block
from nightcast.runtime.session import Session, inside_flow
from nightcast.schemas.deadline import clock_reading
from nightcast.schemas.study import Study
from nightcast.store.code import digest_package, library_versions
from nightcast.store.files import digest_value
from nightcast.store.results import RunResult
from nightcast.store.runs import StudyFolder
from nightcast.store.sources import Sources, gather_sources

if TYPE_CHECKING:
    from nightcast.flows.tune import Tuned
    from nightcast.runtime.runner import StepRunner


def launch_run(session: Session, study: Study) -> RunResult:
    folder = session.folder(study)
    # The data is read under the lock, so the later of two runs always has the later data.
    with folder.writing():
        result = _publish_run(session, study, folder)
        deliver_published(study, folder.latest, again=session.refresh)
        return result


def _publish_run(session: Session, study: Study, folder: StudyFolder) -> RunResult:
    sources = gather_sources(study.data, session.cache.downloads, read_block=read_secret_block)
    receipt = _run_receipt(study, sources)
    unchanged = not session.refresh and folder.is_up_to_date(receipt)
    # A deployment goes through the steps even so, for Prefect's UI to show them as Cached.
    if unchanged and not inside_flow():
        folder.record_unchanged_rerun()
        return RunResult(folder.root / folder.latest.readlink())
    with session.starting(study):
        from nightcast.flows import run
        from nightcast.runtime.announcing import announce_leaderboard

        pipeline = import_module("nightcast.flows.classify") if study.task == "classify" else run

    def flow(steps: "StepRunner") -> RunResult:
        publication = pipeline.run(steps, study, sources)

        def commit() -> None:
            if unchanged and all(step["status"] == "cached" for step in steps.step_records()):
                folder.record_unchanged_rerun()
                return
            # With no receipt, a model that failed is tried again next time.
            with folder.publishing(None if steps.failures or steps.unavailable else receipt) as draft:
                run.publish(steps, draft, publication, study)

        steps.commit("publish", commit)
        result = RunResult(folder.root / folder.latest.readlink())
        announce_leaderboard(study.name, result.metrics)
        return result

    return session.flow("nightcast-run", study, flow)


def launch_tune(session: Session, study: Study, seconds: float, trials: int) -> "Tuned":
    sources = gather_sources(study.data, session.cache.downloads, read_block=read_secret_block)
    with session.starting(study):
        from nightcast.flows.tune import tune
    return session.flow(
        "nightcast-tune", study, lambda steps: tune(steps, study, sources, seconds, max(trials, 1))
    )


def _run_receipt(study: Study, sources: Sources) -> str:
    parts = [study.model_dump_json(exclude={"deliver"}), sources.digest, digest_package(), library_versions()]
    if study.user_models:
        from nightcast.models.kinds import check_models, fingerprint_model

        check_models(study)
        parts += [vars(fingerprint_model(spec)) for spec in study.user_models.values()]
    return digest_value([*parts, *clock_reading(study.horizon, study.as_of)])
