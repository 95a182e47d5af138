"""Learn the effects of holidays, events and dates from a history."""

from pathlib import Path

from nightcast.models.calendar.special_days import find_special_days
from nightcast.schemas.plan import Problem
from nightcast.tasks.outputs import History, LearnedDays
from nightcast.tasks.step import step


@step(LearnedDays)
def special_days(out: Path, history: History, problem: Problem) -> None:
    """Write them, if any day stands out."""
    if found := find_special_days(history.read_screened(), problem):
        found.save(out)
