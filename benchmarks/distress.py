"""Company distress: accuracy, ablations, leaks and speed, beside LightGBM and a random forest."""

import warnings
from itertools import combinations

import numpy as np
import pandas as pd
import polars as pl
from common import arguments, best_seconds, print_table
from lightgbm import LGBMClassifier
from protocols import TABLES
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold, cross_val_score

from nonself.classifiers import ImmuneClassifier
from nonself.distress import EarlyWarning, compare, ratios, scores
from nonself.distress.models.features import FirmFeatures
from nonself.distress.statements.statements import Statements

POLISH = [f"Attr{at}" for at in (1, 2, 3, 4, 7, 8, 9, 20, 23, 26, 29, 39, 40, 44, 46)]
# The files are named for the year of the statement, which runs opposite to the horizon.
HORIZONS = {"1 year ahead": 5, "3 years": 3, "5 years": 1}
ALTMAN = {"Attr3": "WC/TA", "Attr6": "RE/TA", "Attr7": "EBIT/TA", "Attr8": "BVE/TL"}
FIRST_TESTED = 2012


def lightgbm():
    settings = {"min_child_samples": 30, "colsample_bytree": 0.5, "reg_lambda": 5}
    return LGBMClassifier(
        n_estimators=300, learning_rate=0.03, num_leaves=8, n_jobs=1, verbose=-1, **settings
    )


def read_american(data):
    """The raw items, their mapping, and whether each row is a failed firm's last."""
    table = pd.read_csv(data / "distress/american_1999_2018.csv.gz")
    mapping = dict(pd.read_csv(data / "distress/american_columns.csv").to_numpy())
    last = table["year"] == table.groupby("company_name")["year"].transform("max")
    failed = (last & (table["bankrupt"] == 1)).to_numpy()
    return table.drop(columns=["source_row", "bankrupt"]), mapping, failed


def read_polish(data, year):
    table = pd.read_csv(data / f"distress/polish_{year}year.csv.gz").drop_duplicates()
    return table.drop(columns="bankrupt"), table["bankrupt"].to_numpy()


def folded_auroc(model, X, y):
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    return cross_val_score(model, X, y, cv=folds, scoring="roc_auc", error_score="raise").mean()


def american(data):
    table, mapping, failed = read_american(data)
    early = (table["year"] < FIRST_TESTED).to_numpy()
    statements = Statements(table, mapping)
    features = FirmFeatures(statements, mapping).values(statements)
    levels = ratios(table, mapping, verbose=False).filter(regex="^(?!.*_change|year)")
    levels = levels.select_dtypes(float).to_numpy()

    def own(seed, rows=early, **settings):
        model = EarlyWarning(mapping=mapping, random_state=seed, **settings)
        return model.fit(table[rows], failed[rows]).assess(table)["score"]

    def on(columns, model, **groups):
        return model.fit(columns[early], failed[early], **groups).predict_proba(columns)[:, 1]

    groups = {"groups": table["company_name"][early], "times": table["year"][early]}
    methods = {
        "EarlyWarning": own,
        "with the search off": lambda seed: on(
            features, ImmuneClassifier(n_receptors=0, random_state=seed), **groups
        ),
        "scorecard": lambda seed: own(seed, rules=True),
        "one-class fallback": lambda seed: own(seed, early & ~failed),
        "LightGBM, standard ratios": lambda seed: on(
            levels, lightgbm().set_params(random_state=seed)
        ),
        "LightGBM, the model's columns": lambda seed: on(
            features, lightgbm().set_params(random_state=seed)
        ),
        "Altman Z": lambda _: -scores(table, mapping, verbose=False)["altman_z"].to_numpy(),
    }
    rows = []
    for name, method in methods.items():
        risks = [method(seed)[~early] for seed in range(3)]
        areas = [roc_auc_score(failed[~early][risk == risk], risk[risk == risk]) for risk in risks]
        rows.append([name, *(f"{area:.3f}" for area in (*areas, np.mean(areas)))])
    print_table(["American, AUROC", "seed 0", "seed 1", "seed 2", "mean"], rows)


def methods(data):
    table, mapping, failed = read_american(data)
    comparison = compare(table, failed, mapping, folds=1, test_from=FIRST_TESTED, random_state=0)
    print_table(*comparison.spelled())
    print(*comparison.findings(), sep="\n")


def polish(data):
    def with_quotients(X):
        pairs = {f"{a}_{b}": X[a] / X[b] for a, b in combinations(X.columns, 2)}
        return X.join(pd.DataFrame(pairs)).replace([np.inf, -np.inf], np.nan)

    def altman(X, y):
        values = scores(X[list(ALTMAN)], ALTMAN, verbose=False)["altman_z_double_prime"]
        return roc_auc_score(y[values.notna()], -values.dropna())

    methods = {
        "EarlyWarning": lambda X, y: folded_auroc(EarlyWarning(random_state=0), X[POLISH], y),
        "with the search off": lambda X, y: folded_auroc(
            ImmuneClassifier(n_receptors=0, random_state=0), X[POLISH], y
        ),
        "LightGBM": lambda X, y: folded_auroc(lightgbm(), X[POLISH], y),
        "LightGBM with all quotients": lambda X, y: folded_auroc(
            lightgbm(), with_quotients(X[POLISH]), y
        ),
        "Altman Z''": altman,
    }
    sets = [read_polish(data, year) for year in HORIZONS.values()]
    rows = []
    for name, method in methods.items():
        areas = [method(*one) for one in sets]
        rows.append([name, *(f"{area:.3f}" for area in (*areas, np.mean(areas)))])
    print_table(["Polish, 15 ratios, AUROC", *HORIZONS, "mean"], rows)


def leaks(data):
    X, y = read_polish(data, HORIZONS["1 year ahead"])
    tied = X.assign(tied=X["Attr24"] == X["Attr7"])
    trials = {
        "EarlyWarning": (EarlyWarning(random_state=0), X),
        "with empty cells as evidence": (EarlyWarning(missing_as_evidence=True, random_state=0), X),
        "with the search off": (ImmuneClassifier(n_receptors=0, random_state=0), X),
        "LightGBM": (lightgbm(), X),
        "LightGBM, told whether Attr24 equals Attr7": (lightgbm(), tied),
        "LightGBM on which cells are empty, alone": (lightgbm(), X.isna()),
    }
    rows = [[name, f"{folded_auroc(*trial, y):.3f}"] for name, trial in trials.items()]
    print_table(["Polish, 64 ratios, 1 year ahead", "AUROC"], rows)
    model = EarlyWarning(random_state=0).fit(X, y)
    print(*model.leaks_, *model.model_.receptors_[:8], sep="\n")


def taiwan(data):
    table = pd.read_csv(data / "distress/taiwan.csv.gz")
    X, y = table.drop(columns="bankrupt"), table["bankrupt"]
    trials = {
        "EarlyWarning": (EarlyWarning(random_state=0), X),
        "with the search off": (ImmuneClassifier(n_receptors=0, random_state=0), X),
        "LightGBM": (lightgbm(), X.to_numpy()),
        "LightGBM, its defaults": (LGBMClassifier(n_jobs=1, verbose=-1), X.to_numpy()),
    }
    rows = [[name, f"{folded_auroc(*trial, y):.3f}"] for name, trial in trials.items()]
    print_table(["Taiwan", "AUROC"], rows)


def tables(data):
    models = {
        "ImmuneClassifier": ImmuneClassifier(random_state=0),
        "with the search off": ImmuneClassifier(n_receptors=0, random_state=0),
        "Random forest": RandomForestClassifier(random_state=0),
    }
    folds = StratifiedKFold(10, shuffle=True, random_state=0)
    sets = [pd.read_csv(data / f"tables/{name}.csv") for name in TABLES]
    rows = []
    for name, model in models.items():
        shares = [
            cross_val_score(model, one.drop(columns="class"), one["class"], cv=folds).mean()
            for one in sets
        ]
        rows.append([name, *(f"{100 * share:.1f}" for share in (*shares, np.mean(shares)))])
    print_table(["Accuracy, %", *TABLES, "mean"], rows)


def speed(data):
    table, mapping, failed = read_american(data)
    early = (table["year"] < FIRST_TESTED).to_numpy()
    copies = [table.assign(company_name=table["company_name"] + f"-{at}") for at in range(13)]
    million = pd.concat(copies, ignore_index=True)[:1_000_000]
    statements = Statements(table, mapping)
    columns = FirmFeatures(statements, mapping).values(statements)
    model, peer = EarlyWarning(mapping=mapping, random_state=0), lightgbm()
    jobs = {
        f"EarlyWarning: fit on {early.sum():,} rows of raw items": lambda: model.fit(
            table[early], failed[early]
        ),
        "LightGBM: fit on the same rows, ratios ready": lambda: peer.fit(
            columns[early], failed[early]
        ),
        f"EarlyWarning: probabilities for {len(table):,} rows": lambda: model.predict_proba(table),
        "EarlyWarning: the same with reasons": lambda: model.assess(table),
        "LightGBM: probabilities, ratios ready": lambda: peer.predict_proba(columns),
    }
    for name, frame in (("pandas", million), ("Polars", pl.from_pandas(million))):
        jobs[f"Seven classic scores for 1,000,000 firm-years, {name}"] = lambda frame=frame: scores(
            frame, mapping, unit=1e6, price_index=500, verbose=False
        )
    rows = [[name, f"{best_seconds(job, 2):.2f}"] for name, job in jobs.items()]
    print_table(["Job", "seconds"], rows)


PARTS = (american, methods, polish, leaks, taiwan, tables, speed)

if __name__ == "__main__":
    options = arguments(__doc__, part="all")
    warnings.simplefilter("ignore")
    for part in PARTS:
        if options.part in ("all", part.__name__):
            part(options.data)
