"""What the page says of a night: the decision, drift, and how the issued forecasts turned out."""

from typing import Any

import pandas as pd

from nightcast.reports.gallery import Gallery
from nightcast.reports.published import Published, Subject, error_terms
from nightcast.reports.thinning import freshest
from nightcast.reports.timelines import draw_against_actual
from nightcast.store.files import read_json


def describe_night(run: Published, subject: Subject, gallery: Gallery) -> dict[str, Any] | None:
    if not run.decision:
        return None
    if len(own := freshest(subject.within(run.track))) > 1:
        caption = "For each time, the last forecast that was issued before it."
        with gallery.plot("track", f"Issued forecasts of {subject}", caption) as axes:
            draw_against_actual(axes, own, subject.target)
    path = run.folder / "details/nightly.json"
    details = read_json(path) if path.exists() else {}
    events, reason = details.get("history", []), run.decision.reason
    for warning in run.decision.warnings:  # each is shown below the reason, with its cure
        reason = reason.replace(warning.text, "")
    promoted = {event["version"] for event in events if event["event"] == "promoted"}
    refitted = {event["version"] for event in events if event["event"] == "refitted"}
    scored = _without_suspects(run)
    return {
        "decision": run.decision,
        "is_promoted": run.decision.promoted and run.decision.champion not in refitted,
        "reason": reason,
        "drift": details.get("drift"),
        "history": fold_refits(events),
        "versions": score_versions(scored, promoted) if len(scored) else [],
    }


def _without_suspects(run: Published) -> pd.DataFrame:
    """One fault in the feed would outweigh weeks of real errors."""
    keys = ["series", "target", "time"]
    if run.track.empty or (suspects := run.read("details/suspects.parquet", columns=keys)).empty:
        return run.track
    return run.track[~pd.MultiIndex.from_frame(run.track[keys]).isin(pd.MultiIndex.from_frame(suspects))]


def fold_refits(events: list[dict[str, str]]) -> list[dict[str, str]]:
    """Newest first. A champion's refits share one row, or a row a night would bury the other events."""
    rows: list[dict[str, str]] = []
    refits: list[dict[str, str]] = []
    for event in reversed(events):
        row = event | {"when": event["time"][:16].replace("T", " ")}
        if event["event"] == "refitted":
            refits.append(row)
            if len(refits) > 1:
                refits[0]["event"] = f"refitted {len(refits)} times since {event['time'][:10]}"
                continue
        elif event["event"] in ("promoted", "rolled back"):
            refits = []
        rows.append(row)
    return rows


def score_versions(scored: pd.DataFrame, promoted: set[str]) -> list[dict[str, Any]]:
    """The errors of each promoted version and its refits, over every series and lead, the latest first."""
    keys = [scored["version"].map(_name_with_refits(scored, promoted)), scored["target"]]
    groups = error_terms(scored).groupby(keys, observed=True)
    table = groups.mean().assign(
        count=groups.size(), last=scored["origin"].groupby(keys, observed=True).max()
    )
    return table.sort_values("last", ascending=False).reset_index().to_dict("records")


def _name_with_refits(scored: pd.DataFrame, promoted: set[str]) -> pd.Series:
    """For each version, the span that it belongs to: "v0003 to v0009"."""
    versions = scored.groupby("version", observed=True)["origin"].min().sort_values().index.to_series()
    spans = versions.groupby(versions.isin(promoted).cumsum())
    first, last = spans.transform("first"), spans.transform("last")
    return first.where(first == last, first + " to " + last)
