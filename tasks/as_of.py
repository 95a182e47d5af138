"""Hide what was not yet known at an issue time in the past."""

import shutil
from pathlib import Path

from nightcast.evaluation.periods import format_time
from nightcast.schemas.errors import InputError
from nightcast.schemas.panel import columns
from nightcast.store.tables import write_table
from nightcast.tasks.outputs import Panel
from nightcast.tasks.step import step


@step(Panel, name="as_of")
def hide_later_values(out: Path, panel: Panel, last: int) -> None:
    """Write the panel with no target or past input after this step. Known inputs stay."""
    frame = panel.read()
    frame.loc[frame["step"] > last, columns(frame.columns, "target", "past")] = None
    if frame[columns(frame.columns, "target")].isna().all(axis=None):
        raise InputError(f"--as-of lies before the data, which begins at {format_time(frame['time'].min())}.")
    shutil.copytree(panel.folder, out, dirs_exist_ok=True, ignore=shutil.ignore_patterns(Panel.FILE))
    write_table(out / Panel.FILE, frame)
