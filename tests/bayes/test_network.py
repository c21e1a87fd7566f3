import itertools
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from numpy.testing import assert_allclose

import nonself
from nonself import InputError
from nonself.bayes import Network

BURGLARY = Path(__file__).parents[2] / "examples" / "burglary.bif"


def enumerate_posteriors(network, evidence):
    """Sum the joint table. None if the evidence is impossible."""
    axes = {name: at for at, name in enumerate(network.nodes)}
    factors = []
    for name, node in network.nodes.items():
        allowed = [evidence.get(name, state) == state for state in node.states]
        factors += [node.table * allowed, [axes[member] for member in (*node.parents, name)]]
    joint = np.einsum(*factors, list(axes.values()))
    if not joint.any():
        return None
    return {
        name: np.einsum(joint, list(axes.values()), [axes[name]]) / joint.sum() for name in axes
    }


def check_against_enumeration(network, evidence):
    truth = enumerate_posteriors(network, evidence)
    if truth is None:
        with pytest.raises(InputError, match="impossible"):
            network.posteriors(evidence)
        return False
    found = [share for row in network.posteriors(evidence).values() for share in row.values()]
    assert_allclose(found, np.concatenate(list(truth.values())), rtol=1e-9, atol=0)
    return True


def random_network(rng, n_nodes, zeros=0.3):
    network = Network()
    for at in range(n_nodes):
        size = rng.choice([1, 2, 3], p=[0.1, 0.7, 0.2])
        parents = [f"n{up}" for up in rng.permutation(at)[: rng.integers(4)]]
        rows = {}
        for case in itertools.product(*(network.nodes[parent].states for parent in parents)):
            row = rng.random(size) * (rng.random(size) > zeros)
            row[rng.integers(size)] += 0.1
            rows[case] = row / row.sum()
        network.add(f"n{at}", rows, parents=parents, states=list("abc"[:size]))
    return network


@pytest.mark.parametrize("seed", range(12))
def test_a_series_of_queries_equals_enumeration(seed):
    rng = np.random.default_rng(seed)
    network = random_network(rng, 12)
    possible = set()
    for count in rng.choice([0, 1, 1, 1, 2, 4, 12], 50):
        names = rng.permutation(list(network.nodes))[:count].tolist()
        evidence = {name: str(rng.choice(network.nodes[name].states)) for name in names}
        possible.add(check_against_enumeration(network, evidence))
    assert possible == {True, False}


@pytest.mark.parametrize("seed", range(6))
def test_few_observations_in_a_large_network_equal_enumeration(seed):
    rng = np.random.default_rng(seed)
    small, large = (random_network(np.random.default_rng(seed), 9) for _ in range(2))
    for at in range(40):
        large.add(f"apart{at}", 0.25)
    for _ in range(40):
        names = rng.permutation(list(small.nodes))[:3].tolist()
        evidence = {name: str(rng.choice(small.nodes[name].states)) for name in names}
        if (truth := enumerate_posteriors(small, evidence)) is None:
            with pytest.raises(InputError, match="impossible"):
                large.posteriors(evidence)
            continue
        found = large.posteriors(evidence)
        for name, row in (truth | {"apart0": [0.25, 0.75]}).items():
            assert_allclose(list(found[name].values()), row, rtol=1e-9)


@pytest.mark.parametrize("name", ["asia", "earthquake"])
def test_published_networks_equal_enumeration(data_folder, name):
    network = Network.read(data_folder / "bayes" / f"{name}.bif")
    for pair in itertools.combinations(network.nodes, 2):
        for states in itertools.product(*(network.nodes[node].states for node in pair)):
            check_against_enumeration(network, dict(zip(pair, states, strict=True)))


def test_the_radio_explains_the_alarm_away():
    network = Network.read(BURGLARY)
    assert check_against_enumeration(network, {"Neighbour": "yes", "Radio": "yes"})
    called = network.posteriors({"neighbour": "YES"})["Burglary"]["yes"]
    reported = network.posteriors({"Neighbour": "yes", "Radio": "yes"})["Burglary"]["yes"]
    assert called > 10 * reported


def many_signs(count, chances):
    network = Network().add("cause", 0.3)
    for at in range(count):
        yes, no = chances[:: 1 if at % 2 else -1]
        network.add(f"sign{at}", {"yes": yes, "no": no}, parents="cause")
    return network, {f"sign{at}": "yes" for at in range(count)}


@pytest.mark.parametrize("count", [170, 174, 400])
def test_evidence_below_the_smallest_float_is_still_weighed(count):
    network, evidence = many_signs(count, (0.01, 0.02))
    assert network.posteriors(evidence)["cause"]["yes"] == pytest.approx(0.3, abs=1e-12)


def test_evidence_whose_parts_all_but_rule_each_other_out_is_weighed():
    network, evidence = many_signs(200, (1e-6, 0.5))
    assert network.posteriors(evidence)["cause"]["yes"] == pytest.approx(0.3, abs=1e-10)
    with pytest.raises(InputError, match="impossible"):
        network.add("never", 0).posteriors(evidence | {"never": "yes"})


def test_threads_may_share_a_network():
    network = random_network(np.random.default_rng(0), 12, zeros=0)
    queries = [{name: "a"} for name in network.nodes] * 4
    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(lambda query: check_against_enumeration(network, query), queries))


@pytest.mark.parametrize(
    ("evidence", "message"),
    [
        ({"Burglar": "yes"}, "no node 'Burglar'. It has 'Burglary'"),
        ({"Alarm": "loud"}, "'Alarm' has no state 'loud'. It has 'yes', 'no'"),
        ({"Alarm": None}, "no state None"),
        ({"Alarm": "yes", "alarm": "no"}, "two different states"),
        (["Alarm"], "must be a dict"),
    ],
)
def test_wrong_evidence_is_named(evidence, message):
    with pytest.raises(InputError, match=message):
        Network.read(BURGLARY).posteriors(evidence)


@pytest.mark.parametrize(
    ("probabilities", "settings", "message"),
    [
        (1.2, {}, "between 0 and 1"),
        (float("nan"), {}, "missing"),
        ([0.5, 0.4], {}, "sum to 0.9"),
        ([0.5, 0.4, 0.1], {}, "has 2 states"),
        ({"yes": 0.5}, {"parents": "rain"}, "given 'rain = no' are missing"),
        (0.5, {"parents": "rain"}, "needs a dict"),
        (0.5, {"parents": "snow"}, "no node yet named 'snow'"),
        (0.5, {"parents": "wet"}, "cycle"),
        (0.5, {"states": ["a", "a"]}, "different states"),
        (0.5, {"states": "ab"}, "different states"),
    ],
)
def test_a_wrong_statement_is_named_and_changes_nothing(probabilities, settings, message):
    network = Network().add("rain", 0.2)
    with pytest.raises(InputError, match=message):
        network.add("wet", probabilities, **settings)
    assert network.posteriors() == {"rain": {"yes": 0.2, "no": 0.8}}


def test_a_network_too_dense_for_memory_is_refused():
    network, either = Network(), dict.fromkeys(itertools.product(["yes", "no"], repeat=2), 0.5)
    for at in range(30):
        network.add(f"root{at}", 0.5)
    for pair in itertools.combinations(list(network.nodes), 2):
        network.add(str(pair), either, parents=pair)
    with pytest.raises(InputError, match="too dense for memory"):
        network.posteriors()
    with pytest.raises(InputError, match="too dense for memory"):
        network.add("all", {}, parents=list(network.nodes)[:30])


def test_only_learning_needs_pyagrum_and_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "pyagrum", None)
    assert Network.read(BURGLARY).posteriors()["Burglary"]["yes"] == pytest.approx(0.01)
    with pytest.raises(ImportError, match=r"^This needs pyagrum: .*pip install.*\[bayes\].*$"):
        Network.learn(Network.read(BURGLARY).sample(50))


def test_samples_follow_the_posteriors():
    network = random_network(np.random.default_rng(1), 8)
    rows = network.sample(20_000, random_state=0)
    for name, shares in network.posteriors().items():
        assert_allclose([np.mean(rows[name] == s) for s in shares], [*shares.values()], atol=0.015)


def test_a_queried_network_is_saved_and_pickled(tmp_path):
    network = Network.read(BURGLARY)
    answer = network.posteriors({"Radio": "yes"})
    network.save(tmp_path / "burglary.nonself")
    for copy in (nonself.load(tmp_path / "burglary.nonself"), pickle.loads(pickle.dumps(network))):
        assert copy.posteriors({"Radio": "yes"})["Alarm"] == pytest.approx(answer["Alarm"])


def test_a_drawing_holds_each_node_and_arc_and_keeps_names_as_text(tmp_path):
    network = Network.read(BURGLARY).add("<script>&\0", {"yes": 1, "no": 0}, parents="Burglary")
    network.draw(tmp_path / "network.svg", {"Neighbour": "yes"})
    svg = ElementTree.parse(tmp_path / "network.svg")
    assert [title.text for title in svg.findall(".//{*}title")][-2:] == ["Neighbour", "<script>&?"]
    assert len(svg.findall("{*}g/{*}path")) == len(network.arcs) == 5
    assert "47.7%" in [text.text for text in svg.findall(".//{*}text")]
    with pytest.raises(InputError, match=r"\.svg"):
        network.draw(tmp_path / "network.png")
