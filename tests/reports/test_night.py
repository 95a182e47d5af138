import numpy as np
import pandas as pd
import pytest

from nightcast.reports.nightly import fold_refits, score_versions


def test_open_warnings_come_once_with_their_cures_before_the_forecast(troubled):
    text, warnings = troubled.page.text, troubled.decision["warnings"]
    top = text[: text.index("History, newest first")]
    assert {warning["kind"] for warning in warnings} == {"bad rows", "late", "suspect", "baseline"}
    for warning in warnings:
        assert top.count(warning["text"]) == 1
        assert top.index(" ".join(warning["cure"].split())) < top.index("Leaderboard")
    notes = [note["text"] for note in troubled.record["notes"] if note["kind"] == "warning"]
    assert [note for note in notes if note in top[top.index("Leaderboard") :]] == [
        "The data stopped long ago for series closed: no forecast is made."
    ]


def test_series_that_are_not_ok_need_attention(troubled):
    flagged = troubled.page.table("flagged").set_index("Series")["Status"]
    assert flagged[flagged != "ok"].to_dict() == {
        "garbled": "bad rows",
        "late/north": "late",
        "spiked": "suspect",
        "new": "baseline",
        "closed": "stopped",
    }
    assert "ok" not in flagged[:4].tolist()
    assert (
        troubled.page.table("series").set_index("Series")["Status"].to_dict() == troubled.decision["series"]
    )


def test_nightly_refits_share_a_row_of_the_history():
    kinds = ["promoted", "refitted", "refitted", "drift", "refitted", "promoted", "refitted"]
    events = [
        {"time": f"2024-04-0{day}T02:00:00+00:00", "event": kind, "version": f"v{day}", "reason": ""}
        for day, kind in enumerate(kinds, 1)
    ]
    assert [(row["version"], row["event"]) for row in fold_refits(events)] == [
        ("v7", "refitted"),
        ("v6", "promoted"),
        ("v5", "refitted 3 times since 2024-04-02"),
        ("v4", "drift"),
        ("v1", "promoted"),
    ]


def test_a_version_is_scored_together_with_its_refits():
    scored = pd.DataFrame({"version": ["v1", "v2", "v3", "v5"], "origin": range(4), "forecast": [1, 2, 6, 9]})
    scored = scored.assign(target="y", actual=0.0, lo_80=np.nan, hi_80=np.nan, lo_95=np.nan, hi_95=np.nan)
    rows = score_versions(scored, promoted={"v5"})
    assert [(row["version"], row["mae"]) for row in rows] == [("v5", 9), ("v1 to v3", 3)]


def test_a_refit_is_no_promotion_and_a_suspect_is_no_error_of_the_model(troubled):
    assert "Version v0002 is in service." in troubled.page.text
    track = pd.read_parquet(troubled.folder / "details/track.parquet").query("series != 'spiked'")
    shown = float(troubled.page.table("track")["MAE"][0])
    assert shown == pytest.approx((track["forecast"] - track["actual"]).abs().mean(), abs=0.005)
