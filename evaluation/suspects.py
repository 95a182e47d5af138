"""What the user is told of the values that were set aside."""

import pandas as pd

from nightcast.evaluation.periods import format_time
from nightcast.models.suspects import Suspects
from nightcast.schemas.issued import IssueSummary
from nightcast.schemas.plan import Problem
from nightcast.schemas.reading import Note

EXAMPLES = 3


def list_suspects(suspects: Suspects, origin: int, problem: Problem) -> pd.DataFrame:
    """Those that screening hides from a forecast made at `origin`."""
    table = suspects.screened.hidden_at(origin).table.sort_values(
        ["series", "target", "step"], ignore_index=True
    )
    is_low = (table["step"] == origin) & (table["value"] < table["expected"]) & (table["value"] != 0)
    return table.assign(
        reason=table["reason"].mask(is_low & ((problem.step_days or 0) >= 1), "unfinished period")
    )


def with_suspects(summary: IssueSummary, table: pd.DataFrame, origin: int, problem: Problem) -> IssueSummary:
    """Recent suspects decide where the forecast starts from, so the verdict must own up to them."""
    if table.empty:
        return summary
    recent = table[table["step"] > origin - max(min(problem.season, 2 * problem.horizon), 3)]
    examples = "; ".join(map(_describe, table.nlargest(EXAMPLES, "step").itertuples()))
    examples += "; …" if len(table) > EXAMPLES else "."
    text = (
        f"{_count(len(table))} set aside, and listed in suspects.csv: {examples} "
        "To take every value as it stands, set data.screen to false."
    )
    note = Note(kind="repair" if recent.empty else "warning", text=text)
    caveat = (
        None
        if recent.empty
        else f"{_count(len(recent), 'recent ')} set aside as suspect; if real, the forecast is off."
    )
    return summary.model_copy(update={"notes": [*summary.notes, note], "caveat": caveat})


def _count(number: int, adjective: str = "") -> str:
    return f"{number:,} {adjective}value{' was' if number == 1 else 's were'}"


def _describe(suspect: pd.Series) -> str:
    whose = f"{suspect.series}, " if suspect.series else ""
    expected = float(f"{suspect.expected:.3g}")
    found = f"{suspect.value:,.10g} where about {expected:,.10g} was expected"
    return f"{whose}{format_time(suspect.time)}: {found} ({suspect.reason})"
