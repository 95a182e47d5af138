"""Scale a history."""

from dataclasses import replace
from pathlib import Path

from nightcast.models.calendar.special_days import SpecialDays
from nightcast.models.scaler import Scaler
from nightcast.schemas.study import Scaling
from nightcast.store.tables import write_table
from nightcast.tasks.outputs import History, LearnedDays, ScaledHistory
from nightcast.tasks.step import step


@step(ScaledHistory)
def scale(out: Path, history: History, kind: Scaling, days: LearnedDays | None = None) -> None:
    """Fit a scaler to the history, which ends at the cutoff, and write both.

    Given `days`, it cleans the history first: suspect values are hidden, and special days taken out.
    """
    frame, special = (
        (history.read_screened(), SpecialDays.load(days.folder)) if days else (history.read(), None)
    )
    frame = special.remove(frame) if special else frame
    scaler = replace(Scaler.fit(frame, kind, is_cleaned=days is not None), special_days=special)
    scaler.save(out)
    write_table(out / ScaledHistory.FILE, scaler.transform(frame))
