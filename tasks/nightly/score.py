"""Score earlier forecasts against the actuals that have come."""

from pathlib import Path

import pandas as pd

from nightcast.nightly.drift import measure_drift
from nightcast.nightly.ledger import rescale_ledger, with_actuals
from nightcast.nightly.promotion import judge
from nightcast.nightly.widening import learn_widening
from nightcast.schemas.nightly import NightlySpec
from nightcast.schemas.review import TrialResult
from nightcast.schemas.study import Metric
from nightcast.store.files import write_json
from nightcast.tasks.outputs import CheckedRows, NightState, ScoredLedger, Screened, StoredVersion
from nightcast.tasks.step import step


@step(ScoredLedger)
def score(
    out: Path,
    checked: CheckedRows,
    screened: Screened,
    earlier: NightState,
    champion: StoredVersion,
    challenger: str | None,
    metric: Metric,
    nightly: NightlySpec,
    was_drifting: bool,
) -> None:
    """Write the ledger in tonight's units, the drift, the intervals' widening, and how the trial stands."""
    review, rows, version = checked.review, checked.read(), champion.record
    problem = version.problem
    suspects = screened.suspects
    assert suspects is not None
    # An interval must hold one-offs too, but they are no reason to train or to choose a model.
    unscreened, rows = suspects.ignored.hide(rows), suspects.hidden_at(review.origin).hide(rows)
    ledger = rescale_ledger(earlier.ledger, review.factors)
    ledger.to_parquet(out / ScoredLedger.LEDGER)
    scored = with_actuals(ledger, rows, problem.season)

    by_lead = pd.read_parquet(champion / "backtest/details/by_lead.parquet")
    expected = by_lead[by_lead["model"] == version.model].set_index("lead")["mase"]
    drift = measure_drift(scored, expected, rows, review.origin, problem, nightly.drift_limit, was_drifting)
    drift.write(out / ScoredLedger.DRIFT)
    write_json(
        out / ScoredLedger.WIDENING,
        learn_widening(with_actuals(ledger, unscreened, problem.season), problem.horizon),
    )
    trial = judge(scored, challenger, metric, nightly.min_origins) if challenger else TrialResult()
    trial.write(out / ScoredLedger.TRIAL)
