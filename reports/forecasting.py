"""What the page says of a forecast: which series it draws, and the figures beside them."""

from pathlib import Path
from typing import Any

import pandas as pd

from nightcast.reports.attention import KEYS, rank_series
from nightcast.reports.backtesting import draw_backtest, draw_leads
from nightcast.reports.formats import counted, moments
from nightcast.reports.gallery import Gallery
from nightcast.reports.nightly import describe_night
from nightcast.reports.published import Published, Subject
from nightcast.reports.timelines import draw_forecast, draw_periods
from nightcast.schemas.panel import column

MOST_TARGETS, MOST_SERIES = 3, 2  # forecasts drawn: each plot costs a tenth of a second
PERIODS_CAPTION = "Models learn first from the training period, and are judged on the test period."


def describe_forecast(run: Published, history: Path | None, gallery: Gallery) -> dict[str, Any]:
    plan, ranked = run.record["plan"], _ranked(run)
    largest = _largest(run, ranked)
    main = Subject(largest[0], run.targets[0])
    flagged = ranked[ranked["flags"] > 0] if len(ranked) else ranked
    worst = flagged.drop_duplicates("series").head(MOST_SERIES) if len(flagged) else flagged
    subjects = {
        "forecast": [main],
        "more": [Subject(main.series, target) for target in run.targets[1:MOST_TARGETS]]
        + [Subject(series, main.target) for series in largest[1 : MOST_SERIES + 1]],
        "attention": [Subject(row.series, row.target) for row in worst.itertuples()],
    }
    pasts = _histories(history, [subject for listed in subjects.values() for subject in listed], run)
    for section, listed in subjects.items():
        for subject in listed:
            if (ahead := subject.within(run.forecast)).empty:  # a target that this series never had
                continue
            first, last = moments(ahead["time"].iloc[[0, -1]])
            span = f"{counted(len(ahead), 'step')} ahead, {first if first == last else f'{first} to {last}'}."
            with gallery.plot(section, str(subject), span) as axes:
                draw_forecast(axes, pasts[subject], ahead, subject.target, plan["problem"]["season"])
    if len(pasts[main]):
        with gallery.plot("periods", f"The history of {main}", PERIODS_CAPTION) as axes:
            draw_periods(axes, pasts[main], plan["times"], main.target)
    draw_backtest(gallery, run, main)
    draw_leads(gallery, run)
    return {
        "main": main,
        "ahead": main.within(run.forecast),
        "ranked": ranked,
        "flagged": flagged,
        "night": describe_night(run, main, gallery),
    }


def _ranked(run: Published) -> pd.DataFrame:
    if max(run.series_count, run.statuses["series"].nunique()) == 1:
        return pd.DataFrame()
    if (scores := run.read("details/by_series.parquet")).empty:
        scores = pd.DataFrame(columns=["model", *KEYS, "mae", "bias", "wape", "count"], dtype=float)
    short = run.record.get("forecast", {}).get("baseline_series", [])
    return rank_series(run.forecast, scores, run.selected, short, run.statuses)


def _largest(run: Published, ranked: pd.DataFrame) -> list[str]:
    """Series by the size of their forecast; but first those that are up to date and were backtested."""
    rows = run.forecast[run.forecast["target"] == run.targets[0]]
    sizes = rows.assign(size=rows["forecast"].abs()).groupby("series").agg({"origin": "max", "size": "mean"})
    sizes["tested"] = sizes.index.isin(ranked.dropna(subset="mae")["series"] if len(ranked) else [])
    return list(sizes.sort_values(["origin", "tested", "size"], ascending=False).index)


def _histories(path: Path | None, subjects: list[Subject], run: Published) -> dict[Subject, pd.DataFrame]:
    """`time`, `actual` and `is_suspect` of each subject, in one pass over the file."""
    if path is None:
        return dict.fromkeys(subjects, run.forecast[["time"]].head(0).assign(actual=0.0, is_suspect=False))
    labels = {subject.target: column("target", subject.target) for subject in subjects}
    wanted = [("series", "in", {subject.series for subject in subjects})] if run.series_count > 1 else None
    rows = pd.read_parquet(path, columns=["series", "time", *labels.values()], filters=wanted)
    suspects, pasts = run.read("details/suspects.parquet", columns=["series", "target", "time"]), {}
    for subject in subjects:
        own = rows[rows["series"] == subject.series] if wanted else rows
        is_suspect = own["time"].isin(subject.within(suspects)["time"])
        pasts[subject] = own[["time"]].assign(actual=own[labels[subject.target]], is_suspect=is_suspect)
    return pasts
