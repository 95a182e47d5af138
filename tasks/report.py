"""Draw the report of a published folder."""

from pathlib import Path

from nightcast.store.refs import Ref
from nightcast.tasks.cut import HISTORY


def report(folder: Path, history: Ref | None) -> None:
    """Write report.html and plots/. Not cached: the page tells which steps ran this time."""
    from nightcast.reports.page import write_report

    write_report(folder, history / HISTORY if history else None)
