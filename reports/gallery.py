"""The one look of every plot, and its way into plots/ and the page."""

import base64
import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, ScalarFormatter
from PIL import Image

from nightcast.reports.formats import abbreviated
from nightcast.reports.lettering import FONT

# Okabe and Ito's colours, which stay apart under the common kinds of colour blindness.
INK, GREY, PALE, BLUE, ORANGE, GREEN = "#22303c", "#7b8794", "#b4bdc7", "#0072b2", "#d55e00", "#009e73"
BANDS = {95: "#dcecf6", 80: "#b0d3ea"}
# Dashes tell the lines apart in black and white, too.
RIVALS = [(ORANGE, "--"), (GREEN, "-."), ("#cc79a7", ":"), ("#e69f00", (0, (5, 1)))]

# Small enough that 10-point text is still 10 pixels high when the plot is as wide as a phone.
WIDTH, HEIGHT, DPI = 5.0, 3.1, 200
STYLE = {
    "font.family": FONT,
    "font.size": 9.5,
    "text.parse_math": False,
    "text.color": INK,
    "axes.labelcolor": "#52606d",
    "axes.edgecolor": "#9aa5b1",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.spines.left": False,
    "axes.grid": True,
    "axes.grid.axis": "y",
    "axes.axisbelow": True,
    "axes.xmargin": 0.015,
    "axes.formatter.useoffset": False,
    "grid.color": "#e4e7eb",
    "xtick.color": "#52606d",
    "ytick.color": "#52606d",
    "ytick.major.size": 0,
    "lines.linewidth": 1.4,
    "lines.markersize": 3.5,
    "legend.frameon": False,
    "legend.fontsize": 9,
    "legend.handlelength": 1.5,
    "legend.handletextpad": 0.4,
    "legend.columnspacing": 1.0,
    "legend.labelspacing": 0.2,
    "legend.borderaxespad": 0.2,
}
_STYLING = threading.Lock()  # matplotlib's settings are global, and on Dask reports share a process


@dataclass(frozen=True)
class Plot:
    name: str
    title: str
    caption: str
    source: str  # a data URL


class Gallery:
    """Plots by section of the page. A file's name never comes from the user's data."""

    def __init__(self, folder: Path) -> None:
        self.sections: dict[str, list[Plot]] = {}
        self._folder = folder
        folder.mkdir(exist_ok=True)

    @contextmanager
    def plot(self, section: str, title: str, caption: str = "") -> Iterator[Axes]:
        plots = self.sections.setdefault(section, [])
        path = self._folder / f"{section}-{len(plots) + 1}.png"
        with _STYLING, matplotlib.style.context(STYLE, after_reset=True):
            canvas = FigureCanvasAgg(Figure((WIDTH, HEIGHT), DPI))
            axes = canvas.figure.add_subplot()
            axes.locator_params(nbins=5)
            yield axes
            _arrange(axes)
            canvas.draw()
        # A palette makes the file a third of the size, and quicker to compress.
        image = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
        _with_palette(image).save(path, compress_level=3)
        source = "data:image/png;base64," + base64.b64encode(path.read_bytes()).decode()
        plots.append(Plot(path.stem, title, caption, source))


def date_axis(axis: Axis) -> None:
    locator = AutoDateLocator(minticks=3, maxticks=7)
    axis.set_major_locator(locator)
    formatter = ConciseDateFormatter(locator)
    formatter.formats[2], formatter.zero_formats[2:4] = "%d %b", ["%d %b", "%d %b"]
    formatter.offset_formats[2:] = ["%Y", "%d %b %Y", "%d %b %Y", "%d %b %Y %H:%M"]
    axis.set_major_formatter(formatter)


def whole_axis(axis: Axis) -> None:
    axis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))


def _arrange(axes: Axes) -> None:
    """Margins from the labels' lengths: a layout engine would draw every plot twice."""
    for axis in (axes.xaxis, axes.yaxis):
        size = max(map(abs, axis.get_view_interval()))
        if type(axis.get_major_formatter()) is ScalarFormatter and not 1e-3 <= size < 1e5:
            axis.set_major_formatter(lambda value, _: abbreviated(value))
    ticks = axes.yaxis.get_major_formatter().format_ticks(list(axes.yaxis.get_majorticklocs()))
    left = 0.34 + 0.083 * max(map(len, ticks), default=0)
    top = 0.12
    if labels := axes.get_legend_handles_labels()[1]:
        across = len(labels) if sum(len(label) + 5 for label in labels) < 66 else 3
        axes.figure.legend(loc="upper left", ncols=across)
        top += 0.19 * math.ceil(len(labels) / across)
    axes.set_position((left / WIDTH, 0.48 / HEIGHT, 1 - (left + 0.2) / WIDTH, 1 - (top + 0.48) / HEIGHT))


def _with_palette(image: Image.Image) -> Image.Image:
    small = image.quantize(256, Image.Quantize.FASTOCTREE)
    # Quantising averages white with its near neighbours, which would show as a grey box on the page.
    palette = np.reshape(small.getpalette() or [], (-1, 3))
    palette[palette.min(axis=1) >= 250] = 255
    small.putpalette(palette.astype(np.uint8).tobytes())
    return small
