import io
import json
import pickle
import zipfile

import numpy as np
import pytest
from numpy.testing import assert_equal

import nonself
from nonself.data.schema import Schema
from nonself.persist import archive


@pytest.fixture
def path(tmp_path):
    archive.save(Schema(np.eye(3)), tmp_path / "model.nonself")
    return tmp_path / "model.nonself"


def rewrite(path, changes, seal=True):
    with zipfile.ZipFile(path) as file:
        members = {name: file.read(name) for name in file.namelist()} | changes
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as file:
        for name in members.keys() - {"seal.txt"}:
            file.writestr(name, members[name])
        file.writestr("seal.txt", archive._seal(file) if seal else members["seal.txt"])


def document(model, version=1):
    return {"model.json": json.dumps({"nonself_format": version, "model": model})}


def npy(array):
    np.save(file := io.BytesIO(), array, allow_pickle=True)
    return file.getvalue()


def test_every_kind_of_value_comes_back(path):
    model = Schema(np.eye(3))
    model.extra = {
        (1, "é"): [None, True, 2**70, float("nan"), -np.inf, 0.1],
        2.5: np.arange(6, dtype=np.float32).reshape(2, 3),
        "labels": np.array([["a", None]], dtype=object),
        "empty": np.empty((0, 4), dtype=np.int8),
    }
    archive.save(model, path)
    loaded = nonself.load(path)
    assert_equal(vars(loaded), vars(model))
    assert loaded.extra[2.5].dtype == np.float32 and loaded.extra[2.5].flags.writeable


def test_the_same_model_gives_the_same_bytes(path, tmp_path):
    archive.save(nonself.load(path), tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == path.read_bytes()


def test_what_cannot_be_saved_leaves_the_old_file(path):
    model, before = nonself.load(path), path.read_bytes()
    model.metric = len
    with pytest.raises(nonself.InputError, match="cannot hold"):
        archive.save(model, path)
    assert path.read_bytes() == before


def test_every_truncation_and_foreign_file_is_refused(path):
    content = path.read_bytes()
    with zipfile.ZipFile(other := io.BytesIO(), "w") as file:
        file.writestr("xl/workbook.xml", "")
    foreign = [b"a,b\n1,2\n", pickle.dumps({"a": 1}), other.getvalue()]
    for damaged in [*foreign, *(content[:end] for end in range(len(content)))]:
        path.write_bytes(damaged)
        with pytest.raises(nonself.ModelFileError, match="not a nonself model file"):
            nonself.load(path)


def test_a_newer_file_asks_for_an_upgrade(path):
    rewrite(path, document({"anything": 1}, version=2), seal=False)
    with pytest.raises(nonself.ModelFileError, match=r"format 2.*Upgrade"):
        nonself.load(path)


def test_packing_again_is_harmless_but_an_edit_is_refused(path):
    rewrite(path, {}, seal=False)
    assert nonself.load(path).width == 3
    rewrite(path, {"0.npy": npy(np.zeros(3))}, seal=False)
    with pytest.raises(nonself.ModelFileError, match="changed after it was saved"):
        nonself.load(path)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        (document({"kind": "os.system", "state": {}}), "does not know"),
        (document({"kind": "Schema", "state": {"read": 1}}), "damaged"),
        (document([1, 2]), "damaged"),
        (document(json.loads("[" * 250 + "]" * 250)), "nested past the limit"),
        ({"0.npy": npy(np.array([0, 0, 0], dtype=object))}, "damaged"),
        ({"0.npy": npy(np.zeros(3)).replace(b"(3,), }        ", b"(999999999,), }")}, "damaged"),
        ({"0.npy": npy(np.zeros(2))}, "damaged"),
    ],
    ids=["kind", "method", "no model", "nesting", "pickle", "claimed size", "wrong shape"],
)
def test_only_known_and_consistent_data_loads(path, changes, cause):
    rewrite(path, changes)
    with pytest.raises(nonself.ModelFileError, match=cause):
        nonself.load(path)
