import random
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from nonself import InputError
from nonself.bayes import Network, bif

ROADS = """network roads { property "drawn by hand; roughly"; }
variable Age { type discrete [ 3 ] { <18, 18-65, 65+ }; property position = (1, 2); }
variable Road { type discrete [ 2 ] { Dry, Wet/Icy }; }
variable Crash { type discrete [ 2 ] { >=1, none at all }; }
probability ( Age ) { table 0.2, 0.6, 0.2; }
probability ( Road ) { table .75, 2.5e-1; }
probability ( Crash | Age, Road ) {
  (<18, Wet/Icy) 0.5, 0.5; // the worst
  (65+, Wet/Icy) 0.25, 0.75;
  default 0.125, 0.875;
}
"""


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8"):
        (tmp_path / "network.bif").write_bytes(text.encode(encoding))
        return Network.read(tmp_path / "network.bif")

    return read


def assert_same(first, second):
    assert list(first.nodes) == list(second.nodes)
    for ours, theirs in zip(first.nodes.values(), second.nodes.values(), strict=True):
        assert (ours.states, ours.parents) == (theirs.states, theirs.parents)
        assert_array_equal(ours.table, theirs.table)


def test_names_are_kept_as_written(read):
    network = read(ROADS)
    assert [node.states for node in network.nodes.values()] == [
        ["<18", "18-65", "65+"],
        ["Dry", "Wet/Icy"],
        [">=1", "none at all"],
    ]
    age = network.posteriors({"Crash": ">=1", "Road": "Wet/Icy"})["Age"]
    assert age == pytest.approx({"<18": 4 / 9, "18-65": 3 / 9, "65+": 2 / 9})


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (ROADS.replace("\n", "\r\n"), "utf-8-sig"),
        (ROADS, "utf-16"),
        (ROADS.replace("\n", " /* a\nnote */\n").replace("// the worst", ""), "ascii"),
        (ROADS.replace("probability", "PROBABILITY").replace("table", "Table"), "ascii"),
        (
            ROADS.replace("Crash | Age, Road", '"Crash" "Age" "Road"').replace("5, 0", "5 0"),
            "ascii",
        ),
        (ROADS.partition("\n")[2], "ascii"),
    ],
)
def test_other_spellings_read_the_same(read, text, encoding):
    assert_same(read(text, encoding), read(ROADS))


def test_in_a_flat_table_the_last_parent_changes_fastest_and_the_node_slowest(read):
    chances = [0.125, 0.5, 0.125, 0.125, 0.125, 0.25]
    numbers = " ".join(map(str, chances + [1 - chance for chance in chances]))
    assert_same(read(ROADS[: ROADS.index("(<18")] + f"table {numbers}; }}"), read(ROADS))


def test_any_name_survives_writing_and_reading_and_pyagrum_opens_the_file(tmp_path):
    import pyagrum

    rng, path = random.Random(0), tmp_path / "network.bif"
    pieces = [
        *'ab ,;|(){}[]"\\/*<+-=é\t',
        "//",
        "/*",
        "table",
        "property",
        "default",
        "1",
        ".",
        "%",
    ]

    def words(count):
        return list({"".join(rng.choices(pieces, k=rng.randint(0, 3))): 0 for _ in range(count)})

    for _ in range(120):
        network, parent = Network(), None
        for name in words(3):
            states = words(3)
            row = np.random.default_rng(0).dirichlet(np.ones(len(states)))
            cases = dict.fromkeys(network.nodes[parent].states, row) if parent is not None else row
            network.add(name, cases, parents=[] if parent is None else [parent], states=states)
            parent = name
        network.write(path)
        assert_same(Network.read(path), network)
        assert pyagrum.loadBN(str(path)).sizeArcs() == len(network.arcs)


def test_ranges_are_written_in_words(tmp_path):
    states = ["<958", "958..1200", ">=1200"]
    Network().add("net pay", [0.2, 0.3, 0.5], states=states).write(tmp_path / "pay.bif")
    assert "{ lt_958, _958_to_1200, ge_1200 }" in (tmp_path / "pay.bif").read_text()


@pytest.mark.parametrize("name", ["alarm", "andes", "hepar2", "insurance", "win95pts"])
def test_published_files_agree_with_the_reader_of_pyagrum(data_folder, tmp_path, name):
    import pyagrum

    ours = Network.read(data_folder / "bayes" / f"{name}.bif")
    ours.write(tmp_path / "copy.bif")
    assert_same(Network.read(tmp_path / "copy.bif"), ours)
    rows = ours.sample(1, random_state=0)
    evidence = {node: str(rows[node][0]) for node in list(ours.nodes)[::12]}
    for path in (data_folder / "bayes" / f"{name}.bif", tmp_path / "copy.bif"):
        engine = pyagrum.LazyPropagation(pyagrum.loadBN(str(path)))
        engine.setEvidence(evidence)
        for node, shares in ours.posteriors(evidence).items():
            assert_allclose(list(shares.values()), engine.posterior(node).tolist(), atol=1e-6)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("[ 3 ]", "[ 4 ]", "Line 2: 'Age' is declared with 4 states"),
        ("variable Road", "variable Age", "Line 3 declares 'Age' a second time"),
        ("| Age, Road", "| Age, Sky", "Line 7: 'Sky' is not a declared variable"),
        ("(65+, ", "(<18, ", "Line 9 repeats"),
        ("(65+, ", "(70+, ", "Line 9: .* are not states"),
        ("default 0.125, 0.875;", "", "given 'Age = <18, Road = Dry' are missing"),
        ("0.2, 0.6, 0.2", "0.2, 0.8", "Line 5 has 2 numbers, and needs 3"),
        ("0.2, 0.6, 0.2", "0.2, 0.6, 0.1", "sum to 0.9"),
        ("0.2, 0.6, 0.2", "-0.2, 1, 0.2", "between 0 and 1"),
        ("0.2, 0.6, 0.2", "0.2, 1e999, 0.2", "between 0 and 1"),
        ("0.2, 0.6, 0.2", "0.2, 0..6, 0.2", "Line 5 holds a malformed number"),
        ("0.2, 0.6, 0.2", "nan, 0.6, 0.2", "Line 5 is not BIF"),
        ("( Age ) { table", "( Age | Crash ) { default", "cycle: 'Age' -> 'Crash' -> 'Age'"),
        ("probability ( Age ) { table 0.2, 0.6, 0.2; }", "", "'Age' has no probability block"),
        ("0.875;\n}", "0.875;", "ends in the middle"),
        (ROADS, "", "1 to 5,000 variables, not 0"),
    ],
)
def test_a_fault_is_named(read, old, new, message):
    with pytest.raises(InputError, match=f"network.bif: .*{message}"):
        read(ROADS.replace(old, new))


def test_damaged_files_are_refused_or_give_probabilities(read):
    rng, n_read = random.Random(0), 0
    texts = [ROADS, (Path(__file__).parents[2] / "examples" / "burglary.bif").read_text()]
    pieces = [*'{}()[];,|"\\ \n-.e019', "/*", "//", "table", "default", "Age", "1e308", "", "", ""]
    for _ in range(800):
        text = rng.choice(texts)
        for _ in range(rng.randint(1, 3)):
            at, source = rng.randrange(len(text)), rng.randrange(len(text))
            piece = rng.choice([*pieces, text[source : source + 40]])
            text = text[:at] + piece + text[at + rng.choice([0, 1, 1, 5, 30]) :]
        try:
            posteriors = read(text).posteriors()
        except InputError:
            continue
        n_read += 1
        assert_allclose([sum(shares.values()) for shares in posteriors.values()], 1)
    assert 20 < n_read < 500


def declare(count, states="a, b"):
    size = states.count(",") + 1
    return "".join(f"variable v{at} {{type discrete[{size}]{{{states}}};}}" for at in range(count))


def test_a_short_file_cannot_ask_for_a_huge_table(read):
    parents = ", ".join(f"v{at}" for at in range(1, 20))
    with pytest.raises(InputError, match="too dense for memory at 'v0'"):
        read(declare(20, "a, b, c, d") + f"probability (v0 | {parents}) {{default 1 0 0 0;}}")


def test_the_limits_on_a_file(read, monkeypatch, tmp_path):
    with pytest.raises(InputError, match="1 to 5,000 variables"):
        read(declare(5001))
    with pytest.raises(InputError, match="300,000 statements"):
        read(ROADS + ";" * 300_000)
    with pytest.raises(InputError, match="1,000,000 characters"):
        read(ROADS.replace("| Age", "|" + "Age," * 250_001))
    network = read(ROADS)
    monkeypatch.setattr(bif, "MAX_BYTES", 100)
    with pytest.raises(InputError, match="past the limit"):
        read(ROADS)
    with pytest.raises(InputError, match="past the limits of a BIF file"):
        network.write(tmp_path / "unreadable.bif")
    assert not (tmp_path / "unreadable.bif").exists()


def test_a_large_tangle_is_refused_before_it_is_triangulated(read):
    rng, text = random.Random(0), declare(600)
    for at in range(600):
        parents = " ".join(f"v{up}" for up in rng.sample(range(at), min(at, 3)))
        text += f"probability (v{at} {parents}) {{default 0.5 0.5;}}"
    with pytest.raises(InputError, match=r"too dense for memory: the tables"):
        read(text).posteriors()
