"""Score earlier forecasts against the actuals that have come."""

from pathlib import Path

import pandas as pd

from nightcast.nightly.drift import measure_drift
from nightcast.nightly.ledger import rescale_ledger, with_actuals
from nightcast.nightly.promotion import judge
from nightcast.schemas.nightly import NightlySpec
from nightcast.schemas.review import TrialResult
from nightcast.schemas.study import Metric
from nightcast.tasks.outputs import CheckedRows, NightState, ScoredLedger, StoredVersion
from nightcast.tasks.step import step


@step(ScoredLedger)
def score(
    out: Path,
    checked: CheckedRows,
    earlier: NightState,
    champion: StoredVersion,
    challenger: StoredVersion | None,
    metric: Metric,
    nightly: NightlySpec,
) -> None:
    """Write the ledger in tonight's units, the drift, and how the challenger's trial stands."""
    review, rows, version = checked.review, checked.read(), champion.record
    ledger = rescale_ledger(earlier.ledger, review.factors)
    ledger.to_parquet(out / ScoredLedger.LEDGER)
    scored = with_actuals(ledger, rows, version.problem.season)

    by_lead = pd.read_parquet(champion / "backtest/details/by_lead.parquet")
    expected = by_lead[by_lead["model"] == version.model].set_index("lead")["mase"]
    drift = measure_drift(scored, expected, rows, review.origin, version.problem, nightly.drift_limit)
    drift.write(out / ScoredLedger.DRIFT)
    trial = TrialResult()
    if challenger:
        last_learned = max(challenger.record.cutoff, version.cutoff)
        trial = judge(scored, challenger.record.name, last_learned, metric, nightly.min_origins)
    trial.write(out / ScoredLedger.TRIAL)
