"""Choose the origins from which a period is forecast."""

from pathlib import Path

from nightcast.evaluation.sampling import origins_in
from nightcast.schemas.plan import OriginRule, PeriodName, Problem
from nightcast.tasks.outputs import History, OriginSet
from nightcast.tasks.step import step


@step(OriginSet, name="origins")
def pick_origins(
    out: Path, history: History, rule: OriginRule, purpose: PeriodName, problem: Problem, lookback: int
) -> None:
    """Write the `Origins`."""
    if origins := origins_in(history.read(last=rule.period.last), rule, purpose, problem, lookback):
        origins.save(out)
