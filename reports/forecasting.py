"""What the page says of a forecast: what it opens on, the plots that need no script, and the figures beside them."""

from pathlib import Path
from typing import Any

import pandas as pd

from nightcast.reports.attention import KEYS, rank_series
from nightcast.reports.backtesting import draw_backtest, draw_leads
from nightcast.reports.explorer import list_subjects, pack_explorer
from nightcast.reports.formats import counted, moments
from nightcast.reports.gallery import Gallery
from nightcast.reports.nightly import describe_night
from nightcast.reports.published import GRAND_TOTAL, SERIES, SUBJECT, Published, Subject
from nightcast.reports.timelines import draw_forecast, draw_periods
from nightcast.schemas.panel import column

MOST_TARGETS = 3  # forecasts drawn: each plot costs a tenth of a second
PERIODS_CAPTION = "Models learn first from the training period, and are judged on the test period."


def describe_forecast(run: Published, history: Path | None, gallery: Gallery) -> dict[str, Any]:
    panel, ranked = _read_panel(history, run), _ranked(run)
    largest = _largest(run, ranked)
    total = Subject(GRAND_TOTAL, largest.target, GRAND_TOTAL)
    main = total if len(total.within(run.ahead)) else largest
    _draw_forecasts(gallery, run, panel, main)
    draw_backtest(gallery, run, main)
    draw_leads(gallery, run)
    subjects = list_subjects(run, panel)
    if len(ranked):
        ranked["subject"] = subjects.get_indexer(
            pd.MultiIndex.from_frame(ranked.assign(level=SERIES)[SUBJECT])
        )
    return {
        "main": main,
        "ahead": main.within(run.ahead),
        "sums": main.within(run.read_levels("details/sums.parquet", *main.conditions)),
        "number_keys": " ".join(run.number_columns),
        "total_scores": main.within(run.total_scores).to_dict("records"),
        "levels": pd.DataFrame(run.metrics.get("levels", [])).rename(columns={"series": "members"}),
        "drivers": _read_drivers(run),
        "ranked": ranked,
        "flagged": ranked[ranked["flags"] > 0] if len(ranked) else ranked,
        "night": describe_night(run, largest, gallery),
        "subject_count": len(subjects),
        "explorer": pack_explorer(run, panel, subjects, ranked, main),
    }


def _draw_forecasts(gallery: Gallery, run: Published, panel: pd.DataFrame, main: Subject) -> None:
    plan = run.record["plan"]
    for target in list(dict.fromkeys([main.target, *run.targets]))[:MOST_TARGETS]:
        subject = main._replace(target=target)
        if (ahead := subject.within(run.ahead)).empty:  # a target that this series never had
            continue
        past = _past(run, panel, subject)
        first, last = moments(ahead["time"].iloc[[0, -1]])
        span = f"{counted(len(ahead), 'step')} ahead, {first if first == last else f'{first} to {last}'}."
        with gallery.plot("forecast" if subject == main else "more", str(subject), span) as axes:
            draw_forecast(axes, past, ahead, target, plan["problem"]["season"])
        if subject == main and len(past):
            with gallery.plot("periods", f"{main}: the whole history", PERIODS_CAPTION) as axes:
                draw_periods(axes, past, plan["times"], target)


def _ranked(run: Published) -> pd.DataFrame:
    if max(run.series_count, run.statuses["series"].nunique()) == 1:
        return pd.DataFrame()
    if (scores := run.read("details/by_series.parquet")).empty:
        scores = pd.DataFrame(columns=["model", *KEYS, "mae", "bias", "wape", "count"], dtype=float)
    short = run.record.get("forecast", {}).get("baseline_series", [])
    return rank_series(run.forecast, scores, run.selected, short, run.statuses)


def _largest(run: Published, ranked: pd.DataFrame) -> Subject:
    """The series with the largest forecast, among those that are up to date and were backtested."""
    forecast_targets = set(run.forecast["target"].unique())
    target = next(each for each in run.targets if each in forecast_targets)
    rows = run.forecast[run.forecast["target"] == target]
    sizes = rows.assign(size=rows["forecast"].abs()).groupby("series").agg({"origin": "max", "size": "mean"})
    sizes["tested"] = sizes.index.isin(ranked.dropna(subset="mae")["series"] if len(ranked) else [])
    return Subject(sizes.sort_values(["origin", "tested", "size"], ascending=False).index[0], target)


def _read_panel(path: Path | None, run: Published) -> pd.DataFrame:
    labels = [column("target", target) for target in run.targets]
    if path is None:
        empty = run.forecast[["series", "time"]].head(0).astype({"series": "category"})
        return empty.assign(**dict.fromkeys(labels, 0.0))
    return pd.read_parquet(path, columns=["series", "time", *labels])


def _past(run: Published, panel: pd.DataFrame, subject: Subject) -> pd.DataFrame:
    """`time`, `actual` and `is_suspect`."""
    if subject.level != SERIES:
        rows = subject.within(run.read_levels("details/totals_history.parquet", *subject.conditions))
        return rows.reindex(columns=["time", "actual"]).assign(is_suspect=False)
    own = panel[panel["series"] == subject.series]
    suspects = run.read("details/suspects.parquet", *subject.conditions, columns=["time"])
    actual = own[column("target", subject.target)]
    return own[["time"]].assign(actual=actual, is_suspect=own["time"].isin(suspects["time"]))


def _read_drivers(run: Published) -> pd.DataFrame:
    if not (path := run.folder / "drivers.csv").exists():
        return pd.DataFrame()
    # An input may be named "NA" or "007".
    drivers = pd.read_csv(path, dtype={"input": str}, keep_default_na=False, na_values={"importance": ""})
    return drivers.sort_values("importance", ascending=False)
