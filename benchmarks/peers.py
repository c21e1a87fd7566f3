"""For each estimator and command, the quickest ordinary way to do its job with other libraries.

Run as a script, this does the job of the command that its first argument names, on the files that
`width.py` writes. Each imports only what it needs, as a user's script would.
"""

import pickle
import sys
from pathlib import Path

import numpy as np

RATIOS = ["ROA", "Debt ratio", "Current ratio"]


def isolation_forest(X, y):
    from sklearn.ensemble import IsolationForest

    return IsolationForest(random_state=0).fit(X).predict


def nearest_rows(X, y):
    """As many reference rows as `PositiveSelection` keeps, in single precision."""
    from sklearn.neighbors import NearestNeighbors
    from sklearn.preprocessing import StandardScaler

    scaler = StandardScaler().fit(X)
    index = NearestNeighbors(n_neighbors=5).fit(np.float32(scaler.transform(X[:10_000])))
    return lambda rows: index.kneighbors(np.float32(scaler.transform(rows)))


def nearest_labels(X, y):
    """As many reference rows as the memory classifiers keep cells."""
    from sklearn.neighbors import KNeighborsClassifier

    return KNeighborsClassifier(metric="manhattan").fit(X[:1_000], y[:1_000]).predict


def autoencoder(X, y):
    """One network, which sees as many rows as each of `NeuralDetector`'s three."""
    from sklearn.neural_network import MLPRegressor

    rows = np.float32(X[np.random.default_rng(0).integers(len(X), size=80_000)])
    network = MLPRegressor(hidden_layer_sizes=(64, 64), random_state=0).partial_fit(rows, rows)
    return lambda rows: np.linalg.norm(network.predict(np.float32(rows)) - rows, axis=1)


def rare_windows(texts, y):
    from sklearn.feature_extraction.text import CountVectorizer

    counter = CountVectorizer(analyzer="char", ngram_range=(4, 4), lowercase=False)
    surprise = -np.log(np.asarray(counter.fit_transform(texts).mean(axis=0))[0])
    return lambda rows: counter.transform(rows) @ surprise


def aisp(model, X, *labels):
    from sklearn.preprocessing import MinMaxScaler

    scaler = MinMaxScaler(clip=True).fit(X)
    model.fit(scaler.transform(X), *labels, verbose=False)
    return lambda rows: model.predict(scaler.transform(rows))


def aisp_negative(X, y, algorithm="default-NSA"):
    from aisp.nsa import RNSA

    return aisp(RNSA(N=1_000, algorithm=algorithm, seed=0), X, np.zeros(len(X), dtype=int))


def aisp_variable(X, y):
    return aisp_negative(X, y, "V-detector")


def aisp_airs(X, y):
    from aisp.csa import AIRS

    first_cells = 1.5 / np.bincount(y).min()  # a share of each class, which must give it one
    return aisp(AIRS(150, 10, first_cells, 2, 0.2, max_iters=10, seed=0), X, y.astype(int))


def aisp_network(X, y):
    from aisp.ina import AiNet

    return aisp(AiNet(max_iterations=3, seed=0), X)


def minisom(X, y):
    """One pass, where our maps make ten."""
    from minisom import MiniSom

    som = MiniSom(10, 10, X.shape[1], sigma=2, random_seed=0)
    som.train(X, len(X), random_order=True)
    return som.quantization


def xcsf(X, y):
    from classifier_system import Xcsf
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import MinMaxScaler

    return make_pipeline(MinMaxScaler(), Xcsf()).fit(X, y).predict


def lightgbm(X, y):
    """`n_jobs=0` follows OMP_NUM_THREADS, as our libraries do."""
    from lightgbm import LGBMClassifier

    return LGBMClassifier(verbose=-1, n_jobs=0, random_state=0).fit(X, y).predict


def small_tree(X, y):
    """One tree of 16 leaves."""
    from lightgbm import LGBMRegressor

    return (
        LGBMRegressor(num_leaves=16, n_estimators=1, verbose=-1, n_jobs=0).fit(X, y * 1.0).predict
    )


def logistic_regression(X, y):
    from sklearn.linear_model import LogisticRegression

    model = LogisticRegression().fit(X[:, : len(RATIOS)], y)
    return lambda rows: model.predict(rows[:, : len(RATIOS)])


def read(columns=None):
    import polars as pl

    return pl.read_csv("rows.csv", columns=columns)


def numbers(frame):
    import polars as pl

    return frame.select(pl.col(pl.Float64)).to_numpy()


def learn(learner, path):
    frame = read()
    Path(path).write_bytes(pickle.dumps(learner(numbers(frame), frame["failed"].to_numpy())))


def apply(path):
    frame, predict = read(), pickle.loads(Path(path).read_bytes())
    frame.with_columns(verdict=predict(numbers(frame))).write_csv("out.csv")


def scan():
    X = numbers(read())
    print(np.flatnonzero(isolation_forest(X, None)(X) < 0)[:10])


def cross_validate(learner, n_folds):
    from sklearn.model_selection import KFold

    frame = read()
    X, y = numbers(frame), frame["failed"].to_numpy()
    for train, test in KFold(n_folds, shuffle=True, random_state=0).split(X):
        print(np.mean(learner(X[train], y[train])(X[test]) == y[test]))


def control():
    import fuzzylite as fl

    engine, frame = fl.FllImporter().from_file("rules.fll"), read()
    values, answers = frame["x3"].to_numpy(), []
    for value in values if fl.__version__ < "8" else [values]:  # arrays came with release 8
        engine.input_variables[0].value = value
        engine.process()
        answers.append(engine.output_variables[0].value)
    frame.with_columns(answer=np.hstack(answers)).write_csv("out.csv")


def zmijewski():
    frame = read(RATIOS)
    score = frame.to_numpy() @ [-4.513, 5.679, 0.004] - 4.336
    frame.with_columns(score=score).write_csv("out.csv")


def tour():
    import elkai

    places = np.loadtxt("places.csv", delimiter=",", skiprows=1).tolist()
    print(elkai.Coordinates2D({str(at): tuple(xy) for at, xy in enumerate(places)}).solve_tsp(1))


def bayes():
    import pyagrum

    network = pyagrum.loadBN("network.bif")
    engine = pyagrum.LazyPropagation(network)
    engine.makeInference()
    print({name: engine.posterior(name).tolist() for name in network.names()})


# The command, then the name of its peer and what that does.
SCRIPTS = {
    "fit": ("Isolation Forest", lambda: learn(isolation_forest, "forest.pickle")),
    "score": ("Isolation Forest", lambda: apply("forest.pickle")),
    "score --report": ("Isolation Forest, no page", lambda: apply("forest.pickle")),
    "scan": ("Isolation Forest", scan),
    "teach": ("LightGBM", lambda: learn(lightgbm, "taught.pickle")),
    "update": ("Isolation Forest, fitted again", lambda: learn(isolation_forest, "new.pickle")),
    "evaluate": ("Isolation Forest alone", lambda: cross_validate(isolation_forest, 2)),
    "rules": ("a tree of 16 leaves", lambda: cross_validate(small_tree, 3)),
    "control": ("pyfuzzylite", control),
    "distress ratios": ("Polars", lambda: read(RATIOS).write_csv("out.csv")),
    "distress scores": ("Polars, one score", zmijewski),
    "distress rate": ("Polars, one score", zmijewski),
    "distress fit": ("LightGBM", lambda: learn(lightgbm, "firms.pickle")),
    "distress predict": ("LightGBM", lambda: apply("firms.pickle")),
    "distress compare": ("LightGBM alone", lambda: cross_validate(lightgbm, 3)),
    "tour": ("LKH", tour),
    "bayes": ("pyAgrum", bayes),
}

if __name__ == "__main__":
    SCRIPTS[sys.argv[1]][1]()
