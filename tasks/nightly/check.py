"""Compare tonight's rows with the last that were accepted."""

from pathlib import Path

from nightcast.evaluation.periods import step_limits
from nightcast.nightly.checks import review_rows
from nightcast.schemas.plan import Problem
from nightcast.schemas.study import SplitSpec
from nightcast.tasks.outputs import CheckedRows, NightState, Panel
from nightcast.tasks.step import step


@step(CheckedRows)
def check(
    out: Path,
    panel: Panel,
    split: SplitSpec,
    earlier: NightState | None = None,
    problem: Problem | None = None,
    was_unterminated: bool = True,
) -> None:
    """Write the review, and the rows between `split.start` and `split.end` in the compact form that is kept."""
    first, last = step_limits(split, panel.layout.calendar)
    new, old = panel.read(first, last), earlier.read(first) if earlier else None
    review_rows(new, panel.profile, old, problem, was_unterminated).write(out / CheckedRows.REVIEW)
    new.to_parquet(out / CheckedRows.FILE, index=False, compression="zstd")
