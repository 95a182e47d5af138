"""Every candidate's published forecasts and scores over one period."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from nightcast.evaluation.members import MemberForecast
from nightcast.evaluation.origins import Origins
from nightcast.evaluation.published import interval_columns, published_forecast
from nightcast.evaluation.scores import Scores, losses, mean_loss
from nightcast.evaluation.significance import p_value
from nightcast.models.forecast import Forecast
from nightcast.models.records import FitRecord
from nightcast.schemas.selection import WeightedModel
from nightcast.schemas.study import Metric


@dataclass(frozen=True)
class Entry:
    """One candidate over one period."""

    model: WeightedModel
    origins: Origins
    members: dict[str, MemberForecast]
    metric: Metric

    @cached_property
    def forecast(self) -> Forecast:
        forecasts = {name: member.forecast for name, member in self.members.items()}
        return published_forecast(self.origins, forecasts, self.model)

    @cached_property
    def scores(self) -> Scores:
        return Scores(self.origins, self.forecast)

    def measures(self) -> dict[str, float]:
        """`skill` is how much lower the error is than naive's: 0.2 means 20% lower.

        `p_value` is the chance of a lead that large if the two were equally good.
        """
        own = losses(self.origins, self.forecast.point, self.metric)
        naive = losses(self.origins, self.origins.naive, self.metric)
        score, naive_score = mean_loss(own, self.metric), mean_loss(naive, self.metric)
        figures = {
            "score": score,
            "skill": 1 - score / naive_score if naive_score else None,
            "p_value": p_value(self.origins, own, naive),
        }
        defined = {name: value for name, value in figures.items() if value is not None and np.isfinite(value)}
        return self.scores.overall() | defined

    def details(self) -> dict[str, Any]:
        """The scores by target, and the series that were too short, at some origin, for one of its members."""
        stood_in = np.any([self.members[name].stood_in for name in self.model.weights], axis=0)
        details: dict[str, Any] = {}
        if self.origins.codes("target").max():
            by_target = self.scores.by("target").set_index("target")
            details["test_by_target"] = {
                target: row.dropna().to_dict() for target, row in by_target.iterrows()
            }
        return details | {
            "baseline_series": sorted(map(str, self.origins.windows.loc[stood_in, "series"].unique()))
        }

    def table(self, with_intervals: bool) -> pd.DataFrame:
        intervals = interval_columns(self.forecast) if with_intervals else {}
        table = self.origins.table(forecast=self.forecast.point, **intervals, actual=self.origins.actual)
        table.insert(0, "model", pd.Categorical.from_codes(np.zeros(len(table), np.int8), [self.model.name]))
        return table


def describe(model: WeightedModel, fits: dict[str, list[FitRecord]]) -> dict[str, Any]:
    """A candidate's size and cost. `fits` has each member's fits, the tested one last."""
    members = [fits[name] for name in model.weights]
    described = {
        "params": sum(records[-1].facts.params for records in members),
        "fit_seconds": round(sum(record.seconds for records in members for record in records), 3),
        "train": {},
        "validation": {},
    }
    if model.name not in fits:
        return described | {"kind": model.name, "weights": model.weights}
    tested = fits[model.name][-1]
    shape = {"kind": tested.spec.kind, "lookback": tested.spec.settings["lookback"]}
    return (
        tested.facts.model_dump() | shape | {"windows": tested.windows, "inputs": tested.inputs} | described
    )
