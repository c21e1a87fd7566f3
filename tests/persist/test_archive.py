import io
import json
import pickle
import zipfile

import numpy as np
import pytest
from numpy.testing import assert_equal

import nonself
from nonself.persist import archive, migration, storable
from nonself.persist.archive import Saved, Storable, require


class Box(Storable):
    _saved = Saved("box", "sides", optional="extra", settings=True)

    def __init__(self, colour="red"):
        self.colour, self.sides = colour, np.ones(3)
        self._rebuild()

    def _check_state(self):
        require(self.sides.shape == (3,), "sides")

    def _rebuild(self):
        self.width = len(self.sides)


@pytest.fixture(autouse=True)
def known(monkeypatch):
    monkeypatch.setitem(storable._kinds, "box", Box)
    monkeypatch.setitem(migration._PACKAGE_OF, "Box", "stats")


@pytest.fixture
def path(tmp_path):
    archive.save(Box(), tmp_path / "model.nonself")
    return tmp_path / "model.nonself"


def rewrite(path, changes, seal=True):
    with zipfile.ZipFile(path) as file:
        members = {name: file.read(name) for name in file.namelist()} | changes
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as file:
        for name in members.keys() - {"seal.txt"}:
            file.writestr(name, members[name])
        file.writestr("seal.txt", archive._seal(file) if seal else members["seal.txt"])


def document(model, version=archive.FORMAT):
    return {"model.json": json.dumps({"nonself_format": version, "model": model})}


def npy(array):
    np.save(file := io.BytesIO(), array, allow_pickle=True)
    return file.getvalue()


def test_every_kind_of_value_comes_back(path):
    model = Box()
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


def test_only_what_is_declared_is_saved(path):
    with zipfile.ZipFile(path) as file:
        model = json.loads(file.read("model.json"))["model"]
    assert model == {"kind": "box", "state": {"colour": "red", "sides": {"array": 0}}}
    assert nonself.load(path).width == 3


def test_a_kind_must_state_what_it_saves_under_a_tag_of_its_own(path):
    with pytest.raises(nonself.InputError, match="cannot hold a Crate"):
        archive.save(type("Crate", (Box,), {"__module__": "nonself.crates"})(), path)
    with pytest.raises(TypeError, match="share the tag"):
        type("Crate", (Box,), {"__module__": "nonself.crates", "_saved": Saved("box")})


def test_a_subclass_is_not_saved_as_its_base(path):
    class Crate(Box):
        pass

    with pytest.raises(nonself.InputError, match="cannot hold a Crate"):
        archive.save(Crate(), path)


def test_an_old_record_gains_new_settings_and_sheds_what_is_no_longer_saved(path):
    state = {"sides": {"array": 0}, "width": 9, "gone": {"kind": "Gone", "state": {}}}
    rewrite(path, document({"kind": "Box", "state": state}, version=1))
    assert_equal(vars(nonself.load(path)), vars(Box()))


def test_a_migration_gets_plain_records_and_its_result_is_checked(path, monkeypatch):
    def migrate(old):
        assert old["lid"].kind == "Lid"
        return migration.carry_over(old, Box, sides=np.ones(old["lid"]["n"]))

    def save(n_sides):
        state = {"colour": "blue", "lid": {"kind": "Lid", "state": {"n": n_sides}}}
        rewrite(path, document({"kind": "Box", "state": state}, version=1))

    monkeypatch.setitem(migration._migrations, "Box", migrate)
    save(3)
    assert_equal(vars(nonself.load(path)), vars(Box("blue")))
    save(2)
    with pytest.raises(nonself.ModelFileError, match="damaged"):
        nonself.load(path)


def test_the_same_model_gives_the_same_bytes(path, tmp_path):
    archive.save(nonself.load(path), tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == path.read_bytes()


def test_what_cannot_be_saved_leaves_the_old_file(path):
    model, before = nonself.load(path), path.read_bytes()
    model.extra = len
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
    rewrite(path, document({"anything": 1}, version=99), seal=False)
    with pytest.raises(nonself.ModelFileError, match=r"format 99.*Upgrade"):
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
        (document({"kind": "box", "state": {"sides": {"array": 0}, "_rebuild": 1}}), "damaged"),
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
