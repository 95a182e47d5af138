"""The ledger: recent forecasts, live and shadow, kept in the data's present units to be scored.

It has the columns of a forecast, and `version`, `shadow`, `widened` (what its intervals were multiplied by) and
`night`: the last observed step at the time.
"""

import numpy as np
import pandas as pd

from nightcast.schemas.panel import columns, name_of
from nightcast.schemas.plan import Widening
from nightcast.schemas.registry import ScaleFactors

KEY = ["series", "target", "origin", "time"]
VALUES = ["forecast", "lo_80", "hi_80", "lo_95", "hi_95"]
TRACK = [*KEY, "lead", *VALUES, "actual", "version"]
NIGHTS_KEPT, LEAST_NIGHTS, MOST_ROWS = 60, 12, 2_000_000


def enter(
    ledger: pd.DataFrame | None,
    forecast: pd.DataFrame,
    version: str,
    night: int,
    shadow: bool = False,
    widening: Widening | None = None,
) -> pd.DataFrame:
    """A revised forecast takes the place of the one before it."""
    rows = forecast[[*KEY, "lead", *VALUES]].assign(version=version, night=night, shadow=shadow, widened=1.0)
    for target, factors in (widening or {}).items():
        own = rows["target"] == target
        rows.loc[own, "widened"] = np.take(factors, rows.loc[own, "lead"] - 1, mode="clip")
    if ledger is not None:
        # What was forecast from a later origin rested on rows that have since been taken back.
        rows = pd.concat(
            [ledger[ledger["night"] <= night].reindex(columns=rows.columns, fill_value=1.0), rows]
        )
    return rows.drop_duplicates([*KEY, "shadow"], keep="last", ignore_index=True)


def trim(ledger: pd.DataFrame, challenger: str | None) -> pd.DataFrame:
    """Only the latest nights, and all of the trial that is under way."""
    trial = ledger["shadow"] & (ledger["version"] == challenger)
    sizes = ledger.groupby("night").size()[::-1]
    count = max(min(int((sizes.cumsum() <= MOST_ROWS).sum()), NIGHTS_KEPT), LEAST_NIGHTS)
    nights = {*sizes.index[:count], *ledger.loc[trial, "night"].unique()}
    return ledger[trial | (~ledger["shadow"] & ledger["night"].isin(nights))]


def rescale_ledger(ledger: pd.DataFrame, factors: ScaleFactors) -> pd.DataFrame:
    factor = pd.Series(1.0, ledger.index)
    for label in columns(factors, "target"):
        own = ledger["target"] == name_of(label)
        factor[own] = ledger.loc[own, "series"].map(factors[label]).fillna(1.0)
    return ledger.assign(**{name: ledger[name] * factor for name in VALUES})


def with_actuals(ledger: pd.DataFrame, panel: pd.DataFrame, season: int) -> pd.DataFrame:
    """Add `step` and `actual` where it has come, and the `unit` and `size` that errors are measured in."""
    labels, parts = columns(panel.columns, "target"), []
    recent = panel["time"] >= ledger["time"].min()
    for label in labels:
        changes = panel.groupby("series")[label].diff(season).abs()
        unit = changes.groupby(panel["series"]).transform("mean")
        size = panel[label].std() if len(labels) > 1 else 1.0
        rows = panel.loc[recent, ["series", "time", "step"]].astype({"series": str})
        parts.append(
            rows.assign(
                target=name_of(label),
                actual=panel.loc[recent, label],
                unit=unit[recent].replace(0, np.nan),
                size=size if size > 0 else 1.0,
            )
        )
    return ledger.merge(pd.concat(parts), how="left", on=["series", "target", "time"])
