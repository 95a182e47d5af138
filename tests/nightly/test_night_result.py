import shutil

import pandas as pd


def test_the_result_of_a_night_outlives_its_folder(live_feed):
    result = live_feed.registry.result(changed=True)
    published = pd.read_csv(live_feed.registry.live / "forecast.csv")
    shutil.rmtree(live_feed.registry.root)
    pd.testing.assert_series_equal(result.forecast["forecast"], published["forecast"], check_dtype=False)
    assert result.summary.startswith("v0001 issued the forecast.")
    assert result.state.champion == "v0001" and result.record["study"]["name"] == "load"
