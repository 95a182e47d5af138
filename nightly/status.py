"""Gather a night's troubles, and give each series its status."""

from typing import get_args

import pandas as pd

from nightcast.evaluation.periods import format_time
from nightcast.schemas.issued import IssueSummary
from nightcast.schemas.panel import list_series
from nightcast.schemas.registry import State
from nightcast.schemas.review import Review
from nightcast.schemas.troubles import Trouble, TroubleKind, value_key

# Holidays often halve or double a value. One that is this far off is more likely a fault in the feed.
WILD = 3.5


def forecast_troubles(summary: IssueSummary, suspects: pd.DataFrame) -> list[Trouble]:
    """`suspects` are the values among tonight's new rows that were set aside."""
    troubles = []
    is_wild = ~(suspects["value"] / suspects["expected"]).between(1 / WILD, WILD)
    for target, own in suspects[is_wild].groupby("target"):
        series, last = list(own["series"].unique()), own.iloc[-1]
        whose = f" of {list_series(series)}" if series != [""] else ""
        trouble = Trouble(
            kind="suspect",
            text=f'"{target}"{whose} was {last["value"]:,.10g} at {format_time(last["time"])}, where about '
            f"{last['expected']:,.4g} was expected, so it is set aside.",
            cure="Correct it if it is wrong. If it is real, do nothing: it counts once later rows bear it out.",
            keys=[value_key(str(target), each) for each in series],
            series=series,
            target=str(target),
        )
        troubles.append(trouble)
    if series := summary.baseline_series:
        whose = list_series(series) if series != [""] else "the series"
        trouble = Trouble(
            kind="baseline",
            text=f"A baseline stood in for the models in the forecast of {whose}.",
            cure="Fill the gap in its history, or wait: the models take over once there are enough rows.",
            keys=[f"baseline {each}" for each in series],
            series=series,
        )
        troubles.append(trouble)
    if summary.missing_known:
        trouble = Trouble(
            kind="no future inputs",
            text="Future inputs were missing, so a model that needs none stood in for those steps.",
            cure=summary.missing_known,
            keys=["future inputs"],
            series=summary.lacking_series,
        )
        troubles.append(trouble)
    return troubles


def feed_troubles(
    summary: IssueSummary, first_lead: int, review: Review, before: State | None
) -> list[Trouble]:
    """With a deadline, a forecast is owed whether or not the rows have come."""
    if summary.delay is None or before is None:
        return []
    has_missed_a_night = review.origin <= before.origin and first_lead > before.first_lead
    if not (has_missed_a_night or summary.is_beyond_backtest):
        return []
    text = f"The feed is late: it ends at {review.time}, so the forecast reaches further than usual, and is less sure."
    cure = "Check whatever writes the data. Once the rows have come, run again to issue a better forecast."
    return [Trouble(kind="late feed", text=text, cure=cure, keys=[f"late feed {review.origin}"])]


def series_statuses(
    series: list[str],
    targets: list[str],
    forecast: pd.DataFrame,
    suspects: pd.DataFrame,
    troubles: list[Trouble],
) -> dict[str, str]:
    """ "ok", "stopped" for one that has no forecast, or its gravest trouble."""
    status = {(name, target): "stopped" for name in series for target in targets}
    status |= dict.fromkeys(zip(forecast["series"], forecast["target"], strict=True), "ok")
    status |= dict.fromkeys(zip(suspects["series"], suspects["target"], strict=True), "suspect")
    for trouble in sorted(troubles, key=lambda each: -get_args(TroubleKind).index(each.kind)):
        for line in ((name, target) for name in trouble.series for target in targets):
            if status.get(line, "stopped") != "stopped" and trouble.target in (None, line[1]):
                status[line] = trouble.kind
    if len(targets) == 1:
        return {name or target: found for (name, target), found in status.items()}
    return {f"{name}/{target}" if name else target: found for (name, target), found in status.items()}
