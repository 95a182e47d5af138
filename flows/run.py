"""The `run` flow."""

from nightcast.flows.backtest import backtest
from nightcast.flows.fitting import make_plan, read_panel
from nightcast.runtime.work import Work
from nightcast.schemas.reading import DataProfile
from nightcast.schemas.study import Study
from nightcast.store.sources import Sources
from nightcast.tasks.issue import Issued, issue
from nightcast.tasks.publish import Publication


def forecast_study(work: Work, study: Study, sources: Sources) -> Publication:
    panel = read_panel(work, sources, study.data)
    plan = make_plan(work, panel, study)
    tested = backtest(work, panel, plan, study)
    ahead = work.wait(work.submit(issue, tested.model, panel, plan.train.first, plan.end))

    reading = DataProfile.read(panel / "reading.json")
    issued = Issued.read(ahead / "issued.json")
    return Publication(
        files={
            ".": tested.scores.folder,
            "model": tested.model.folder,
            "forecast.csv": ahead / "forecast.csv",
            "details/forecast.parquet": ahead / "forecast.parquet",
        },
        history=tested.history,
        reading=reading,
        notes=plan.notes + issued.notes,
        facts={"plan": plan.model_dump(exclude={"notes"}), "forecast": issued.model_dump(exclude={"notes"})},
    )
