"""The history that `predict --data` goes on from: a run keeps it, and `predict` puts it in front."""

from pathlib import Path

from nightcast.evaluation.bundle import Bundle
from nightcast.evaluation.recent_rows import note_short_series, with_earlier_rows
from nightcast.models.screening.departures import MOST_DEPARTURES
from nightcast.store.files import write_json
from nightcast.store.tables import write_table
from nightcast.tasks.outputs import CompletedRows, History, PackagedModel, Rows
from nightcast.tasks.step import step


@step(Rows)
def keep_recent(out: Path, history: History, model: PackagedModel) -> None:
    """Write as many of each series' last rows as the model can read."""
    steps = (
        Bundle.load(model.folder).steps_read + MOST_DEPARTURES
    )  # screening looks further back than the models
    recent = history.read().groupby("series", observed=True).tail(steps)
    recent.to_parquet(out / Rows.FILE, index=False, compression="zstd")


@step(CompletedRows)
def complete(out: Path, recent: Rows, stored: Rows | None, model: PackagedModel) -> None:
    """Write the recent rows after the stored ones, and a note on any series that is still short."""
    rows, whole = recent.read(), set[str]()
    if stored:
        earlier = stored.read()
        rows = with_earlier_rows(rows, earlier)
        starts, stored_starts = (
            frame.groupby(frame["series"].astype(str))["step"].min() for frame in (rows, earlier)
        )
        whole = set(starts.index[starts <= stored_starts.reindex(starts.index)])
    write_table(out / Rows.FILE, rows)
    notes = note_short_series(rows, Bundle.load(model.folder).steps_read, whole)
    write_json(out / CompletedRows.NOTES, [note.model_dump() for note in notes])
