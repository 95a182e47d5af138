"""Which inputs mattered: how much worse the backtest is when each is held at its usual value."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from nightcast.evaluation.ensemble import combine
from nightcast.evaluation.members import MemberForecast
from nightcast.evaluation.origins import Origins
from nightcast.evaluation.scores import losses, mean_loss
from nightcast.models.predictor import Predictor
from nightcast.models.suspects import Suspects
from nightcast.schemas.panel import columns, name_of
from nightcast.schemas.selection import WeightedModel
from nightcast.schemas.study import Metric

# Each input takes a backtest of its own, so these keep the cost to that of about one.
MOST_INPUTS, FEW_INPUTS, MOST_ORIGINS, FEWEST_ORIGINS = 20, 6, 400, 40


def cheapest(predictors: Mapping[str, Predictor], is_much: bool) -> dict[str, Predictor]:
    """The models to ask. A large one is a last resort, and so is one that refits where there is much to ask."""
    small = {name: each for name, each in predictors.items() if not each.model.is_resident}
    quick = {name: each for name, each in small.items() if each.record.windows}
    return (quick if is_much else small) or small or dict(predictors)


def at_usual_value(frame: pd.DataFrame, label: str) -> pd.Series:
    """A number's mean in its series, or over all series if it is static; and a category's commonest value."""
    values = frame[label]
    if values.dtype == "category":
        return values.where(values.isna(), next(iter(values.mode()), None))
    is_static = label.startswith("static:")
    return (
        pd.Series(values.mean(), frame.index)
        if is_static
        else values.groupby(frame["series"], observed=True).transform("mean")
    )


def measure_drivers(
    predictors: Mapping[str, Predictor],
    weights: Mapping[str, float],
    frame: pd.DataFrame,
    origins: Origins,
    suspects: Suspects | None,
    metric: Metric,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The importance of each input, overall and by series. 0.12 means that the error is 12% higher without it."""
    labels = _likeliest(frame, columns(frame.columns, "past", "known", "static"))
    predictors = cheapest(predictors, len(labels) > FEW_INPUTS)
    model = WeightedModel(name="", weights={name: weights[name] for name in predictors})
    origins = _sample(origins, max(MOST_ORIGINS // len(labels), FEWEST_ORIGINS)).as_delivered()
    frame = frame[frame["series"].isin(origins.windows["series"].unique())].reset_index(drop=True)

    def errors(rows: pd.DataFrame) -> np.ndarray:
        members = {
            name: MemberForecast.make(each, rows, origins, suspects, True)
            for name, each in predictors.items()
        }
        return losses(origins, combine(members, model).point, metric)

    def importance(without: np.ndarray, usual: np.ndarray) -> float:
        is_scored = np.isfinite(usual).any() and mean_loss(usual, metric) > 0
        return round(mean_loss(without, metric) / mean_loss(usual, metric) - 1, 4) if is_scored else np.nan

    usual, overall, by_series = errors(frame), [], []
    lines = origins.windows.groupby(["series", "target"], observed=True).indices
    for label in labels:
        without = errors(frame.assign(**{label: at_usual_value(frame, label)}))
        overall.append((name_of(label), importance(without, usual)))
        by_series += [
            (*line, name_of(label), importance(without[rows], usual[rows])) for line, rows in lines.items()
        ]
    return (
        pd.DataFrame(overall, columns=["input", "importance"]).sort_values("importance", ascending=False),
        pd.DataFrame(by_series, columns=["series", "target", "input", "importance"]),
    )


def _likeliest(frame: pd.DataFrame, labels: list[str]) -> list[str]:
    """Of very many inputs, those whose changes go most with the target's."""
    if len(labels) <= MOST_INPUTS:
        return labels
    changes = frame.tail(20_000).select_dtypes(float).diff()
    with np.errstate(invalid="ignore", divide="ignore"):
        likeness = changes.corrwith(changes[columns(frame.columns, "target")[0]]).abs().fillna(0)
    return list(likeness.reindex(labels, fill_value=1).nlargest(MOST_INPUTS).index)


def _sample(origins: Origins, most: int) -> Origins:
    """Every origin of a few series, or the latest of one. A model that refits does so for each series and stretch."""
    each = origins.windows[["series", "step"]].drop_duplicates()
    luck = np.random.default_rng(0).permutation(len(each["series"].cat.categories))[each["series"].cat.codes]
    chosen = each.iloc[np.lexsort((-each["step"], luck))[:most]]
    return origins.only(
        pd.MultiIndex.from_frame(origins.windows[["series", "step"]]).isin(pd.MultiIndex.from_frame(chosen))
    )
