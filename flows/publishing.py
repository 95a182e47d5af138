"""A study's whole `run`: answer from the receipt, or run its flow and publish."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from nightcast.runtime.session import Session, inside_flow
from nightcast.schemas.study import Study
from nightcast.store.code import digest_package, library_versions
from nightcast.store.files import digest_value, read_json, write_json
from nightcast.store.results import RunResult
from nightcast.store.sources import Sources, gather_sources

if TYPE_CHECKING:
    from nightcast.runtime.work import Work
    from nightcast.tasks.publish import Publication


def run_study(session: Session, study: Study) -> RunResult:
    folder = session.folder(study)
    # The data is read under the lock, so the later of two runs always has the later data.
    with folder.writing():
        sources = gather_sources(study.data, session.cache.downloads)
        receipt = receipt_of(study, sources)
        unchanged = not session.refresh and folder.is_up_to_date(receipt)

        def flow(work: "Work") -> None:
            publication = _flow_of(study)(work, study, sources)

            def commit() -> None:
                if unchanged and all(step["status"] == "cached" for step in work.steps()):
                    folder.record_unchanged_rerun()
                    return
                # A model that failed is tried again next time.
                with folder.publishing(None if work.failures else receipt) as draft:
                    write_run(work, draft, publication, study, sources)

            work.always("publish", commit)

        # A deployment goes through the steps even so, for Prefect's UI to show them as Cached.
        if unchanged and not inside_flow():
            folder.record_unchanged_rerun()
        else:
            session.flow("nightcast-run", study, flow)
        return RunResult(folder.root / folder.latest.readlink())


def receipt_of(study: Study, sources: Sources) -> str:
    return digest_value([study.model_dump_json(), sources.digest, digest_package(), library_versions()])


def write_run(work: "Work", folder: Path, publication: "Publication", study: Study, sources: Sources) -> None:
    """Fill a folder with a run's files and its report."""
    from nightcast.flows.announcing import announce_leaderboard
    from nightcast.runtime.work import AT_ONCE
    from nightcast.tasks.publish import publish
    from nightcast.tasks.report import report

    started = time.perf_counter()
    own = {"name": "publish", "status": "ran", "reason": "the results or the report changed", "seconds": 0.0}
    publish(folder, publication, study, sources, [*work.steps(), own], work.failures)
    work.in_worker("report", AT_ONCE, report, folder, publication.history)
    record = read_json(folder / "run.json")
    record["steps"][-1]["seconds"] = round(time.perf_counter() - started, 3)
    write_json(folder / "run.json", record)
    announce_leaderboard(study.name, read_json(folder / "metrics.json"))


def _flow_of(study: Study) -> Callable[["Work", Study, Sources], "Publication"]:
    if study.task == "classify":
        from nightcast.flows.classify import classify_study

        return classify_study
    from nightcast.flows.run import forecast_study

    return forecast_study
