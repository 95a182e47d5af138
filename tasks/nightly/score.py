"""Score earlier forecasts against the actuals that have come."""

from pathlib import Path

import pandas as pd

from nightcast.schemas.nightly import NightlySpec
from nightcast.schemas.registry import Version
from nightcast.schemas.study import Metric
from nightcast.store.refs import Ref
from nightcast.tasks.nightly.checks import Review
from nightcast.tasks.nightly.drift import measure_drift
from nightcast.tasks.nightly.ledger import LEDGER, rescale_ledger, with_actuals
from nightcast.tasks.nightly.promotion import Verdict, judge
from nightcast.tasks.nightly.rows import PANEL
from nightcast.tasks.step import step


@step
def score(
    out: Path,
    checked: Ref,
    earlier: Ref,
    champion: Ref,
    challenger: str | None,
    cutoff: int,
    metric: Metric,
    nightly: NightlySpec,
) -> None:
    """Write the ledger in tonight's units, drift.json and verdict.json."""
    review, panel = Review.read(checked / "review.json"), pd.read_parquet(checked / PANEL)
    version = Version.read(champion / "version.json")
    ledger = rescale_ledger(pd.read_parquet(earlier / LEDGER), review.factors)
    ledger.to_parquet(out / LEDGER)
    scored = with_actuals(ledger, panel, version.problem.season)

    by_lead = pd.read_parquet(champion / "backtest/details/by_lead.parquet")
    expected = by_lead[by_lead["model"] == version.model].set_index("lead")["mase"]
    drift = measure_drift(scored, expected, panel, review.origin, version.problem, nightly.drift_limit)
    drift.write(out / "drift.json")
    unseen = max(cutoff, version.cutoff)
    verdict = judge(scored, challenger, unseen, metric, nightly.min_origins) if challenger else Verdict()
    verdict.write(out / "verdict.json")
