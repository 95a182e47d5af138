import pandas as pd

from nightcast.reports.attention import rank_series


def test_series_are_ranked_by_their_problems_and_then_by_their_share_of_the_error():
    own = pd.DataFrame(
        [
            ("fine", 50, 0, 0.8),
            ("small, behind", 3, 0, 0.8),
            ("large, behind", 30, 0, 0.8),
            ("high and narrow", 17, 16, 0.4),
        ],
        columns=["series", "mae", "bias", "coverage_80"],
    ).assign(target="sales", model="ridge", count=400, wape=25)
    scores = pd.concat(
        [own, own.assign(model="naive", mae=100), own.assign(model="seasonal_naive", mae=[48, 2, 24, 17])]
    )
    forecast = own[["series", "target"]].assign(forecast=1.0)

    ranked = rank_series(forecast, scores, "ridge", [], own[["series", "target"]].assign(status="ok"))
    assert ranked[["series", "why", "share"]].to_numpy().tolist() == [
        ["high and narrow", "Forecasts run high; the 80% interval held only 40%", 0.17],
        ["large, behind", "Errs 25% more than a baseline", 0.3],
        ["small, behind", "Errs 50% more than a baseline", 0.03],
        ["fine", "", 0.5],
    ]
