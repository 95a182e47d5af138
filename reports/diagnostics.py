"""Plots of how the models err and how they learned."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.ticker import PercentFormatter

from nightcast.reports.gallery import BLUE, INK, ORANGE, RIVALS, whole_axis
from nightcast.reports.lettering import lettered


def draw_spread(axes: Axes, residuals: pd.Series) -> None:
    values = residuals.dropna().to_numpy()
    # A margin, because residuals that differ only by rounding leave no room for bins.
    margin = max(np.abs(values).max() * 1e-6, 1e-12)
    bins = int(np.clip(len(values) ** 0.5, 5, 50))
    axes.stairs(
        *np.histogram(values, bins, (values.min() - margin, values.max() + margin)), fill=True, color=BLUE
    )
    axes.axvline(0, color=INK, linewidth=0.8)
    whole_axis(axes.yaxis)
    axes.set(xlabel="Actual − forecast", ylabel="Forecasts")


def draw_error_by_lead(axes: Axes, models: dict[str, pd.DataFrame], measure: str, heading: str) -> None:
    """The first model is the selected one."""
    looks = [(BLUE, "-"), *RIVALS]
    for place, ((name, rows), (colour, dashes)) in enumerate(zip(models.items(), looks, strict=False), 1):
        label = lettered(name, f"Model {place}", 16)
        axes.plot(rows["lead"], rows[measure], color=colour, linestyle=dashes, label=label, zorder=9 - place)
    whole_axis(axes.xaxis)
    axes.set(xlabel="Steps ahead", ylabel=heading, ylim=(0, None))


def draw_coverage(axes: Axes, leads: pd.DataFrame) -> None:
    for level, colour, dashes in ((80, BLUE, "-"), (95, ORANGE, "--")):
        held = leads[f"coverage_{level}"]
        axes.plot(leads["lead"], held, color=colour, linestyle=dashes, label=f"{level}% interval")
        axes.axhline(level / 100, color=colour, linewidth=0.8, linestyle=":")
    whole_axis(axes.xaxis)
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.set(xlabel="Steps ahead", ylabel="Actuals inside", ylim=(min(axes.get_ylim()[0], 0.5), 1.02))


def draw_loss(axes: Axes, model: dict[str, Any]) -> None:
    curves = (("loss", "Training rows", BLUE, "-"), ("holdout_loss", "Held-out rows", ORANGE, "--"))
    for key, label, colour, dashes in curves:
        if loss := model.get(key):
            marker = "o" if len(loss) <= 20 else ""
            axes.plot(
                range(1, len(loss) + 1), loss, color=colour, linestyle=dashes, marker=marker, label=label
            )
    whole_axis(axes.xaxis)
    axes.set(xlabel="Epoch" if model.get("layers") else "Round", ylabel="Loss")


def draw_confusion(axes: Axes, counts: pd.DataFrame) -> None:
    """Actual classes down and predicted across, shaded by each cell's share of its row."""
    cells, places = counts.to_numpy(), np.arange(len(counts))
    shares = cells / np.maximum(cells.sum(axis=1, keepdims=True), 1)
    shades = LinearSegmentedColormap.from_list("shades", ["#e8f0f6", BLUE])
    axes.pcolormesh(places, places, shares, cmap=shades, vmin=0, vmax=1, edgecolors="white", linewidth=1)
    for (down, across), count in np.ndenumerate(cells):
        if count or len(cells) <= 5:
            colour, size = "white" if shares[down, across] > 0.6 else INK, 10 if len(cells) <= 5 else 7
            axes.text(across, down, f"{count:,}", ha="center", va="center", color=colour, size=size)
    names = [lettered(name, "", 16) for name in counts.index]
    fit = all(names) and len(set(names)) == len(names) and max(map(len, names)) * len(names) <= 45
    numbers = [str(place + 1) for place in places]
    axes.set_xticks(places, names if fit else numbers)
    axes.set_yticks(
        places, names if fit else [f"{name}  {n}" for name, n in zip(names, numbers, strict=True)]
    )
    axes.grid(False)
    axes.set(xlabel="Predicted class", ylabel="Actual class", ylim=(len(cells) - 0.5, -0.5))
