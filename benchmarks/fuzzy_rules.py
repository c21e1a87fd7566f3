"""Learned fuzzy rules beside their peers and the figures of Mukhamediyeva and Niyozmatova (2016).

Parts: accuracy, adbench, paper, optimizers, regression, speed. `--part all` runs each.
"""

import time
import warnings
from functools import partial

import numpy as np
from common import arguments, best_seconds, print_table
from protocols import TABLES, read_classes
from sklearn.datasets import load_diabetes, make_classification, make_friedman1
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import KFold, StratifiedKFold, cross_validate
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from nonself.fuzzy import FuzzyRuleClassifier, FuzzyRuleRegressor

PRINTED = [98.3, 98.88, 87.85, 85.1, 91.8, 82.3]
Rules = partial(FuzzyRuleClassifier, random_state=0)
PEERS = {
    "Random forest": RandomForestClassifier(random_state=0),
    "RBF SVM": make_pipeline(StandardScaler(), SVC()),
    "Tree, 16 leaves": DecisionTreeClassifier(max_leaf_nodes=16, random_state=0),
    "1 nearest neighbour": make_pipeline(StandardScaler(), KNeighborsClassifier(1)),
}
CLOSE_FIT = {"max_rules": 48, "n_terms": 5, "regularization": 0.1}


def read_tables(data, names):
    return [read_classes(data, name) for name in names]


def validate(model, X, y, seed=0, kind=StratifiedKFold, n_folds=10):
    """The mean score over the folds, and the fitted models."""
    folds = kind(n_folds, shuffle=True, random_state=seed)
    run = cross_validate(model, X, y, cv=folds, return_estimator=True, error_score="raise")
    return run["test_score"].mean(), run["estimator"]


def mean_rules(models):
    counts = [len(model.rules_) for model in models if hasattr(model, "rules_")]
    return f"{np.mean(counts):.1f}" if counts else ""


def percents(shares):
    """Each table's figure, with the mean of the first six after those."""
    return [f"{100 * x:.1f}" for x in (*shares[:6], np.mean(shares[:6]), *shares[6:])]


def accuracy(data, _):
    tables, rows = read_tables(data, [*TABLES, "pima"]), []
    ours = {"Fuzzy rules": Rules(), "Fuzzy rules, at most 6": Rules(max_rules=6)}
    for name, model in (ours | PEERS).items():
        scores, models = zip(*(validate(model, X, y) for X, y in tables), strict=True)
        rows.append([name, *percents(scores), mean_rules(np.ravel(np.array(models[:6], object)))])
    print_table(["Held out", *TABLES, "Mean of six", "pima", "Rules"], rows)


def paper(data, n_seeds):
    """A seed shuffles the folds and drives the search."""
    tables = read_tables(data, [*TABLES, "pima"])
    schemes = {"Defaults": {}, "Paper's scheme": {"scheme": "paper"}}

    def spread(score):
        scores = np.array([[score(X, y, seed) for X, y in tables] for seed in range(n_seeds)])
        cells = np.array([percents(line) for line in scores], dtype=float)
        return [f"{c.min():.1f} / {c.mean():.1f} / {c.max():.1f}" for c in cells.T]

    def held_out(options, X, y, seed):
        return validate(Rules(random_state=seed, **options), X, y, seed)[0]

    def trained(options, X, y, seed):
        return Rules(random_state=seed, **options).fit(X, y).score(X, y)

    header = [*TABLES, "Mean of six", "pima"]
    rows = [["The paper, as printed", *PRINTED, f"{np.mean(PRINTED):.1f}", ""]]
    for name, options in (schemes | {"Up to 48 rules, 5 terms": CLOSE_FIT}).items():
        rows.append([name, *spread(partial(trained, options))])
    for name, model in PEERS.items():
        rows.append([name, *percents([model.fit(X, y).score(X, y) for X, y in tables])])
    print_table(["On training rows", *header], rows)
    rows = [[name, *spread(partial(held_out, options))] for name, options in schemes.items()]
    closest = percents([held_out(CLOSE_FIT, X, y, 0) for X, y in tables])
    rows.append(["Up to 48 rules, 5 terms (one seed)", *closest])
    for name in ("RBF SVM", "1 nearest neighbour"):
        rows.append([name, *spread(lambda X, y, s, peer=PEERS[name]: validate(peer, X, y, s)[0])])
    print_table(["Held out", *header], rows)


def mean_conditions(models):
    return np.mean([sum(len(rule.conditions) for rule in model.rules_) for model in models])


def adbench(data, n_seeds):
    """The small ADBench sets as two classes, on 5 folds, with and without the immune tuning.

    Each seed deals the folds anew, and the figures are means over them all.
    """
    tables = {path.stem: np.load(path) for path in sorted((data / "adbench").glob("*.npz"))}
    tables = {name: (z["X"], z["y"]) for name, z in tables.items() if len(z["y"]) < 2000}
    ours = {"Fuzzy rules": Rules(), "No tuning": Rules(optimizer=None)}
    rows, peers = [], []
    for name, model in (
        ours | {name: PEERS[name] for name in ("RBF SVM", "Random forest")}
    ).items():
        runs = [
            validate(model, X, y, seed, n_folds=5)
            for X, y in tables.values()
            for seed in range(n_seeds)
        ]
        scores = 100 * np.reshape([score for score, _ in runs], (len(tables), -1)).mean(axis=1)
        size = (
            f"{np.mean([mean_conditions(models) for _, models in runs]):.1f}"
            if name in ours
            else ""
        )
        rows.append([name, *(f"{score:.1f}" for score in scores), f"{scores.mean():.2f}", size])
        peers += [scores] * (name not in ours)
    best = np.max(peers, axis=0)
    rows.append(["The better peer on each", *(f"{s:.1f}" for s in best), f"{best.mean():.2f}", ""])
    print_table(["Held out", *tables, "Mean", "Conditions"], rows)


def optimizers(data, _):
    """Each search with an equal budget. The paper's scheme has no gradient polish."""
    tables, rows = read_tables(data, TABLES), []
    for method in (None, "auto", "immune", "opt-ia", "clonalg", "opt-ainet", "genetic", "swarm"):
        rows.append([method or "none"])
        for scheme in ("paper", "additive"):
            model = Rules(scheme=scheme, optimizer=method, max_evaluations=2000)
            scores, models = zip(
                *(validate(model, X, y, n_folds=5) for X, y in tables), strict=True
            )
            rows[-1].append(f"{100 * np.mean(scores):.1f}")
        rows[-1].append(f"{np.mean([mean_conditions(each) for each in models]):.1f}")
    print_table(["Optimiser, held out", "Paper's scheme", "Additive", "Its conditions"], rows)


def regression(*_):
    tables = load_diabetes(return_X_y=True), make_friedman1(1000, noise=1.0, random_state=0)
    models = {
        "Fuzzy rules, order 0": FuzzyRuleRegressor(random_state=0),
        "Fuzzy rules, order 1": FuzzyRuleRegressor(order=1, random_state=0),
        "Paper's scheme, order 0": FuzzyRuleRegressor(scheme="paper", random_state=0),
        "Tree, 16 leaves": DecisionTreeRegressor(max_leaf_nodes=16, random_state=0),
        "Linear regression": LinearRegression(),
        "Random forest": RandomForestRegressor(random_state=0),
    }
    rows = []
    for name, model in models.items():
        rows.append([name])
        for X, y in tables:
            score, fitted = validate(model, X, y, kind=KFold)
            rows[-1] += [f"{score:.3f}", mean_rules(fitted)]
    print_table(["R squared", "diabetes", "Rules", "Friedman 1", "Rules"], rows)


def speed(data, _):
    X, y = make_classification(120_000, 20, n_informative=8, random_state=0)
    tables, rows = read_tables(data, TABLES), []
    models = {"Fuzzy rules": Rules(), "Paper's scheme": Rules(scheme="paper")}
    for name, model in (models | {"Tree, 16 leaves": PEERS["Tree, 16 leaves"]}).items():
        rows.append([name, *(f"{best_seconds(partial(model.fit, *t)):.3f}" for t in tables)])
        start = time.perf_counter()
        model.fit(X[:100_000], y[:100_000])
        rows[-1].append(f"{time.perf_counter() - start:.2f}")
        rows[-1].append(f"{100 * model.score(X[100_000:], y[100_000:]):.1f}")
        rows[-1].append(f"{1e6 * best_seconds(partial(model.predict, X)) / len(X):.2f}")
    print_table(
        ["Seconds to fit", *TABLES, "100,000 x 20", "Its accuracy", "Predict, µs a row"], rows
    )


if __name__ == "__main__":
    given = arguments(__doc__, part="all", seeds=5)
    warnings.filterwarnings("ignore", "The least populated class")
    for part in (accuracy, adbench, paper, optimizers, regression, speed):
        if given.part in ("all", part.__name__):
            part(given.data, given.seeds)
