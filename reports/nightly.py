"""What the page says of a night: the decision, drift, and how the issued forecasts turned out."""

from typing import Any

import pandas as pd

from nightcast.reports.gallery import Gallery
from nightcast.reports.published import Published, Subject
from nightcast.reports.timelines import draw_against_actual
from nightcast.store.files import read_json


def describe_night(run: Published, subject: Subject, gallery: Gallery) -> dict[str, Any] | None:
    if not (run.folder / "decision.json").exists():
        return None
    track = run.read("details/track.parquet")
    scored = track.dropna(subset=["actual", "forecast"]) if len(track) else track
    if len(scored) and len(own := subject.within(scored)):
        # What people acted on at each time was the last forecast issued before it.
        freshest = own.sort_values(["time", "origin"]).drop_duplicates("time", keep="last")
        caption = "For each time, the last forecast that was issued before it."
        with gallery.plot("track", f"Issued forecasts of {subject}", caption) as axes:
            draw_against_actual(axes, freshest, subject.target)
    details = run.folder / "details/nightly.json"
    return {
        "decision": read_json(run.folder / "decision.json"),
        **(read_json(details) if details.exists() else {}),
        "versions": score_versions(scored) if len(scored) else [],
    }


def score_versions(scored: pd.DataFrame) -> list[dict[str, Any]]:
    """Each version's errors over every series and lead, the one that issued last first."""
    error, actual = scored["forecast"] - scored["actual"], scored["actual"]
    terms = pd.DataFrame({"mae": error.abs(), "bias": error})
    for level in (80, 95):
        low, high = scored[f"lo_{level}"].astype(float), scored[f"hi_{level}"].astype(float)
        terms[f"coverage_{level}"] = actual.between(low, high).astype(float).where(low.notna())
    keys = [scored["version"], scored["target"]]
    groups = terms.groupby(keys, observed=True)
    table = groups.mean().assign(
        count=groups.size(), last=scored["origin"].groupby(keys, observed=True).max()
    )
    return table.sort_values("last", ascending=False).reset_index().to_dict("records")
