"""Settle the periods and the models."""

from pathlib import Path

from nightcast.evaluation.periods import step_limits
from nightcast.evaluation.planning import make_plan
from nightcast.models.kinds import built_in_modules
from nightcast.schemas.panel import columns
from nightcast.schemas.plan import PlanSettings
from nightcast.tasks.outputs import Panel, Split
from nightcast.tasks.step import step


@step(Split, uses=built_in_modules("forecast"))
def split(out: Path, panel: Panel, settings: PlanSettings) -> None:
    """Write the plan."""
    calendar, labels = panel.layout.calendar, panel.labels
    frame = panel.read(*step_limits(settings.split, calendar), ["series", "step", *columns(labels, "target")])
    make_plan(frame, calendar, settings, labels, panel.profile.test_start).write(out / Split.FILE)
