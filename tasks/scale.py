"""Scale a history."""

from pathlib import Path

from nightcast.models.scaler import Scaler
from nightcast.schemas.study import ScalerKind
from nightcast.store.tables import write_table
from nightcast.tasks.outputs import History, ScaledHistory
from nightcast.tasks.step import step


@step(ScaledHistory)
def scale(out: Path, history: History, kind: ScalerKind) -> None:
    """Fit a scaler to the history, which ends at the cutoff, and write both."""
    frame = history.read()
    scaler = Scaler.fit(frame, kind)
    scaler.save(out)
    write_table(out / ScaledHistory.FILE, scaler.transform(frame))
