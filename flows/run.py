"""The `run` flow, and the parts of it that other flows use too.

ingest → index → validate → screen → split → cut → special days → scale → window → train → forecast
→ select → totals → drivers → evaluate → package → issue → publish
"""

import time
from pathlib import Path

from nightcast.evaluation.deadlines import deadline_of, issue_moment, last_step_over
from nightcast.flows.training import make_plan, train_and_evaluate
from nightcast.runtime.runner import StepRunner
from nightcast.schemas.data import DataSpec
from nightcast.schemas.layout import Layout
from nightcast.schemas.plan import (
    IssueSettings,
    ScreenSettings,
    Widening,
)
from nightcast.schemas.study import Study
from nightcast.schemas.troubles import LastNight
from nightcast.store.sources import Sources
from nightcast.tasks.as_of import hide_later_values
from nightcast.tasks.index import build_index
from nightcast.tasks.ingest import ingest
from nightcast.tasks.issue import issue
from nightcast.tasks.outputs import (
    IssuedForecast,
    PackagedModel,
    Panel,
    Rows,
    Screened,
)
from nightcast.tasks.publish import Publication, draw_report, record_publishing_time, write_files
from nightcast.tasks.recent_rows import keep_recent
from nightcast.tasks.screen import screen
from nightcast.tasks.validate import validate


def run(steps: StepRunner, study: Study, sources: Sources) -> Publication:
    panel = rows_as_of(steps, read_panel(steps, sources, study.data), study)
    screened = screen_rows(steps, panel, panel.layout, study)
    plan = make_plan(steps, panel, study)
    trained = train_and_evaluate(steps, panel, screened, plan, study)
    ahead = issue_forecast(steps, trained.model, panel, panel.layout, screened, study)
    recent = steps.run(keep_recent, trained.history, trained.model)
    return Publication(
        files={".": trained.evaluation.folder, "model": trained.model.folder, "history": recent.folder},
        profile=panel.profile,
        data=sources.hashes,
        notes=plan.notes,
        plan=plan.as_published(),
        forecast=ahead,
        history=trained.history,
    )


def read_panel(
    steps: StepRunner,
    sources: Sources,
    data: DataSpec,
    layout: Layout | None = None,
    last_night: LastNight | None = None,
) -> Panel:
    tables = steps.run(ingest, sources, data, layout, is_lenient=last_night is not None)
    indexed = steps.run(build_index, tables, data, layout, last_night)
    return steps.run(validate, indexed, data, layout)


def screen_rows(steps: StepRunner, rows: Rows, layout: Layout, study: Study) -> Screened:
    return steps.run(screen, rows, layout.calendar, ScreenSettings.of(study))


def rows_as_of(steps: StepRunner, panel: Panel, study: Study) -> Panel:
    if study.as_of is None:
        return panel
    calendar = panel.layout.calendar
    return steps.run(hide_later_values, panel, last_step_over(calendar, issue_moment(study, calendar)))


def issue_forecast(
    steps: StepRunner,
    model: PackagedModel,
    rows: Rows,
    layout: Layout,
    screened: Screened,
    study: Study,
    widening: Widening | None = None,
    role: str = "",
) -> IssuedForecast:
    settings = IssueSettings.of(study, widening, deadline_of(study, layout.calendar))
    return steps.submit(issue.named(role, is_resident=True), model, rows, layout, screened, settings)


def publish(steps: StepRunner, folder: Path, publication: Publication, study: Study) -> None:
    """Fill a folder with a run's files and its report."""
    started = time.perf_counter()
    own = {"name": "publish", "status": "ran", "reason": "the results or the report changed", "seconds": 0.0}
    write_files(folder, publication, study, [*steps.step_records(), own], steps.failures)
    steps.call_in_worker("report", draw_report, folder, publication.history)
    record_publishing_time(folder, time.perf_counter() - started)
