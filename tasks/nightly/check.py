"""Compare tonight's rows with the last that were accepted, and merge the two."""

from pathlib import Path

from nightcast.evaluation.periods import step_limits
from nightcast.nightly.checks import review_rows
from nightcast.schemas.review import Expected
from nightcast.schemas.study import SplitSpec
from nightcast.tasks.outputs import CheckedRows, NightState, Panel
from nightcast.tasks.step import step


@step(CheckedRows)
def check(
    out: Path,
    panel: Panel,
    split: SplitSpec,
    earlier: NightState | None = None,
    expected: Expected | None = None,
) -> None:
    """Write the review, and the merged rows between `split.start` and `split.end` in the compact form that is kept."""
    layout, profile = panel.layout, panel.profile
    limits = step_limits(split, layout.calendar)
    old = earlier.read(*limits) if earlier else None
    rows, review = review_rows(panel.read(*limits), profile, layout.calendar, old, expected)
    rows.to_parquet(out / CheckedRows.FILE, index=False, compression="zstd")
    for document, name in ((review, CheckedRows.REVIEW), (layout, Panel.LAYOUT), (profile, Panel.PROFILE)):
        document.write(out / name)
