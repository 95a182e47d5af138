"""Choose the origins from which a period is forecast."""

from pathlib import Path

from nightcast.evaluation.sampling import origins_in
from nightcast.schemas.plan import Period, PeriodName, Problem
from nightcast.tasks.outputs import History, OriginSet
from nightcast.tasks.step import step


@step(OriginSet, name="origins")
def pick_origins(
    out: Path,
    history: History,
    period: Period,
    purpose: PeriodName,
    problem: Problem,
    lookback: int,
    stride: int,
) -> None:
    """Write the `Origins` whose whole horizons lie in the period."""
    if origins := origins_in(history.read(last=period.last), period, purpose, problem, lookback, stride):
        origins.save(out)
