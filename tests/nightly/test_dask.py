"""A study on a real Dask scheduler with two worker processes."""

import pandas as pd
import pytest

import nightcast

distributed = pytest.importorskip("distributed")


@pytest.mark.slow
def test_dask_gives_the_local_results(feed):
    local = nightcast.run(feed.study, artifacts=feed.folder / "local")
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
    }
    with (
        distributed.LocalCluster(**options) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        setting = f"dask={cluster.scheduler_address}"
        remote = nightcast.run(feed.study, overrides=[setting], artifacts=feed.folder / "artifacts")
        executed = client.run(lambda dask_worker: dask_worker.state.executed_count)
        first, second = feed.retrain(setting), feed.next_night(setting)
        with pytest.raises(nightcast.InputError, match="Load2"):
            nightcast.run(
                feed.study, overrides=[setting, "data.target=Load2"], artifacts=feed.folder / "other"
            )

    assert len(executed) == 2 and min(executed.values()) > 0
    assert sum(executed.values()) == len(remote.record["steps"]) - 1
    pd.testing.assert_frame_equal(remote.backtest, local.backtest, rtol=1e-4)
    for result in (remote, first):
        pd.testing.assert_frame_equal(result.forecast, local.forecast, rtol=1e-4)
    assert {step["status"] for step in first.record["steps"] if step["name"].startswith("train")} == {
        "cached"
    }
    assert second.decision.champion == "v0002"
