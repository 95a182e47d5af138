"""What to know before using a forecast: a night's open warnings, and the run's other ones."""

from nightcast.reports.published import Published
from nightcast.schemas.registry import OpenWarning

# The forecast's own notes tell of these troubles too, in other words and with no cure.
RETOLD = {
    "late": "The newest rows are missing for",
    "suspect": "set aside, and listed in suspects.csv",
    "baseline": "so a baseline stands in",
    "no future inputs": "so those steps are forecast by",
}


def open_warnings(run: Published) -> list[OpenWarning]:
    """New ones first."""
    return sorted(run.decision.warnings if run.decision else [], key=lambda warning: not warning.is_new)


def other_warnings(run: Published) -> list[dict[str, str]]:
    """The warnings among the run's notes that repeat no open one."""
    shown = open_warnings(run)
    told = [each.text for each in shown] + [RETOLD[each.kind] for each in shown if each.kind in RETOLD]
    notes = (note for note in run.record["notes"] if note["kind"] == "warning")
    return [note for note in notes if not any(text in note["text"] for text in told)]
