import os
from pathlib import Path

import pytest

os.environ.update(PREFECT_SERVER_ANALYTICS_ENABLED="false", DO_NOT_TRACK="1", TF_CPP_MIN_LOG_LEVEL="3")


@pytest.fixture(scope="session")
def real_data():
    """Real files that may not be redistributed, kept beside the checkout."""
    folder = Path(os.environ.get("NIGHTCAST_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("the real data sets are absent; set NIGHTCAST_DATA to their folder")
    return folder
