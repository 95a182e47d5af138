"""Promotion, drift, what to train, and when a forecast runs out."""

from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest

from nightcast import load_study
from nightcast.nightly.agenda import RetrainTriggers, training_settings, what_to_train
from nightcast.nightly.drift import measure_drift
from nightcast.nightly.expiry import runs_out
from nightcast.nightly.ledger import VALUES, enter, rescale_ledger, trim, with_actuals
from nightcast.nightly.promotion import agrees, judge
from nightcast.nightly.widening import learn_widening
from nightcast.runtime import announcing
from nightcast.schemas.calendar import DAY, HOUR, Calendar
from nightcast.schemas.errors import StaleData
from nightcast.schemas.plan import Problem
from nightcast.schemas.registry import Decision, Drift, Event, State, Version

DAYS, LAST = 100, 100 * 24 - 1
PROBLEM = Problem(horizon=24, season=24, long_season=168)


def panel(change=0.0):
    steps = np.arange(24 * DAYS)
    values = 100 + 20 * np.sin(steps * np.pi / 12) + np.random.default_rng(0).normal(0, 2, len(steps))
    values[-72:] += change
    times = pd.date_range("2024-01-01", periods=len(steps), freq="h")
    return pd.DataFrame(
        {"series": pd.Categorical([""] * len(steps)), "step": steps, "time": times, "target:y": values}
    )


def ledger(nights, champion, challenger=None, horizon=24):
    """The last nights' forecasts, each model off by a constant."""
    rows, entered = panel(), None
    for origin in range(LAST - horizon * nights, LAST, horizon):
        ahead = rows[origin + 1 : origin + 1 + horizon]
        table = pd.DataFrame(
            {"series": "", "target": "y", "origin": rows["time"][origin], "time": ahead["time"]}
        )
        for version, error in (("v0001", champion), ("v0002", challenger)):
            if error is not None:
                made = table.assign(
                    lead=range(1, horizon + 1), **dict.fromkeys(VALUES, ahead["target:y"] + error)
                )
                entered = enter(entered, made, version, origin, shadow=version == "v0002")
    return entered


def scored(*arguments, **options):
    return with_actuals(ledger(*arguments, **options), panel(), 24)


@pytest.mark.parametrize(
    ("nights", "error", "outcome"),
    [
        (3, 1, "promote"),
        (3, 2, "promote"),
        (3, 2.01, "reject"),
        (2, 0, "wait"),
        (3, 1e30, "reject"),
        (1, np.nan, "reject"),
    ],
)
def test_a_challenger_must_do_as_well_over_enough_origins(nights, error, outcome):
    assert judge(scored(nights, 2, error), "v0002", "mase").outcome == outcome


def test_the_verdict_gives_both_errors():
    assert (
        "MAE was 1 against the champion's 2, over 3 origins" in judge(scored(3, 2, -1), "v0002", "mae").reason
    )


def nightly_trial(nights, error_by_lead):
    """A step a night and 28 leads. The champion errs by 2, within an interval of 6."""
    rows, entered = panel(), None
    for origin in range(1000, 1000 + nights):
        ahead = rows[origin + 1 : origin + 29].assign(
            series="", target="y", origin=rows["time"][origin], lead=range(1, 29)
        )
        for version, error in (("v0001", 2), ("v0002", error_by_lead)):
            point = ahead["target:y"] + error
            made = ahead.assign(
                forecast=point, lo_80=point - 3, hi_80=point + 3, lo_95=point - 5, hi_95=point + 5
            )
            entered = enter(entered, made, version, origin, shadow=version == "v0002")
    return with_actuals(entered, rows[: 1001 + nights - 1], 24)


def test_a_challenger_that_wins_only_the_first_leads_is_never_promoted():
    error = np.where(np.arange(28) < 4, 1.98, 100)
    outcomes = [judge(nightly_trial(nights, error), "v0002", "mase").outcome for nights in range(3, 9)]
    assert outcomes == ["wait"] * 3 + ["reject"] * 3


def test_a_challenger_must_win_the_far_leads_too_unless_it_forecasts_the_same_there():
    def outcome(nights, near, far):
        return judge(nightly_trial(nights, np.where(np.arange(28) < 13, near, far)), "v0002", "mase").outcome

    assert [outcome(20, 1, 1), outcome(29, 1, 1), outcome(29, 0, 2.5), outcome(15, 1, 2)] == [
        "wait",
        "promote",
        "reject",
        "promote",
    ]


def test_a_refit_agrees_unless_it_moves_far_at_some_leads():
    champion = nightly_trial(1, 0).query("not shadow")
    assert agrees(champion, champion.assign(forecast=champion["forecast"] + 1))
    assert not agrees(champion, champion.assign(forecast=champion["forecast"] + 30 * (champion["lead"] > 24)))


@pytest.mark.parametrize("noise", [1.0, 2.0])
def test_intervals_widen_to_hold_what_issued_forecasts_missed_by(noise):
    rng, issued = np.random.default_rng(0), scored(28, 0)
    point = issued["actual"] + rng.normal(0, noise, len(issued))
    issued = issued.assign(forecast=point, lo_80=point - 1.2816, hi_80=point + 1.2816)
    np.testing.assert_allclose(learn_widening(issued, 24)["y"], noise, rtol=0.15)
    # Intervals that were issued twice as wide teach the same.
    wide = issued.assign(lo_80=point - 2.5632, hi_80=point + 2.5632, widened=2.0)
    np.testing.assert_allclose(learn_widening(wide, 24)["y"], learn_widening(issued, 24)["y"], atol=2e-3)


def test_a_short_horizon_needs_more_origins_unless_the_study_says_how_many():
    assert judge(scored(9, 2, 0, horizon=1), "v0002", "mase").outcome == "wait"
    assert judge(scored(10, 2, 0, horizon=1), "v0002", "mase").outcome == "promote"
    assert judge(scored(2, 2, 0, horizon=1), "v0002", "mase", min_origins=2).outcome == "promote"


def test_the_ledger_follows_a_rescaling_and_stays_bounded():
    long = ledger(70, 1, 1)
    np.testing.assert_allclose(rescale_ledger(long, {"target:y": {"": 0.1}})[VALUES], long[VALUES] / 10)
    kept = trim(long, None)
    assert (kept["night"].nunique(), kept["night"].max(), kept["shadow"].any()) == (60, LAST - 24, False)


@pytest.mark.parametrize(
    ("error", "change", "signal"),
    [
        (2, 0.0, None),
        (9, 0.0, "recent error"),
        (2, 15.0, "level of y"),
        (2, 10 * np.cos(np.arange(72) * np.pi / 6), "shape of y"),
    ],
)
def test_drift_names_what_has_changed(error, change, signal):
    drift = measure_drift(scored(5, error), pd.Series(1.0, range(1, 25)), panel(change), LAST, PROBLEM, 2.0)
    over = [found.name for found in drift.signals if found.value > found.limit]
    assert drift.detected == bool(signal) and len(over) == bool(signal)
    assert signal is None or signal in drift.text
    assert drift.signals[0].value == pytest.approx(error / panel()["target:y"].diff(24).abs().mean())


def study(*overrides):
    return load_study({"data": {"path": "a.csv", "target": "y"}}, overrides)


@pytest.mark.parametrize(
    ("news", "nights", "warm_starts", "on_trial", "expected"),
    [
        ({}, 1, 0, None, None),
        ({"new_origin": True}, 1, 0, None, "warm"),
        ({"new_origin": True}, 1, 8, None, "cold"),
        ({"new_origin": True}, 28, 0, None, "full"),
        ({"new_origin": True, "rows": 1250}, 1, 0, None, "full"),
        ({"new_origin": True}, 28, 0, "full", "warm"),
        ({"new_origin": True, "only_suspects": True}, 1, 0, None, None),
        ({"new_drift": True}, 1, 0, "warm", "full"),
        ({"new_drift": True}, 1, 0, "full", None),
        ({"rescaled": True}, 1, 0, None, "full"),
        ({"new_settings": True}, 1, 0, "full", "full"),
    ],
)
def test_what_a_night_trains(news, nights, warm_starts, on_trial, expected):
    state = State.model_construct(nights_since_full=nights, rows_at_full=1000)
    champion = Version.model_construct(warm_starts=warm_starts, learns=True, inputs=["target:y"])
    arguments = state, champion, on_trial and Version.model_construct(training=on_trial)
    news = RetrainTriggers(**{"rows": 1000} | news)
    assert (what_to_train(news, study(), *arguments) or [None])[0] == expected
    assert what_to_train(news, study("nightly.hold=true"), *arguments) is None


def test_only_settings_that_shape_a_model_call_for_a_refit():
    same = study("data.path=b.csv", "split.end=2024-01-01", "nightly.keep=9", "name=other")
    assert training_settings(same) == training_settings(study()) != training_settings(study("seed=1"))


def test_a_forecast_runs_out_with_its_last_step_or_a_horizon_after_a_late_issue():
    def at(*parts):
        return datetime(*parts, tzinfo=UTC)

    hourly = Calendar(unit="clock", every=HOUR, timezone="Europe/Berlin")
    assert runs_out(hourly, 23, 24, at(1970, 1, 2, 2)) == at(1970, 1, 3)
    assert runs_out(hourly, 23, 24, at(2024, 5, 1, 2)) == at(2024, 5, 2, 2)
    weekdays = Calendar(unit="day", origin=4 * DAY, weekdays="1111100", timezone="America/New_York")
    assert runs_out(weekdays, 4, 1, at(1970, 1, 10, 7)) == at(1970, 1, 13, 5)  # Friday's lasts through Monday
    assert runs_out(Calendar(unit="row"), 5, 1, at(2024, 1, 1)) is None


def test_drift_promotion_stale_data_and_failure_each_emit_their_event(monkeypatch):
    emitted = []
    monkeypatch.setattr(
        announcing, "emit_event", lambda name, _, payload: emitted.append((name, payload["reason"]))
    )
    monkeypatch.setattr(announcing, "create_markdown_artifact", lambda text, key: None)
    happened = ("drift", "trained", "refitted", "promoted", "fallback", "warning")
    events = [Event(time="", event=name, version="v0002", reason="why") for name in happened]
    announcing.announce_night("load", Decision(champion="v0002", reason=""), Drift(), events)
    for error in (StaleData("why"), OSError("why")):
        with pytest.raises(type(error)), announcing.announcing_failure("load"):
            raise error
    told = ("drift", "promoted", "fallback", "warning", "stale", "failed")
    assert emitted == [(f"nightcast.{name}", "why") for name in told]
