"""Scale a history."""

from pathlib import Path

from nightcast.models.scaler import Scaler
from nightcast.schemas.study import ScalerKind
from nightcast.store.refs import Ref
from nightcast.store.tables import read_steps, write_table
from nightcast.tasks.cut import HISTORY
from nightcast.tasks.step import step

SCALED = "scaled.parquet"


@step
def scale(out: Path, history: Ref, kind: ScalerKind) -> None:
    """Fit a scaler to the history, which ends at the cutoff, and write both."""
    frame = read_steps(history / HISTORY)
    scaler = Scaler.fit(frame, kind)
    scaler.save(out)
    write_table(out / SCALED, scaler.transform(frame))
