import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def make_stores():
    """Three stores in two regions, with a weekly pattern around 100, 200 and 300."""

    def make(days=120):
        rows = pd.MultiIndex.from_product(
            [["store 1", "store 2", "store 7"], pd.date_range("2024-01-01", periods=200)],
            names=["store", "day"],
        ).to_frame(index=False)
        noise = np.random.default_rng(0).normal(0, 2, len(rows))
        rows["units"] = (np.repeat([100, 200, 300], 200) + 5 * rows["day"].dt.day_of_week + noise).round(1)
        rows["region"] = np.repeat(["north", "north", "south"], 200)
        return rows.groupby("store").head(days).reset_index(drop=True)

    return make


@pytest.fixture
def stores(make_stores):
    return make_stores()
