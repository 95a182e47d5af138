"""Which plots show the backtest, and what their captions say."""

import pandas as pd

from nightcast.reports.diagnostics import draw_coverage, draw_error_by_lead, draw_spread
from nightcast.reports.formats import counted
from nightcast.reports.gallery import RIVALS, Gallery
from nightcast.reports.published import SERIES, Published, Subject
from nightcast.reports.tables import COLUMNS
from nightcast.reports.thinning import MOST_POINTS, end_to_end
from nightcast.reports.timelines import draw_against_actual, draw_residuals
from nightcast.schemas.models import BASELINES
from nightcast.store.results import leaderboard

TESTED, FITTED = "backtest.parquet", "details/fitted.parquet"


def draw_backtest(gallery: Gallery, run: Published, subject: Subject) -> None:
    """The explorer has every series' backtest, so where there are many, one gets only the main plots."""
    tested = end_to_end(subject.within(run.tested if subject.level == SERIES else run.totals_tested))
    if tested.empty or (residuals := tested["actual"] - tested["forecast"]).isna().all():
        return
    reach = f"Each forecast reaches {counted(tested['lead'].max(), 'step')} past the last value known at the time."
    recent = _draw_period(gallery, "test", "Test period", reach, tested, subject)
    if subject.level == SERIES:
        rivals = _read_rivals(run, subject, recent["origin"])
        with gallery.plot("test", "The other models", "The baselines and the best of the rest.") as axes:
            draw_against_actual(axes, recent, subject.target, rivals)
    caption = "A run of points on one side of zero is a pattern that the model missed."
    if len(tested) > MOST_POINTS:
        caption += f" A random {MOST_POINTS:,} of {len(tested):,} are shown."
    with gallery.plot("test", "Residuals", caption) as axes:
        draw_residuals(axes, tested)
    if run.series_count > 1:
        return
    caption = "Right of zero, the forecast was too low."
    with gallery.plot("test", "The spread of the residuals", caption) as axes:
        draw_spread(axes, residuals)
    if len(fitted := run.read(FITTED, ("model", "==", run.selected), *subject.conditions)):
        caption = "The model learned from these rows, so a close fit here proves little."
        _draw_period(gallery, "train", "Training period", caption, fitted, subject)


def draw_leads(gallery: Gallery, run: Published) -> None:
    leads = run.read("details/by_lead.parquet")
    if leads.empty or run.horizon == 1:
        return
    models = {name: leads[leads["model"] == name] for name in (run.selected, *_rivals(run))}
    own, metric = models[run.selected], run.metrics["metric"]
    measure = metric if own[metric].notna().any() else "mae"
    with gallery.plot("leads", "Error by lead", "Lower is better.") as axes:
        draw_error_by_lead(axes, models, measure, COLUMNS[measure][0])
    if "coverage_80" in own and own["coverage_80"].notna().any():
        caption = "The dotted lines are the aim. Below its line, an interval is too narrow."
        with gallery.plot("leads", "Interval coverage by lead", caption) as axes:
            draw_coverage(axes, own)


def _rivals(run: Published) -> list[str]:
    """The baselines and the best other models, in one order so that each keeps its colour."""
    others = [row["model"] for row in leaderboard(run.metrics) if not row["selected"]]
    return sorted(others, key=lambda name: name not in BASELINES)[: len(RIVALS)]


def _read_rivals(run: Published, subject: Subject, origins: pd.Series) -> dict[str, pd.DataFrame]:
    names = _rivals(run)
    conditions = [("model", "in", names), *subject.conditions, ("origin", ">=", origins.iloc[0])]
    rows = run.read(TESTED, *conditions, columns=["model", "origin", "time", "forecast"])
    return {name: rows[(rows["model"] == name) & rows["origin"].isin(origins)] for name in names}


def _draw_period(
    gallery: Gallery, section: str, title: str, caption: str, rows: pd.DataFrame, subject: Subject
) -> pd.DataFrame:
    """Draw the whole and a close-up, and return the close-up's rows."""
    with gallery.plot(section, title, caption) as axes:
        draw_against_actual(axes, rows, subject.target)
    horizon = rows["lead"].nunique()
    recent = rows.tail(horizon * max(2, 56 // horizon))
    if len(recent) < len(rows):
        with gallery.plot(section, f"{title}, close up", f"The last {len(recent):,} values.") as axes:
            draw_against_actual(axes, recent, subject.target)
    return recent
