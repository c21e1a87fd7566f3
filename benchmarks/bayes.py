"""Bayesian networks: posteriors against bare pyAgrum, and NetworkDetector against its peers."""

from functools import partial

import numpy as np
import polars as pl
import pyagrum as gum
from common import arguments, best_seconds, print_table
from sklearn.ensemble import IsolationForest
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import OneHotEncoder

from nonself.bayes import Network, NetworkDetector

N_QUERIES = 20


def bare_posteriors(network, evidence):
    engine = gum.LazyPropagation(network)
    engine.setEvidence(evidence)
    engine.makeInference()
    return {name: engine.posterior(name).tolist() for name in network.names()}


def milliseconds_each(answer, queries):
    return 1e3 * best_seconds(lambda: [answer(query) for query in queries]) / len(queries)


def compare_queries(path, rng):
    ours, bare = Network.read(path), gum.loadBN(str(path))
    rows, names = ours.sample(N_QUERIES, rng), list(ours.nodes)

    def queries(choose):
        return [{str(name): str(rows[name][at]) for name in choose()} for at in range(N_QUERIES)]

    fixed = rng.choice(names, 3, replace=False)
    other_nodes = queries(lambda: rng.choice(names, 3, replace=False))
    gap = max(
        np.abs(np.subtract(list(answer[name].values()), theirs)).max()
        for query in other_nodes
        for answer in [ours.posteriors(query)]
        for name, theirs in bare_posteriors(bare, query).items()
    )
    cells = [path.stem, len(names), f"{gap:.0e}"]
    for series in (other_nodes, queries(lambda: fixed)):
        theirs = milliseconds_each(partial(bare_posteriors, bare), series)
        mine = milliseconds_each(ours.posteriors, series)
        cells.append(f"{mine:.2f} / {theirs:.2f} ({theirs / mine:.1f}x)")
    mine = milliseconds_each(lambda query: Network.read(path).posteriors(query), other_nodes)
    theirs = milliseconds_each(
        lambda query: bare_posteriors(gum.loadBN(str(path)), query), other_nodes
    )
    return [*cells, f"{mine:.2f} / {theirs:.2f} ({theirs / mine:.1f}x)"]


def draw_rows(network, n_rows, n_changed, rng):
    """Rows of the network, with two cells of the first `n_changed` set to another state."""
    rows, names = network.sample(n_rows, rng), list(network.nodes)
    for row in range(n_changed):
        for name in rng.choice(names, 2, replace=False):
            others = [state for state in network.nodes[name].states if state != rows[name][row]]
            rows[name][row] = rng.choice(others)
    return pl.DataFrame(rows)


def true_surprise(network, rows):
    codes = {
        name: np.array([node.states.index(state) for state in rows[name]])
        for name, node in network.nodes.items()
    }
    return -sum(
        np.log(node.table[tuple(codes[member] for member in (*node.parents, name))] + 1e-300)
        for name, node in network.nodes.items()
    )


def fit_scorers(train, seed):
    one_hot = OneHotEncoder(handle_unknown="ignore", sparse_output=False, dtype=np.float32)
    points = one_hot.fit_transform(train)
    detector = NetworkDetector(random_state=seed).fit(train)
    neighbours = NearestNeighbors(n_neighbors=5).fit(points)
    forest = IsolationForest(random_state=seed).fit(points)
    return {
        "NetworkDetector": lambda rows: -detector.score_samples(rows),
        "5 nearest": lambda rows: neighbours.kneighbors(one_hot.transform(rows))[0].mean(axis=1),
        "Isolation Forest": lambda rows: -forest.score_samples(one_hot.transform(rows)),
    }


def detection(data, seed):
    table = []
    for name in ("alarm", "insurance", "hepar2", "win95pts"):
        network = Network.read(data / "bayes" / f"{name}.bif")
        for n_rows in (500, 5000):
            rng = np.random.default_rng(seed)
            scorers = fit_scorers(draw_rows(network, n_rows, 0, rng), seed)
            scorers["True network"] = partial(true_surprise, network)
            test, changed = draw_rows(network, 3000, 1000, rng), np.arange(3000) < 1000
            areas = [roc_auc_score(changed, score(test)) for score in scorers.values()]
            table.append([name, n_rows, *(f"{area:.3f}" for area in areas)])
    print_table(["AUROC", "Training rows", *scorers], table)


def speed(data, seed):
    rng = np.random.default_rng(seed)
    header = ["ms, ours / pyAgrum", "Nodes", "Largest gap", "Other nodes observed"]
    print_table(
        [*header, "Same nodes, other states", "Read and first query"],
        [compare_queries(path, rng) for path in sorted((data / "bayes").glob("*.bif"))],
    )
    network = Network.read(data / "bayes" / "alarm.bif")
    scorers, rows = (
        fit_scorers(draw_rows(network, 5000, 0, rng), seed),
        draw_rows(network, 20_000, 0, rng),
    )
    times = [best_seconds(partial(score, rows)) / len(rows) for score in scorers.values()]
    print_table(["", *scorers], [["µs a row of text", *(f"{1e6 * each:.1f}" for each in times)]])


if __name__ == "__main__":
    options = arguments(__doc__, part="all", seed=0)
    for part in (detection, speed):
        if options.part in ("all", part.__name__):
            part(options.data, options.seed)
