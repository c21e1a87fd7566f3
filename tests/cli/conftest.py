import json
import shutil
from functools import partial
from pathlib import Path
from typing import NamedTuple

import pytest

from nonself.cli import main
from nonself.workflows import peers

EXAMPLES = Path(__file__).parents[2] / "examples"


class Run(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Run a command in this process, in an empty folder, and check that it ends well."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        capsys.readouterr()
        result = Run(main([str(argument) for argument in arguments]), *capsys.readouterr())
        assert result.status == status, result.err
        return result

    return run


@pytest.fixture
def refuse(run):
    """Run a command that must fail with a one-line error, and give that line."""

    def refuse(*arguments, status=1):
        lines = run(*arguments, status=status).err.splitlines()
        assert lines[-1].startswith("Error: ")
        return lines[-1]

    return refuse


@pytest.fixture
def examples(run, tmp_path):
    """Put a copy of the example tables in the folder that commands run in."""
    for table in EXAMPLES.glob("*.csv"):
        shutil.copy(table, tmp_path)


@pytest.fixture
def small_forest(monkeypatch):
    """For tests that rest on no figure of the peer, whose trees take most of `evaluate`'s time."""
    monkeypatch.setattr(peers, "IsolationForest", partial(peers.IsolationForest, n_estimators=2))


@pytest.fixture(scope="session")
def pumps_model_bytes(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "pumps.nonself"
    assert main(["fit", str(EXAMPLES / "pumps-normal.csv"), "-o", str(path)]) == 0
    return path.read_bytes()


@pytest.fixture
def model(examples, pumps_model_bytes):
    """A model of the sound pump, beside the example tables."""
    path = Path("pumps.nonself")
    path.write_bytes(pumps_model_bytes)
    return path
