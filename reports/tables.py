"""Records as a table of text, with one heading and one format for each kind of figure."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from nightcast.reports.formats import ABSENT, moments, numbers, signed

Format = Callable[[Iterable[Any]], list[str]]


def _as(shape: str, unit: str = "") -> Format:
    return lambda values: [ABSENT if pd.isna(v) else signed(format(v, shape)) + unit for v in values]


def _text(values: Iterable[Any]) -> list[str]:
    return ["" if pd.isna(value) else str(value) for value in values]


_WHOLE, _SHARE, _PERCENT = _as(",.0f"), _as(".1%"), _as(",.2f", "%")

# A key that is not here is a column of text, headed by the key itself.
COLUMNS: dict[str, tuple[str, Format]] = {
    "time": ("Time", moments),
    "forecast": ("Forecast", numbers),
    "lo_80": ("80% low", numbers),
    "hi_80": ("80% high", numbers),
    "lo_95": ("95% low", numbers),
    "hi_95": ("95% high", numbers),
    "average": ("Mean forecast", numbers),
    "validation": ("Validation", numbers),
    "mase": ("MASE", numbers),
    "rmse": ("RMSE", numbers),
    "mae": ("MAE", numbers),
    "bias": ("Bias", numbers),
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
    "log_loss": ("Log loss", numbers),
    "count": ("Values", _WHOLE),
    "rows": ("Rows", _WHOLE),
    "missing": ("Missing", _WHOLE),
    "params": ("Parameters", _WHOLE),
    "fit_seconds": ("Seconds to fit", _as(",.1f")),
    "seconds": ("Seconds", _as(",.2f")),
    "mean": ("Mean", numbers),
    "std": ("Std. dev.", numbers),
    "min": ("Min", numbers),
    "median": ("Median", numbers),
    "max": ("Max", numbers),
    "value": ("Value", numbers),
    "limit": ("Limit", numbers),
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
    left_out: int


def tabulate(records: pd.DataFrame | Sequence[Mapping[str, Any]], keys: str, most: int = 500) -> Table:
    """The first rows of the columns named in `keys`, without those that are absent or empty."""
    frame = pd.DataFrame(records)
    shown, columns = frame.head(most), []
    for key in keys.split():
        if key in shown and (shown[key].notna() & (shown[key] != "")).any():
            heading, write = COLUMNS.get(key, (key.replace("_", " ").capitalize(), _text))
            # An interval's ends take the decimals of their forecast.
            cells = numbers(shown[key], shown["forecast"]) if key[:3] in ("lo_", "hi_") else write(shown[key])
            columns.append(Column(key, heading, cells, write not in (_text, moments)))
    return Table(columns, list(shown.get("selected", [False] * len(shown))), len(frame) - len(shown))
