"""Plots along time. Each takes the rows of one series and target, oldest first."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from nightcast.reports.gallery import BANDS, BLUE, GREY, INK, ORANGE, PALE, RIVALS, date_axis, whole_axis
from nightcast.reports.lettering import lettered
from nightcast.reports.thinning import MOST_POINTS, thinned

PERIODS = {
    "train": ("Training", "#e9ecef"),
    "validation": ("Validation", "#fbe6c2"),
    "test": ("Test", "#c9e2f2"),
}


def draw_forecast(axes: Axes, past: pd.DataFrame, ahead: pd.DataFrame, target: str, season: int) -> None:
    # A whole season to judge the forecast by, unless that would squeeze it to a sliver.
    past = past.tail(max(3 * len(ahead), 36, min(season * 5 // 4, 8 * len(ahead))))
    _line(axes, past, "actual", color=INK, label="Actual")
    _ring_suspects(axes, past)
    few = len(ahead) <= 16
    _line(axes, ahead, "forecast", color=BLUE, linewidth=1.8, marker="o" if few else "", label="Forecast")
    _bands(axes, ahead)
    if len(past):
        axes.axvline(_clock(past.tail(1))[0], color=GREY, linewidth=0.7, linestyle=":")
    _label(axes, ahead, lettered(target, "Value"))


def draw_periods(axes: Axes, past: pd.DataFrame, times: dict[str, list[str]], target: str) -> None:
    _line(axes, past, "actual", color=INK, linewidth=0.8)
    _ring_suspects(axes, past)
    dated = past["time"].dtype.kind == "M"
    for period, ends in times.items():
        first, last = (pd.Timestamp(end).tz_localize(None) if dated else int(end) for end in ends)
        label, colour = PERIODS[period]
        axes.axvspan(first, last, color=colour, linewidth=0, zorder=0, label=label)
    _label(axes, past, lettered(target, "Value"))


def draw_against_actual(
    axes: Axes, rows: pd.DataFrame, target: str, rivals: dict[str, pd.DataFrame] | None = None
) -> None:
    """With intervals where there is room to see them, unless other models are drawn."""
    close = len(rows) <= 400
    _line(axes, rows, "actual", color=INK if close else PALE, linewidth=1.2 if close else 1.6, label="Actual")
    label = lettered(rows["model"].iloc[0], "Selected", 16) if rivals else "Forecast"
    _line(axes, _parted(rows), "forecast", color=BLUE, linewidth=1.5 if close else 0.8, label=label)
    looks = zip((rivals or {}).items(), RIVALS, strict=False)
    for place, ((name, own), (colour, dashes)) in enumerate(looks, 2):
        label = lettered(name, f"Model {place}", 16)
        look = {"color": colour, "linestyle": dashes, "linewidth": 1.1, "zorder": 1.9}
        _line(axes, _parted(own), "forecast", label=label, **look)
    if close and not rivals:
        _bands(axes, _parted(rows))
    _label(axes, rows, lettered(target, "Value"))


def draw_residuals(axes: Axes, rows: pd.DataFrame) -> None:
    # A sample, since the extremes alone would leave the middle of the cloud empty.
    rows = rows.iloc[np.random.default_rng(0).choice(len(rows), min(len(rows), MOST_POINTS), replace=False)]
    rows = rows.assign(residual=rows["actual"] - rows["forecast"])
    axes.axhline(0, color=INK, linewidth=0.8)
    _line(axes, rows, "residual", color=BLUE, linestyle="", marker="o", markersize=2.2)
    _label(axes, rows, "Actual − forecast")


def _line(axes: Axes, rows: pd.DataFrame, column: str, **look: Any) -> None:
    rows = thinned(rows, column)
    seen = np.pad(rows[column].notna().to_numpy(), 1)
    # A value with no neighbour makes no line.
    alone = seen[1:-1] & ~seen[:-2] & ~seen[2:]
    dots = (
        {"marker": "o", "markersize": 2.5, "markevery": alone} if alone.any() and "marker" not in look else {}
    )
    axes.plot(_clock(rows), rows[column].to_numpy(float), **(dots | look))


def _ring_suspects(axes: Axes, past: pd.DataFrame) -> None:
    if len(rows := past[past["is_suspect"]]):
        ring = {"marker": "o", "markersize": 7, "fillstyle": "none", "linestyle": ""}
        _line(axes, rows, "actual", color=ORANGE, label="Set aside", **ring)


def _bands(axes: Axes, rows: pd.DataFrame) -> None:
    for depth, (level, colour) in enumerate(reversed(BANDS.items())):
        low, high = f"lo_{level}", f"hi_{level}"
        if low in rows and rows[low].notna().any():
            shown = thinned(rows, high)
            limits = _clock(shown), shown[low].to_numpy(float), shown[high].to_numpy(float)
            look: dict[str, Any] = {
                "color": colour,
                "label": f"{level}% interval",
                "zorder": 0.4 - depth / 10,
            }
            if len(shown) == 1:
                axes.vlines(*limits, linewidth=9, **look)
            else:
                axes.fill_between(*limits, linewidth=0, **look)


def _parted(rows: pd.DataFrame) -> pd.DataFrame:
    """A blank row between forecasts from different origins, so that no line joins them."""
    starts = np.flatnonzero(rows["origin"].ne(rows["origin"].shift()))[1:]
    if len(starts) > min(len(rows) / 3, 200):
        return rows
    parted = rows.iloc[np.insert(np.arange(len(rows)), starts, starts)].reset_index(drop=True)
    parted.loc[starts + np.arange(len(starts)), parted.select_dtypes(float).columns] = np.nan
    return parted


def _clock(rows: pd.DataFrame) -> np.ndarray:
    """Times as the local clock shows them."""
    time = rows["time"]
    return (time.dt.tz_localize(None) if time.dtype.kind == "M" else time).to_numpy()


def _label(axes: Axes, rows: pd.DataFrame, quantity: str) -> None:
    axes.set_ylabel(quantity)
    if rows["time"].dtype.kind == "M":
        date_axis(axes.xaxis)
        zone = rows["time"].dt.tz
        # A zone's long name would run into the date at the right.
        axes.set_xlabel(f"Time ({zone})" if zone else "Time", loc="left" if zone else "center")
    else:
        whole_axis(axes.xaxis)
        axes.set_xlabel("Step")
