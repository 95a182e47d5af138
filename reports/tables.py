"""Records as a table of text, with one heading and one format for each kind of figure."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from nightcast.reports.formats import ABSENT, figures, moments

Format = Callable[[Iterable[Any]], list[str]]


def _as(shape: str, unit: str = "") -> Format:
    return lambda values: [ABSENT if pd.isna(v) else format(v, shape) + unit for v in values]


def _text(values: Iterable[Any]) -> list[str]:
    return ["" if pd.isna(value) else str(value) for value in values]


_WHOLE, _SHARE, _PERCENT = _as(",.0f"), _as(".1%"), _as(",.2f", "%")

# A key that is not here is a column of text, headed by the key itself.
COLUMNS: dict[str, tuple[str, Format]] = {
    "time": ("Time", moments),
    "start": ("Start", moments),
    "end": ("End", moments),
    "forecast": ("Forecast", figures),
    "lo_80": ("80% low", figures),
    "hi_80": ("80% high", figures),
    "lo_95": ("95% low", figures),
    "hi_95": ("95% high", figures),
    "average": ("Mean forecast", figures),
    "validation": ("Validation", figures),
    "mase": ("MASE", figures),
    "rmse": ("RMSE", figures),
    "mae": ("MAE", figures),
    "summed_mae": ("MAE if summed", figures),
    "wape": ("WAPE", _PERCENT),
    "importance": ("Importance", _as("z,.1%")),
    "members": ("Series", _WHOLE),
    "bias": ("Bias", figures),
    "rmse_relative": ("Relative RMSE", _PERCENT),
    "mape": ("MAPE", _PERCENT),
    "smape": ("sMAPE", _PERCENT),
    "r2": ("R²", _as("z,.4f")),
    "skill": ("Gain on naive", _as("+z,.1%")),
    "share": ("Share of all error", _SHARE),
    "coverage_80": ("80% held", _as(".0%")),
    "coverage_95": ("95% held", _as(".0%")),
    "accuracy": ("Accuracy", _SHARE),
    "precision": ("Precision", _SHARE),
    "recall": ("Recall", _SHARE),
    "f1": ("F1", _as(".3f")),
    "log_loss": ("Log loss", figures),
    "count": ("Values", _WHOLE),
    "rows": ("Rows", _WHOLE),
    "missing": ("Missing", _WHOLE),
    "params": ("Parameters", _WHOLE),
    "fit_seconds": ("Seconds to fit", _as(",.1f")),
    "seconds": ("Seconds", _as(",.2f")),
    "mean": ("Mean", figures),
    "std": ("Std. dev.", figures),
    "min": ("Min", figures),
    "median": ("Median", figures),
    "max": ("Max", figures),
    "value": ("Value", figures),
    "limit": ("Limit", figures),
}


@dataclass(frozen=True)
class Column:
    key: str
    heading: str
    cells: list[str]
    numeric: bool


@dataclass(frozen=True)
class Table:
    columns: list[Column]
    marked: list[bool]  # for each row, whether its record was `selected`
    subjects: list[int]  # for each row, its place in the explorer, or -1
    left_out: int


def tabulate(records: pd.DataFrame | Sequence[Mapping[str, Any]], keys: str, most: int = 500) -> Table:
    """The first rows of the columns named in `keys`, without those that are absent or empty."""
    frame = pd.DataFrame(records)
    shown, columns = frame.head(most), []
    for key in keys.split():
        if key in shown and (shown[key].notna() & (shown[key] != "")).any():
            heading, write = _describe(key)
            columns.append(Column(key, heading, write(shown[key].tolist()), write not in (_text, moments)))
    marked, subjects = shown.get("selected", [False] * len(shown)), shown.get("subject", [-1] * len(shown))
    return Table(columns, list(marked), list(subjects), len(frame) - len(shown))


def _describe(key: str) -> tuple[str, Format]:
    if re.fullmatch(r"q[\d.]+", key):
        return key, figures
    return COLUMNS.get(key, (key.replace("_", " ").capitalize(), _text))
