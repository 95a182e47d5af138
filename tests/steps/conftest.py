import numpy as np
import pandas as pd
import pytest

from nightcast.store.tables import write_table
from nightcast.tasks.outputs import Rows


@pytest.fixture
def panel_of(tmp_path):
    """Make a panel from each series' values, all starting at step 0."""

    def make(**values):
        rows = [(name, step, value) for name, own in values.items() for step, value in enumerate(own)]
        frame = pd.DataFrame(rows, columns=["series", "step", "target:y"])
        frame.insert(2, "time", pd.Timestamp("2024-01-01") + pd.to_timedelta(frame["step"], "D"))
        folder = tmp_path / f"panel{len(list(tmp_path.iterdir()))}"
        folder.mkdir()
        write_table(folder / "panel.parquet", frame.astype({"series": "category", "target:y": np.float64}))
        return Rows.of(folder)

    return make
