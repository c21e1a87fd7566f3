import gc
import os
from pathlib import Path

import pytest

os.environ.setdefault("MPLBACKEND", "Agg")
# The workers fill the cores already, and idle threads of these libraries spin.
for library in ("OPENBLAS", "OMP"):
    os.environ.setdefault(f"{library}_NUM_THREADS", "1")
gc.set_threshold(200_000)  # as the command does


def pytest_collection_finish():
    """Spare the collector the objects of every import."""
    gc.freeze()


@pytest.fixture(scope="session")
def data_folder():
    """The public data sets, which are not part of the project."""
    folder = Path(os.environ.get("NONSELF_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("the public data sets are absent; set NONSELF_DATA")
    return folder
