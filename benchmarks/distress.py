"""Company distress: the reference, the early warning, leaks and speed, beside LightGBM."""

import sys
import warnings
from itertools import combinations
from pathlib import Path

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
from nonself.distress import EarlyWarning, ReferenceModel, compare, rate, scores
from nonself.distress.models.features import FirmFeatures
from nonself.distress.models.labels import read_labels
from nonself.distress.models.signals import risky_side
from nonself.distress.models.splits import learnable
from nonself.distress.statements.statements import Statements
from nonself.distress.validation.backtests import calibration

sys.path.append(str(Path(__file__).parents[1] / "scripts"))
from train_reference import train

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


def area(failed, risk):
    risk = np.asarray(risk, dtype=float)
    return roc_auc_score(failed[risk == risk], risk[risk == risk])


def polish_items(X, sales):
    """Statements with assets of 1, from the ratios that define each item."""
    due = X["Attr51"]
    return pd.DataFrame(
        {
            "total assets": 1.0,
            "total liabilities": X["Attr2"],
            "current liabilities": due,
            "current assets": X["Attr3"] + due,
            "inventory": X["Attr20"] * sales / 365,
            "receivables": X["Attr44"] * sales / 365,
            "retained earnings": X["Attr6"],
            "sales": sales,
            "EBIT": X["Attr7"],
            "depreciation": X["Attr26"] * X["Attr2"] - X["Attr1"],
            "net income": X["Attr1"],
        }
    )


def reference(data):
    """A reference model that has learned up to 2011, on later American and on Polish firms."""
    table, mapping, failed = read_american(data)
    late = (table["year"] >= FIRST_TESTED).to_numpy()
    model, rows = ReferenceModel(reference=train(data, FIRST_TESTED - 1)), []
    classic = scores(table, mapping, verbose=False)
    for name, given, rival in (
        ("American, listed", table, "altman_z"),
        ("American, no market value", table.assign(X8=np.nan), "altman_z_double_prime"),
    ):
        rated = rate(given, mapping, model=model, verbose=False).filter(late)
        risk, warned = rated["probability"].to_numpy(), (rated["verdict"] == "warning").to_numpy()
        slope = calibration(risk[risk == risk], failed[late][risk == risk])["slope"]
        areas = area(failed[late], risk), area(failed[late], -classic[rival][late])
        shares = warned[failed[late]].mean(), warned[~failed[late]].mean()
        rows.append([name, *(f"{x:.3f}" for x in areas), f"{slope:.2f}", *map(per_cent, shares)])
    for name, year in HORIZONS.items():
        X, y = read_polish(data, year)
        # Attr9 is published as sales over assets, but in 30% of the rows or more it disagrees with
        # net income over the net margin. Sales by Attr63 agree with that in over 99%.
        for source, sales in (("Attr63", X["Attr63"] * X["Attr51"]), ("Attr9", X["Attr9"])):
            items = polish_items(X, sales)
            risk = rate(items, model=model, verbose=False)["probability"]
            rival = scores(items, verbose=False)["altman_z_double_prime"]
            areas = (f"{area(y, one):.3f}" for one in (risk, -rival))
            rows.append([f"Polish, {name}, sales by {source}", *areas, "", "", ""])
    header = "AUROC", "Altman's", "calibration slope", "failures warned of", "sound firms warned of"
    print_table(["Reference model", *header], rows)
    books(table, mapping, failed, model)


def books(table, mapping, failed, model, count=200):
    """Books of 30 firms with 3 failing, of one year's statements and with no labels."""
    rng, drawn = np.random.default_rng(0), []
    for year in rng.integers(FIRST_TESTED, 2019, count):
        for side, size in ((failed, 3), (~failed, 27)):
            drawn += [*rng.choice(np.flatnonzero(side & (table["year"] == year)), size, False)]
    # No rating depends on the other firms, so the books are rated together.
    book, rows = table.iloc[drawn].drop(columns=["company_name", "year"]), []
    for name, given in (("listed", book), ("no market value", book.assign(X8=np.nan))):
        warned = rate(given, mapping, model=model, verbose=False)["verdict"].to_numpy() == "warning"
        rows.append(
            [name, *(per_cent(warned[side].mean()) for side in (failed[drawn], ~failed[drawn]))]
        )
    print_table([f"{count} books of 30 firms", "failures warned of", "sound firms warned of"], rows)


def per_cent(share):
    return f"{share:.1%}"


def altman(X, y):
    return area(y, -scores(X[list(ALTMAN)], ALTMAN, verbose=False)["altman_z_double_prime"])


def american(data):
    table, mapping, failed = read_american(data)
    early = (table["year"] < FIRST_TESTED).to_numpy()
    statements = Statements(table, mapping)
    features = FirmFeatures.choose(statements, mapping)
    payout = 0.2 * statements["total_assets"]
    ways = {"total_liabilities": 1, "long_term_debt": 1, "retained_earnings": -1, "equity": -1}
    moved = {name: statements[name] + way * payout for name, way in ways.items()}
    columns, after = (features.values(one) for one in (statements, statements.with_items(moved)))

    def own(seed, **settings):
        model = EarlyWarning(mapping=mapping, random_state=seed, **settings)
        model.fit(table[early], failed[early])
        return lambda values: model.chance(model.evidence(values))

    def on_columns(model, **groups):
        model.fit(columns[early], failed[early], **groups)
        return lambda values: model.predict_proba(values)[:, 1]

    groups = {"groups": table["company_name"][early], "times": table["year"][early]}
    sides = list(map(risky_side, features.names))
    methods = {
        "EarlyWarning": own,
        "its scorecard": lambda seed: own(seed, rules=True),
        "ImmuneClassifier on its ratios": lambda seed: on_columns(
            ImmuneClassifier(random_state=seed), **groups
        ),
        "with the search off": lambda seed: on_columns(
            ImmuneClassifier(n_receptors=0, random_state=seed), **groups
        ),
        "Monotone LightGBM on its ratios": lambda seed: on_columns(
            lightgbm().set_params(random_state=seed, monotone_constraints=sides)
        ),
    }
    rows = []
    for name, method in methods.items():
        figures = []
        for chance in map(method, range(3)):
            before, fallen = chance(columns[~early]), failed[~early]
            top = np.argsort(-before)[:90]
            lowered = np.mean(chance(after[~early]) < before * (1 - 1e-9))
            slope = calibration(before, fallen)["slope"]
            figures.append(
                [area(fallen, before), slope, lowered, before[top].sum(), fallen[top].sum()]
            )
        mean = np.mean(figures, axis=0)
        rows.append(
            [
                name,
                f"{mean[0]:.3f}",
                f"{mean[1]:.2f}",
                per_cent(mean[2]),
                f"{mean[3]:.0f}, {mean[4]:.0f}",
            ]
        )
    header = (
        "AUROC",
        "calibration slope",
        "payouts that lower the risk",
        "riskiest 90: expected, failed",
    )
    sound = table[early & ~failed]  # naming a risky side asks for the one-class detector
    detector = EarlyWarning(mapping=mapping, risky={"current ratio": "low"}, random_state=0)
    risk = detector.fit(sound).evidence(columns[~early])
    rows.append(["The one-class detector", f"{area(failed[~early], risk):.3f}", "", "", ""])
    print_table(["American, mean of 3 seeds", *header], rows)


def few(data):
    """Fits on a few failures and 100 sound rows for each, with a reference that stops at 2011."""
    table, mapping, failed = read_american(data)
    statements, start = Statements(table, mapping), train(data, FIRST_TESTED - 1)
    features = FirmFeatures.choose(statements, mapping)
    rows = learnable(statements, features, read_labels(statements, failed, None, None))
    early, test = rows.take(rows.years < FIRST_TESTED), rows.take(rows.years >= FIRST_TESTED)
    rng, lines = np.random.default_rng(0), []
    for count in (10, 30, 100):
        areas = []
        for seed in range(10):
            sides = (early.failed, count), (~early.failed, 100 * count)
            some = early.take(
                np.concatenate([rng.choice(np.flatnonzero(a), n, False) for a, n in sides])
            )
            found = [start.rater(features.figures)]
            for given in (None, start):
                model = EarlyWarning(random_state=seed)
                model._reference = lambda given=given: given
                found.append(model.fit_rows(features, some))
            areas.append([area(test.failed, one.evidence(test.values)) for one in found])
        lines.append([count, *(f"{mean:.3f}" for mean in np.mean(areas, axis=0))])
    print_table(["Failures", "the reference", "the fit alone", "EarlyWarning"], lines)


def methods(data):
    table, mapping, failed = read_american(data)
    comparison = compare(table, failed, mapping, folds=1, test_from=FIRST_TESTED, random_state=0)
    print_table(*comparison.spelled())
    print(*comparison.findings(), sep="\n")


def polish(data):
    def with_quotients(X):
        pairs = {f"{a}_{b}": X[a] / X[b] for a, b in combinations(X.columns, 2)}
        return X.join(pd.DataFrame(pairs)).replace([np.inf, -np.inf], np.nan)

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
    columns = FirmFeatures.choose(statements, mapping).values(statements)
    some = np.flatnonzero(table["company_name"].isin(table["company_name"].unique()[::-3]))[
        -20_000:
    ]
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
        "rate: the same from the reference, with reasons for every row": lambda: rate(
            table, mapping, verbose=False
        ),
        "compare on 20,000 rows": lambda: compare(table.iloc[some], failed[some], mapping),
        "LightGBM: probabilities, ratios ready": lambda: peer.predict_proba(columns),
    }
    for name, frame in (("pandas", million), ("Polars", pl.from_pandas(million))):
        jobs[f"Classic scores for 1,000,000 firm-years, {name}"] = lambda frame=frame: scores(
            frame, mapping, unit=1e6, price_index=500, verbose=False
        )
    rows = [[name, f"{best_seconds(job, 2):.2f}"] for name, job in jobs.items()]
    print_table(["Job", "seconds"], rows)


PARTS = (reference, american, few, methods, polish, leaks, taiwan, tables, speed)

if __name__ == "__main__":
    options = arguments(__doc__, part="all")
    warnings.simplefilter("ignore")
    for part in PARTS:
        if options.part in ("all", part.__name__):
            part(options.data)
