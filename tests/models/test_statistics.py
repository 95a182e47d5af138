import numpy as np
import pandas as pd
import pytest
from scipy import stats

from nightcast.evaluation.calibration import calibrate, calibrate_format_1, fit_stretch
from nightcast.evaluation.ensemble import combine, weigh
from nightcast.evaluation.members import OWN, MemberForecast
from nightcast.evaluation.origins import Origins
from nightcast.evaluation.published import interval_columns
from nightcast.evaluation.significance import p_value
from nightcast.models import Forecast
from nightcast.models.forecast import LEVELS
from nightcast.models.smoothing import smoothing
from nightcast.schemas.selection import WeightedModel


def origins_with(actual, stride):
    count = len(actual)
    windows = pd.DataFrame({"series": pd.Categorical([""] * count), "target": pd.Categorical(["y"] * count)})
    windows = windows.assign(
        step=stride * np.arange(count),
        last=0.0,
        spread=1.0,
        level=1.0,
        floor=-np.inf,
        is_whole=False,
        size=1.0,
    )
    return Origins(windows, pd.Series(), actual, actual)


def test_with_no_autocorrelation_to_allow_for_the_test_is_students():
    gains = np.array([[1.0], [-0.5], [2.0], [-1.0], [1.5], [0.0]])
    expected = stats.ttest_1samp(gains.ravel(), 0, alternative="greater").pvalue
    assert p_value(origins_with(gains, 1), 0 * gains, gains) == pytest.approx(expected)


def test_overlapping_horizons_do_not_pass_for_skill():
    rng, claims = np.random.default_rng(0), 0
    for _ in range(200):
        gains = np.lib.stride_tricks.sliding_window_view(rng.normal(size=211), 12).cumsum(axis=1)
        claims += p_value(origins_with(gains, 1), 0 * gains, gains) < 0.05
    assert claims <= 18


def test_intervals_find_the_normal_quantiles_of_each_lead():
    sigma = np.sqrt(np.arange(1, 5))
    origins = origins_with(np.random.default_rng(0).normal(size=(20_000, 4)) * sigma, 4)
    zero = Forecast(np.zeros_like(origins.actual))
    limits = interval_columns(calibrate(origins, zero, fit_stretch(origins, zero, 1), 1))
    np.testing.assert_allclose(limits["hi_80"][0], 1.2816 * sigma, rtol=0.03)
    np.testing.assert_allclose(limits["lo_95"][0], -1.96 * sigma, rtol=0.03)


def test_intervals_lean_as_the_errors_do():
    origins = origins_with(np.random.default_rng(0).exponential(size=(20_000, 1)) - np.log(2), 1)
    zero = Forecast(np.zeros_like(origins.actual))
    limits = interval_columns(calibrate(origins, zero, fit_stretch(origins, zero, 1), 1))
    assert [limits["lo_80"][0, 0], limits["hi_80"][0, 0]] == pytest.approx(
        stats.expon.ppf([0.1, 0.9]) - np.log(2), rel=0.03
    )


def test_a_format_1_interval_of_a_window_that_never_moved_holds_its_value():
    origins = origins_with(np.zeros((1, 2)), 1)
    origins.windows["spread"] = 0.0
    limits = interval_columns(
        calibrate_format_1(origins, Forecast(np.array([[0.25, -0.5]])), {80: [[1.0, 1.0]], 95: [[2.0, 2.0]]})
    )
    assert (limits["lo_80"].tolist(), limits["hi_80"].tolist()) == ([[0, -0.5]], [[0.25, 0]])


def member(point, deviation=None):
    quantiles = None if deviation is None else point[:, :, None] + deviation * stats.norm.ppf(LEVELS)
    return MemberForecast(Forecast(point, None, quantiles), np.full(len(point), OWN))


def weights_from(count):
    rng = np.random.default_rng(0)
    origins = origins_with(np.zeros((count, 1)), 1)
    errors = {
        name: member(rng.normal(0, size, (count, 1))) for name, size in (("a", 1), ("b", 2), ("wild", 30))
    }
    return weigh("ensemble", origins, errors, dict.fromkeys(errors, 1.0), "rmse").weights


def test_weights_follow_rich_evidence_and_stay_near_their_prior_without_any():
    assert weights_from(5000) == pytest.approx({"a": 0.8, "b": 0.2}, abs=0.02)  # the inverse variances
    assert weigh("ensemble", None, {}, {"a": 3, "b": 1}, "mase").weights == {"a": 0.75, "b": 0.25}


def test_a_member_far_outside_the_others_intervals_loses_its_say():
    members = {
        name: member(np.full((1, 3), at), 1.0) for name, at in (("a", 100.0), ("b", 101.0), ("lost", 50.0))
    }
    model = WeightedModel(name="ensemble", weights=dict.fromkeys(members, 1 / 3))
    np.testing.assert_allclose(combine(members, model).point, 100.5, atol=0.5)


@pytest.mark.parametrize("grows", [False, True])
def test_smoothing_carries_on_a_trend_and_a_season_through_gaps(grows):
    steps = np.arange(52)
    pattern = np.array([1.0, -2.0, 3.0, -2.0])[steps % 4]
    values = np.exp(0.03 * steps + 0.1 * pattern) if grows else 0.5 * steps + pattern - 10
    window = np.concatenate([[np.nan] * 8, values[:48]])
    window[20] = np.nan
    np.testing.assert_allclose(smoothing(window[None], 4, 4)[0], values[48:], rtol=0.03)
