"""Every candidate's published forecasts and scores over one period."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from nightcast.evaluation.members import MemberForecast
from nightcast.evaluation.origins import Origins
from nightcast.evaluation.published import number_columns, published_forecast
from nightcast.evaluation.scores import Scores, losses, mean_loss
from nightcast.evaluation.selection import Evidence, restricted
from nightcast.evaluation.significance import SIGNIFICANT, p_value
from nightcast.evaluation.verdict import verdict
from nightcast.models.forecast import Forecast
from nightcast.models.records import FitRecord
from nightcast.schemas.models import BASELINES
from nightcast.schemas.plan import Problem
from nightcast.schemas.selection import Selection, WeightedModel


@dataclass(frozen=True)
class Entry:
    """One candidate over one period."""

    model: WeightedModel
    origins: Origins
    members: dict[str, MemberForecast]
    problem: Problem
    scores_intervals: bool  # only on rows that did not calibrate them

    @cached_property
    def forecast(self) -> Forecast:
        forecast = published_forecast(self.origins, self.members, self.model, self.problem)
        return forecast if self.scores_intervals else Forecast(forecast.point)

    @cached_property
    def losses(self) -> np.ndarray:
        return losses(self.origins, self.forecast.point, self.problem.metric)

    @property
    def score(self) -> float:
        return mean_loss(self.losses, self.problem.metric)

    @cached_property
    def scores(self) -> Scores:
        return Scores(self.origins, self.forecast)

    def measures(self) -> dict[str, float]:
        """`skill` is how much lower the error is than naive's: 0.2 means 20% lower.

        `p_value` is the chance of a lead that large if the two were equally good.
        """
        naive = losses(self.origins, self.origins.naive, self.problem.metric)
        naive_score = mean_loss(naive, self.problem.metric)
        figures = {
            "score": self.score,
            "skill": 1 - self.score / naive_score if naive_score else None,
            "p_value": p_value(self.origins, self.losses, naive),
        }
        defined = {name: value for name, value in figures.items() if value is not None and np.isfinite(value)}
        return self.scores.overall() | defined

    def details(self) -> dict[str, Any]:
        """The scores by target, and the series that were left to a baseline at some origin."""
        stood_in = np.all([self.members[name].stood_in for name in self.model.weights], axis=0)
        details: dict[str, Any] = {}
        if self.origins.codes("target").max():
            by_target = self.scores.by("target").set_index("target")
            details["test_by_target"] = {
                target: row.dropna().to_dict() for target, row in by_target.iterrows()
            }
        return details | {
            "baseline_series": sorted(map(str, self.origins.windows.loc[stood_in, "series"].unique()))
        }

    def table(self, levels: Sequence[float] = ()) -> pd.DataFrame:
        numbers = {"forecast": self.forecast.point}
        if self.scores_intervals:
            numbers = number_columns(self.origins, self.forecast, levels)
        table = self.origins.table(**numbers, actual=self.origins.actual)
        table.insert(0, "model", pd.Categorical.from_codes(np.zeros(len(table), np.int8), [self.model.name]))
        return table


def list_entries(
    selection: Selection, evidence: Evidence, problem: Problem, scores_intervals: bool
) -> dict[str, Entry]:
    models = (restricted(each, set(evidence.members)) for each in selection.candidates.values())
    return {
        model.name: Entry(model, evidence.origins.as_delivered(), evidence.members, problem, scores_intervals)
        for model in models
        if model
    }


def judge(test: dict[str, Entry], tested: Selection, published: Selection) -> dict[str, Any]:
    """The claim is about what the same procedure chose before it saw the test period, not about today's choice."""
    own, baseline = test[tested.selected], min(BASELINES, key=lambda name: test[name].score)
    rival, metric = test[baseline], own.problem.metric
    skill = 1 - own.score / rival.score if rival.score else -np.inf if own.score else 0.0
    chance = p_value(own.origins, own.losses, rival.losses)
    sentence = verdict(tested.selected, baseline, skill, chance, metric)
    if published.selected != tested.selected:
        sentence += f" Counting the test period too, {published.selected} did best, and makes the forecast."
    return {
        "selected": published.selected,
        "tested": tested.selected,
        "baseline": baseline,
        "metric": metric,
        "reason": published.reason,
        "skilful": chance is not None and chance < SIGNIFICANT and published.selected not in BASELINES,
        "verdict": sentence,
    }


def describe(model: WeightedModel, fits: dict[str, list[FitRecord]], published: Selection) -> dict[str, Any]:
    """A candidate's size and cost. `fits` has each member's fits, the tested one last."""
    members = [fits[name] for name in model.weights]
    described = {
        "params": sum(records[-1].facts.params for records in members),
        "fit_seconds": round(sum(record.seconds for records in members for record in records), 3),
        "train": {},
        "validation": {},
    }
    if model.name not in fits:
        return described | {
            "kind": model.name,
            "weights": published.candidates.get(model.name, model).weights,
            "tested_weights": model.weights,
        }
    tested = fits[model.name][-1]
    shape = {"kind": tested.spec.kind, "lookback": tested.spec.settings["lookback"]}
    return (
        tested.facts.model_dump() | shape | {"windows": tested.windows, "inputs": tested.inputs} | described
    )
