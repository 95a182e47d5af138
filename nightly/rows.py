"""A night's rows, and a view of them as lines: one column of one series, step by step."""

import pandas as pd

from nightcast.schemas.panel import columns


def observed(panel: pd.DataFrame) -> pd.DataFrame:
    """The rows that have a value of some target."""
    return panel[panel[columns(panel.columns, "target")].notna().any(axis=1)]


def numeric(panel: pd.DataFrame) -> list[str]:
    return [c for c in columns(panel.columns, "target", "past", "known") if panel[c].dtype.kind == "f"]


def lines(panel: pd.DataFrame, label: str, first: int, last: int) -> pd.DataFrame:
    """[steps, series], with every step from `first` to `last`."""
    rows = panel.loc[panel["step"].between(first, last), ["step", "series", label]]
    wide = rows.pivot(index="step", columns="series", values=label)
    return wide.set_axis(wide.columns.astype(str), axis=1).reindex(range(first, last + 1))
