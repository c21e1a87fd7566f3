import gc
import os
from collections import Counter
from pathlib import Path

import pytest

os.environ.setdefault("MPLBACKEND", "Agg")
# The workers fill the cores already, and idle threads of these libraries spin.
for library in ("OPENBLAS", "OMP"):
    os.environ.setdefault(f"{library}_NUM_THREADS", "1")
gc.set_threshold(200_000)  # as the command does


def pytest_addoption(parser):
    parser.addoption("--thorough", action="store_true", help="run the slow sweeps whole")


def pytest_collection_modifyitems(config, items):
    """Of a test marked `thorough`, run one case in `every`, or none if that is not given."""
    if config.getoption("--thorough"):
        return
    seen, left_out = Counter(), set()
    for item in items:
        if mark := item.get_closest_marker("thorough"):
            if "every" not in mark.kwargs or seen[item.function] % mark.kwargs["every"]:
                left_out.add(item)
            seen[item.function] += 1
    config.hook.pytest_deselected(items=list(left_out))
    items[:] = [item for item in items if item not in left_out]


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
