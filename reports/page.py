"""report.html: one file that needs no network, and whose first screen needs no script."""

from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader

from nightcast.reports import formats
from nightcast.reports.assets import read_assets
from nightcast.reports.cautions import open_warnings, other_warnings
from nightcast.reports.classification import describe_classes
from nightcast.reports.diagnostics import draw_loss
from nightcast.reports.forecasting import describe_forecast
from nightcast.reports.gallery import Gallery
from nightcast.reports.published import Published
from nightcast.reports.tables import COLUMNS, tabulate
from nightcast.schemas.models import BASELINES, MAJORITY
from nightcast.store.results import leaderboard

MOST_LOSS_PLOTS = 6

_TEMPLATES = Environment(
    loader=FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.policies["json.dumps_kwargs"] = {}  # the default sorts keys, and columns have an order
_TEMPLATES.filters.update(
    number=formats.figure, percentage=formats.percentage, moments=formats.moments, counted=formats.counted
)
_TEMPLATES.globals.update(tabulate=tabulate, COLUMNS=COLUMNS, BASELINES=(*BASELINES, MAJORITY))


def write_report(folder: Path, history: Path | None) -> None:
    """Write report.html and plots/ from a published folder. `history` is the panel that was forecast."""
    run, gallery = Published(folder), Gallery(folder / "plots")
    task = run.record["study"]["task"]
    own = describe_classes(run, gallery) if task == "classify" else describe_forecast(run, history, gallery)
    board = leaderboard(run.metrics)
    models = {row["model"]: run.metrics["models"][row["model"]] for row in board}
    for name in [name for name, model in models.items() if model.get("loss")][:MOST_LOSS_PLOTS]:
        with gallery.plot("loss", f"How {name} learned") as axes:
            draw_loss(axes, models[name])
    page = _TEMPLATES.get_template(f"{task}.html").render(
        run=run,
        open_warnings=open_warnings(run),
        warnings=other_warnings(run),
        assets=read_assets(has_explorer="explorer" in own),
        board=board,
        models=models,
        periods=_by_period(models, run.selected),
        plots=gallery.sections,
        **own,
    )
    (folder / "report.html").write_text(page, encoding="utf-8", errors="replace")


def _by_period(models: dict[str, Any], selected: str) -> dict[str, list[dict[str, Any]]]:
    return {
        period: [{"model": name, "selected": name == selected, **own[period]} for name, own in models.items()]
        for period in ("test", "validation", "train")
        if models[selected][period]
    }
