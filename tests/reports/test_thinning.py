import numpy as np
import pandas as pd
import pytest

from nightcast.reports.thinning import end_to_end, thinned


def test_thinning_keeps_spikes_gaps_and_ends():
    values = np.zeros(100_000)
    values[[12_345, 54_321]], values[70_000:75_000] = (9, -9), np.nan
    kept = thinned(pd.DataFrame({"value": values}), "value")["value"]
    assert len(kept) <= 1002
    assert {0, 12_345, 54_321, 99_999} <= set(kept.index)
    assert kept.loc[70_000:74_999].isna().any()


@pytest.mark.parametrize(("stride", "kept"), [(1, [0, 3, 6]), (2, [2, 6]), (3, [0, 3, 6]), (6, [0, 6])])
def test_overlapping_forecasts_are_shown_whole_and_end_to_end(stride, kept):
    keys = {"series": ["a", "b"], "origin": range(0, 7, stride), "lead": [1, 2, 3]}
    rows = pd.MultiIndex.from_product(keys.values(), names=keys).to_frame(False)
    shown = end_to_end(rows.assign(level="series", target="y", time=rows["origin"] + rows["lead"]))
    assert shown["origin"].tolist() == 2 * np.repeat(kept, 3).tolist()
