import os
from pathlib import Path

import pytest

# Tests run two at a time, and idle OpenMP threads would spin against each other.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ["HF_UPDATE_DOWNLOAD_COUNTS"] = "0"


@pytest.fixture(scope="session")
def real_data():
    """The folder of public datasets, which is no part of the project."""
    beside_checkout = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("HF_SURG_DATA", beside_checkout))
    if not folder.is_dir():
        pytest.skip("the public datasets are absent; name their folder in HF_SURG_DATA")
    return folder


@pytest.fixture(scope="session", autouse=True)
def private_feature_cache(tmp_path_factory):
    os.environ["HF_SURG_CACHE"] = str(tmp_path_factory.mktemp("feature_cache"))
