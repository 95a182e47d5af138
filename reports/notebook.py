"""A result in a notebook or a script: one forecast as a figure, and a summary in HTML."""

import base64
import difflib
import io
import sys
from collections.abc import Iterable

import matplotlib.style
import pandas as pd
from jinja2 import Template
from matplotlib.figure import Figure

from nightcast.reports.gallery import STYLE
from nightcast.reports.lettering import lettered
from nightcast.reports.published import GRAND_TOTAL, SERIES, Subject
from nightcast.reports.tables import tabulate
from nightcast.reports.timelines import draw_forecast
from nightcast.schemas.errors import InputError
from nightcast.store.results import CLASSIFICATION_MEASURES, FORECAST_MEASURES, Result

WIDTH, HEIGHT, DPI = 8.0, 3.6, 100
MOST_NAMES, MOST_MODELS, MOST_ROWS, MOST_WARNINGS = 8, 12, 5, 5

# The two classes stop Jupyter from typesetting what stands between a user's dollar signs.
_SUMMARY = Template(
    """\
<div class="tex2jax_ignore mathjax_ignore">
<p><strong>{{ name }}</strong>: {{ headline }}</p>
{% for warning in warnings %}<p>Warning: {{ warning }}</p>{% endfor %}
{% if image %}<img src="data:image/png;base64,{{ image }}" width="{{ width }}" alt="The forecast">{% endif %}
{% for caption, table in tables.items() %}
<table>
<caption style="caption-side: top; text-align: left">{{ caption }}
{%- if table.left_out %} ({{ "{:,}".format(table.left_out) }} more rows){% endif %}</caption>
<thead><tr>{% for column in table.columns %}<th>{{ column.heading }}</th>{% endfor %}</tr></thead>
<tbody>
{% for is_selected in table.marked %}{% set row = loop.index0 %}
<tr{% if is_selected %} style="font-weight: bold"{% endif %}>
{%- for column in table.columns %}<td>{{ column.cells[row] }}</td>{% endfor %}</tr>
{% endfor %}
</tbody>
</table>
{% endfor %}
<p>Report: <code>{{ report }}</code></p>
</div>""",
    autoescape=True,
    trim_blocks=True,
)


class NotebookFigure(Figure):
    """pyplot does not know of it, so it needs no closing, and a notebook does not show it a second time."""

    was_shown = False

    def as_png(self) -> str:
        """In base 64, at twice the size for sharp screens."""
        image = io.BytesIO()
        self.savefig(image, format="png", dpi=2 * self.dpi)
        return base64.b64encode(image.getvalue()).decode()

    def _ipython_display_(self) -> None:
        from IPython.display import display

        self.was_shown = True
        size = {"image/png": {"width": round(self.bbox.width)}}
        display({"image/png": self.as_png(), "text/plain": repr(self)}, metadata=size, raw=True)


def show_after_cell(figure: NotebookFigure) -> NotebookFigure:
    """In a notebook, show the figure once the cell ends, unless the cell itself has shown it."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    if shell and hasattr(shell, "kernel"):

        def show() -> None:
            shell.events.unregister("post_execute", show)
            if not figure.was_shown:
                figure._ipython_display_()

        shell.events.register("post_execute", show)
    return figure


def choose_subject(
    rows: pd.DataFrame, targets: list[str], name: object, target: str | None, level: str | None
) -> Subject:
    """What a caller means to plot. `rows` are the forecasts of the series, and then of the totals."""
    if level is not None:
        rows = _matching(rows, "level", level)
    if isinstance(name, tuple | list):
        name = "/".join(map(str, name))
    if target is None and name in targets and not (rows["series"] == name).any():
        name, target = None, str(name)
    if name is not None:
        rows = _matching(rows, "series", str(name))
    if target is None:
        target = next(each for each in targets if (rows["target"] == each).any())
    rows = _matching(rows, "target", str(target))

    levels = list(rows["level"].unique())
    if name is None:
        level = GRAND_TOTAL if GRAND_TOTAL in levels else levels[0]
        rows = rows[rows["level"] == level]
        sizes = (
            rows.assign(size=rows["forecast"].abs()).groupby("series").agg({"origin": "max", "size": "mean"})
        )
        return Subject(sizes.sort_values(["origin", "size"]).index[-1], str(target), level)
    # A series wins over a total of its name; between totals, nothing decides.
    if len(levels) > 1 and SERIES not in levels:
        raise InputError(f'"{name}" is a total by {_listed(levels)}. Choose one, as in level="{levels[0]}".')
    return Subject(str(name), str(target), levels[0])


def _matching(rows: pd.DataFrame, key: str, wanted: str) -> pd.DataFrame:
    if (is_wanted := rows[key] == wanted).any():
        return rows[is_wanted]
    names = [name for name in rows[key].unique() if name]
    by_case = {name.casefold(): name for name in names}
    if nearest := difflib.get_close_matches(wanted.casefold(), by_case, n=3):
        cure = f"Did you mean {_listed(by_case[each] for each in nearest)}?"
    else:
        cure = f"Choose {_listed(names)}." if names else "There is only one, so give no name."
    raise InputError(f'There is no {"series or total" if key == "series" else key} "{wanted}". {cure}')


def _listed(names: Iterable[str]) -> str:
    quoted = [f'"{name}"' for name in names]
    if len(quoted) > MOST_NAMES:
        quoted[MOST_NAMES:] = [f"one of {len(quoted) - MOST_NAMES:,} more"]
    return " or ".join(filter(None, [", ".join(quoted[:-1]), quoted[-1]]))


def draw_figure(subject: Subject, past: pd.DataFrame, ahead: pd.DataFrame, season: int) -> NotebookFigure:
    with matplotlib.style.context(STYLE, after_reset=True):
        figure = NotebookFigure((WIDTH, HEIGHT), DPI, layout="constrained")
        axes = figure.add_subplot()
        draw_forecast(axes, past, ahead, subject.target, season)
        axes.set_title(lettered(str(subject), "Forecast", 80), loc="left")
        figure.legend(loc="outside lower center", ncols=5)
    return figure


def as_html(result: Result, headline: str, figure: NotebookFigure | None) -> str:
    """A result with no figure is a classifier's."""
    measures = " ".join(("model", "validation", *FORECAST_MEASURES, *CLASSIFICATION_MEASURES))
    tables = {
        "Leaderboard, with the selected model in bold": tabulate(result.leaderboard, measures, MOST_MODELS)
    }
    if figure:
        tables["Forecast"] = tabulate(result.forecast, "series target time forecast lo_80 hi_80", MOST_ROWS)
    warnings = [note["text"] for note in result.record["notes"] if note["kind"] == "warning"]
    if len(warnings) > MOST_WARNINGS:
        warnings[MOST_WARNINGS:] = [f"The report has {len(warnings) - MOST_WARNINGS:,} more."]
    return _SUMMARY.render(
        name=result.record["study"]["name"],
        headline=headline,
        warnings=warnings,
        image=figure and figure.as_png(),
        width=round(WIDTH * DPI),
        tables=tables,
        report=result.report,
    )
