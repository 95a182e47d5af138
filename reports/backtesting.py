"""Which plots show the backtest, and what their captions say."""

import pandas as pd

from nightcast.reports.attention import BASELINES
from nightcast.reports.diagnostics import draw_coverage, draw_error_by_lead, draw_spread
from nightcast.reports.formats import counted
from nightcast.reports.gallery import RIVALS, Gallery
from nightcast.reports.published import Published, Subject
from nightcast.reports.tables import COLUMNS
from nightcast.reports.thinning import end_to_end
from nightcast.reports.timelines import draw_against_actual, draw_residuals
from nightcast.store.results import leaderboard

TESTED, FITTED = "backtest.parquet", "details/fitted.parquet"


def draw_backtest(gallery: Gallery, run: Published, subject: Subject) -> None:
    def read(name: str, model: str, *conditions: tuple) -> pd.DataFrame:
        return run.read(name, ("model", "==", model), *subject.conditions, *conditions)

    tested = end_to_end(read(TESTED, run.selected))
    if len(tested) and tested["actual"].notna().any():
        reach = f"Each forecast runs {counted(run.horizon, 'step')} from the last value known at the time."
        recent = _draw_period(gallery, "test", "Test period", reach, tested, subject)
        origins = recent["origin"]
        others = [row["model"] for row in leaderboard(run.metrics) if not row["selected"]][: len(RIVALS)]
        rivals = {name: read(TESTED, name, ("origin", ">=", origins.iloc[0])) for name in others}
        rivals = {name: rows[rows["origin"].isin(origins)] for name, rows in rivals.items()}
        with gallery.plot("test", "The other models", "The best of the rest, on the same forecasts.") as axes:
            draw_against_actual(axes, recent, subject.target, rivals)
        caption = "A run of points on one side of zero is a pattern that the model missed."
        with gallery.plot("test", "Residuals", caption) as axes:
            draw_residuals(axes, tested)
        with gallery.plot(
            "test", "The spread of the residuals", "Right of zero, the forecast was too low."
        ) as axes:
            draw_spread(axes, tested["actual"] - tested["forecast"])
    if len(fitted := read(FITTED, run.selected)):
        caption = "The model learned from these rows, so a close fit here proves little."
        _draw_period(gallery, "train", "Training period", caption, fitted, subject)


def draw_leads(gallery: Gallery, run: Published) -> None:
    leads = run.read("details/by_lead.parquet")
    if leads.empty or run.horizon == 1:
        return
    models = {name: leads[leads["model"] == name] for name in (run.selected, *BASELINES)}
    own, metric = models[run.selected], run.metrics["metric"]
    measure = metric if own[metric].notna().any() else "mae"
    with gallery.plot("leads", "Error by lead", "Lower is better.") as axes:
        draw_error_by_lead(axes, models, measure, COLUMNS[measure][0])
    if "coverage_80" in run.scores:
        caption = "The dotted lines are the aim. Below its line, an interval is too narrow."
        with gallery.plot("leads", "Interval coverage by lead", caption) as axes:
            draw_coverage(axes, own)


def _draw_period(
    gallery: Gallery, section: str, title: str, caption: str, rows: pd.DataFrame, subject: Subject
) -> pd.DataFrame:
    """Draw the whole and a close-up, and return the close-up's rows."""
    with gallery.plot(section, title, caption) as axes:
        draw_against_actual(axes, rows, subject.target)
    horizon = int(rows["lead"].max())
    recent = rows.tail(horizon * max(2, 56 // horizon))
    if len(recent) < len(rows):
        with gallery.plot(section, f"{title}, close up", f"The last {len(recent):,} values.") as axes:
            draw_against_actual(axes, recent, subject.target)
    return recent
