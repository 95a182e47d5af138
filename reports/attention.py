"""Which of many series need a person's attention, and why."""

import numpy as np
import pandas as pd

from nightcast.schemas.models import BASELINES

KEYS = ["series", "target"]
WORSE = 0.1  # how far a series' MAE may exceed the better baseline's
LEANING = 0.1  # the bias that matters, as a share of the series' level
HELD = 0.6  # the least that an 80% interval should hold
ENOUGH = 10  # test values, below which bias and coverage say little
TROUBLES = {
    "bad rows": "some rows are bad, and were set aside",
    "changed unit": "its unit may have changed",
    "suspect": "a new value was set aside",
    "late": "its newest rows are missing",
    "late feed": "the feed is late",
    "baseline": "too short for the model, so a baseline stands in",
    "missing input": "an input is missing",
    "no future inputs": "its future inputs are missing",
    "stopped": "its data has stopped, so it has no forecast",
}


def rank_series(
    forecast: pd.DataFrame, by_series: pd.DataFrame, selected: str, short: list[str], statuses: pd.DataFrame
) -> pd.DataFrame:
    """A row for each series and target: those with most `flags` first, then by their share of the error.

    A night's trouble comes before any of the backtest's, and a series that has stopped comes after them.
    """
    ahead = forecast.groupby(KEYS).agg(average=("forecast", "mean"))
    scores = by_series.astype(dict.fromkeys(KEYS, str)).set_index(KEYS)
    table = ahead.join(scores[scores["model"] == selected])
    errors = scores[scores["model"].isin(BASELINES)].groupby(KEYS)["mae"].min().reindex(table.index)
    table = table.assign(excess=table["mae"] / errors - 1).reset_index()
    table = table.merge(statuses, how="outer", on=KEYS)
    is_troubled, has_stopped = table["status"].isin(TROUBLES), table["status"] == "stopped"
    total = table["mae"] * table["count"]
    table["share"] = total / total.groupby(table["target"]).transform("sum")

    enough, lean = table["count"] >= ENOUGH, table["bias"] / table["mae"]
    leaning = enough & (lean.abs() > 0.8) & (lean.abs() * table["wape"] / 100 > LEANING)
    held = table.get("coverage_80", pd.Series(np.nan, table.index))
    worse = table["excess"].map(
        lambda x: f"errs {x:.0%} more than a baseline" if x < 10 else "a baseline is far better"
    )
    # Among hundreds of series with few test values each, many would pass a fixed limit by chance.
    noise = table["count"] ** -0.5
    is_untested = table["mae"].isna() & ~has_stopped
    checks = [
        (is_troubled, table["status"].map(TROUBLES)),
        (table["series"].isin(short) & (table["status"] != "baseline"), TROUBLES["baseline"]),
        # Where many were not, the backtest took a sample.
        (is_untested & (is_untested.mean() < 0.1), "not backtested"),
        (table["excess"] > np.maximum(WORSE, 1.5 * noise), worse),
        (leaning, np.where(lean > 0, "forecasts run high", "forecasts run low")),
        (
            enough & (held < np.minimum(HELD, 0.8 - 1.2 * noise)),
            held.map("the 80% interval held only {:.0%}".format),
        ),
    ]
    found = np.array([np.where(failed, text, "") for failed, text in checks], object).T
    table["flags"] = (found != "").sum(axis=1)
    table["why"] = ["; ".join(filter(None, row)).capitalize() for row in found]
    table["urgent"] = is_troubled & ~has_stopped
    return table.sort_values(["urgent", "flags", "share"], ascending=False, kind="stable", ignore_index=True)
