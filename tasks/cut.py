"""Cut the panel off at a moment, so that its readers can neither see nor be keyed on later rows."""

from pathlib import Path

from nightcast.models.grid import observed_ends, row_ranges
from nightcast.store.tables import drop_unused_categories, write_table
from nightcast.tasks.outputs import History, Rows, Screened
from nightcast.tasks.step import step


@step(History)
def cut(out: Path, panel: Rows, first: int, last: int, screened: Screened | None = None) -> None:
    """Write each series from its first observed row to its last, within these steps, less what is ignored."""
    frame = panel.read(first, last)
    firsts, lasts = observed_ends(frame)
    if (lasts - firsts + 1).sum() < len(frame):
        # Whether blank rows trail a series depends on what follows the cutoff.
        frame = drop_unused_categories(frame.take(row_ranges(firsts, lasts)))
    if screened and (suspects := screened.suspects):
        frame = suspects.ignored.hide(frame)
        suspects.screened.known_at(last).save(out / History.SUSPECTS)
    write_table(out / History.FILE, frame)
