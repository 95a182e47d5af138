"""Find the values that are one-offs, and those that the study says to ignore."""

from pathlib import Path

from nightcast.evaluation.periods import ignored_rows, step_limits
from nightcast.models.screening.screen import screen_panel
from nightcast.schemas.calendar import Calendar
from nightcast.schemas.plan import ScreenSettings
from nightcast.schemas.study import SplitSpec
from nightcast.tasks.outputs import Rows, Screened
from nightcast.tasks.step import step


@step(Screened)
def screen(out: Path, rows: Rows, calendar: Calendar, settings: ScreenSettings) -> None:
    """Write each suspect value, and the origins that it is hidden from. None is judged by a later row."""
    frame = rows.read(*step_limits(SplitSpec(start=settings.start), calendar))
    ignored = ignored_rows(frame, settings.ignore, calendar) | ignored_rows(
        frame, settings.held_out, calendar
    )
    screen_panel(frame, calendar, settings, ignored).save(out / Screened.SUSPECTS)
