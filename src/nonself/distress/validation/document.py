"""The model document: what a reviewer asks of a model before it is used."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl
from sklearn.base import clone

from nonself.checks.errors import InputError
from nonself.data.seeds import private_generator
from nonself.distress.models.features import FirmFeatures
from nonself.distress.models.firm_years import FirmYears
from nonself.distress.models.grades import grade
from nonself.distress.models.labels import Labels, marks_whole_firms, read_labels
from nonself.distress.models.leaks import LeakWarning
from nonself.distress.models.measures import auroc
from nonself.distress.models.risk_model import RiskModel
from nonself.distress.models.splits import firm_codes, learnable, make_splits
from nonself.distress.models.term_structure import cumulative
from nonself.distress.models.warning import EarlyWarning, review
from nonself.distress.scoring.classic import SCORES, score_values
from nonself.distress.statements.statements import Statements
from nonself.distress.validation import backtests
from nonself.distress.validation.findings import Validation
from nonself.distress.validation.headline import best_method, first_altman, plain_words
from nonself.distress.validation.rivals import RivalScores

MODEL = "The model"

_SIDES = {-1: "low", 0: "", 1: "high"}
_MOST_EXPLAINED = 2_000


def validate(
    X: Any,
    y: Any,
    mapping: Mapping[str, str] | None = None,
    *,
    model: RiskModel | None = None,
    failed: Any = None,
    horizon: int | None = None,
    test_from: int | None = None,
    n_jobs: int | None = None,
    random_state: Any = None,
) -> Validation:
    """Test a model out of time: ranking, calibration by grade, stability and grade migration.

    Parameters
    ----------
    X, y, mapping, failed, horizon : as for `EarlyWarning`. Where every year of a failed firm is
        marked, the horizon is one year by default.
    model : a fitted model, tested on the years after its last. An unfitted one, or by default an
        `EarlyWarning`, is fitted on the early years first.
    test_from : the first year to test on; by default about a third of the failures are tested
    """
    model = model or EarlyWarning(n_jobs=n_jobs, random_state=random_state)
    is_fitted = model.__sklearn_is_fitted__()
    meanings = {
        **(model.features_.mapping if is_fitted else model.mapping or {}),
        **(mapping or {}),
    }
    statements = X if isinstance(X, Statements) else Statements(X, meanings, strict=not is_fitted)
    labels, notes = _labels(statements, y, failed or model.failed, horizon or model.horizon)
    features = model.features_ if is_fitted else model.choose_features(statements)
    rows = learnable(model.read(statements) if is_fitted else statements, features, labels)
    leaks, remarks = review(statements, labels, features, rows)
    for leak in leaks:
        warnings.warn(leak, LeakWarning, stacklevel=2)
    if is_fitted:
        early, pairs, splits = _later_years(model, rows, test_from)
    else:
        early, pairs, splits = _fit_early(model, features, rows, test_from, random_state)
    model = pairs[-1][0]
    if not model.model_.gives_probability:
        raise InputError("A one-class detector gives no probabilities to validate.")
    # The last model rates every row, for the years before and after those that are tested.
    known = np.flatnonzero(labels.known)
    every = _rated(model, features.values(statements))
    for one, fold in pairs[:-1]:
        every[:, known[fold]] = _rated(one, rows.values[fold])
    tested = np.sort(np.concatenate([test for _, test in pairs]))
    is_judged = ~np.isnan(every[0, known[tested]])
    exclusions = _exclusions(labels) | {"lack the figures to be judged by": int((~is_judged).sum())}
    tested = tested[is_judged]
    test = rows.take(tested)
    if not 0 < test.failed.sum() < len(tested):
        raise InputError(f"The rows to test on must hold failures and sound firms ({splits}).")

    frame = _frame(statements, labels, every)
    evidence, probability, _, warned = every[:, known[tested]]
    judged = RivalScores(evidence, probability, warned > 0)
    risks = {MODEL: evidence} | _classic_risks(statements, known[tested])
    ranking = pl.DataFrame(
        {"method": title, **found}
        for title, risk in risks.items()
        if (found := backtests.ranking(risk, test.failed, test.firms))
    )
    best = best_method(ranking[1:])
    rivals = {title: risks[title] for title in [*first_altman(set(ranking["method"])), *best]}
    horizons, moves = pl.DataFrame(), pl.DataFrame()
    if test.ahead is not None and test.watched is not None:
        moves = backtests.migration(frame[known[tested]], frame.drop_nulls("year"))
        if model.hazards_ is not None:
            chances = cumulative(model.hazards_, evidence, model.rate_in_force)
            horizons = backtests.by_horizon(chances, test.ahead, test.watched)
    return Validation(
        model,
        splits,
        {why: count for why, count in exclusions.items() if count},
        leaks,
        [*statements.all_notes(), *notes, *remarks, *model.notes_],
        plain_words(judged, rivals, test.failed),
        judged,
        test.failed,
        ranking,
        backtests.calibration(probability, test.failed),
        _by_year(frame, known, known[early], known[tested]),
        backtests.by_grade(frame[known[tested]]),
        horizons,
        moves,
        _inputs(model, rows.values[early], test),
    )


def _labels(statements: Statements, y: Any, named: Any, horizon: Any) -> tuple[Labels, list[str]]:
    labels = read_labels(statements, y, named, horizon)
    firms = firm_codes(statements.firms, statements.n_rows)
    if horizon is None and labels.ahead is not None and marks_whole_firms(firms, labels.failed):
        note = "Every year of each failed firm is marked, so only its last is taken as the failure."
        return labels._replace(failed=labels.ahead == 1), [note]
    return labels, []


Tests = tuple[np.ndarray, list[tuple[RiskModel, np.ndarray]], str]


def _fit_early(
    model: RiskModel, features: FirmFeatures, rows: FirmYears, test_from: int | None, seed: Any
) -> Tests:
    """The rows learned from, each model with its test rows, and how they were split."""
    has_years = rows.years is not None and len(np.unique(rows.years[rows.failed])) > 1
    n_folds = 1 if has_years or test_from else None
    splits = make_splits(*rows[1:4], n_folds, test_from, private_generator(seed))
    pairs = [
        (clone(model).fit_rows(features, rows.take(train)), test) for train, test in splits.pairs
    ]
    caveat = "" if n_folds else "; the failures span no years, so this is no test out of time"
    return splits.pairs[-1][0], pairs, splits.description + caveat


def _later_years(model: RiskModel, rows: FirmYears, test_from: int | None) -> Tests:
    places, flattery = (
        np.arange(len(rows.failed)),
        "; if the model saw these rows, that flatters it",
    )
    if rows.years is None:
        if test_from:
            raise InputError("Testing from a year needs a column of years.")
        return places[:0], [(model, places)], "tested on every row" + flattery
    start, unseen = int(np.nanmin(rows.years)), (model.last_year_ or np.inf) + 1
    first = test_from or int(unseen if rows.failed[rows.years >= unseen].any() else start)
    # With no earlier years, stability is measured from the first.
    early = places[rows.years < max(first, start + 1)]
    words = f"tested from {first} on" + flattery * (first < unseen)
    return early, [(model, places[rows.years >= first])], words


def _rated(model: RiskModel, values: np.ndarray) -> np.ndarray:
    evidence = model.judge(values)
    return np.array(
        [
            evidence,
            model.chance(evidence),
            model.yearly_chance(evidence),
            model.warns(values, evidence),
        ]
    )


def _frame(statements: Statements, labels: Labels, rated: np.ndarray) -> pl.DataFrame:
    columns = {
        "firm": firm_codes(statements.firms, statements.n_rows),
        "year": np.full(statements.n_rows, np.nan)
        if statements.years is None
        else statements.years,
        "failed": labels.failed,
        "yearly": labels.failed if labels.ahead is None else labels.ahead == 1,
        **dict(zip(("score", "probability", "yearly_probability"), rated, strict=False)),
        "grade": pl.Series(grade(rated[2]).tolist(), dtype=pl.Int64),
    }
    return pl.DataFrame(columns, nan_to_null=True).cast({"year": pl.Int64})


def _exclusions(labels: Labels) -> dict[str, int]:
    n_late = 0 if labels.too_late is None else int(labels.too_late.sum())
    return {
        "have no known outcome yet": int((~labels.known).sum()) - n_late,
        "are from the year of the failure or later": n_late,
    }


def _classic_risks(statements: Statements, rows: np.ndarray) -> dict[str, np.ndarray]:
    """The emerging-market score ranks as Z'' does."""
    return {
        score.title: score.risky * score_values(name, statements, None, None)[0][rows]
        for name, score in SCORES.items()
        if name != "emerging_market"
    }


def _by_year(
    frame: pl.DataFrame, known: np.ndarray, early: np.ndarray, tested: np.ndarray
) -> pl.DataFrame:
    table = frame[known].group_by("year").agg(rows=pl.len(), failures=pl.sum("failed"))
    before, found = frame["score"][early].drop_nulls().to_numpy(), []
    for (year,), part in frame[tested].group_by("year"):
        scores = part["score"].to_numpy()
        shift = backtests.stability_index(before, scores) if len(before) and year else np.nan
        found.append(
            (year, part["probability"].sum(), auroc(scores, part["failed"].to_numpy()), shift)
        )
    types = {"year": pl.Int64, **dict.fromkeys(("expected", "auroc", "stability"), pl.Float64)}
    tests = pl.DataFrame(found, types, orient="row").fill_nan(None)
    return table.join(tests, on="year", how="left", nulls_equal=True).sort("year")


def _inputs(model: RiskModel, early: np.ndarray, test: FirmYears) -> pl.DataFrame:
    fallen = test.values[test.failed][:_MOST_EXPLAINED]
    pushes = np.nan_to_num(model.model_.pushes(fallen, model.sound_range_[1])).mean(axis=0).clip(0)
    columns = zip(early.T, test.values.T, strict=True)
    table = {
        "input": model.features_.labels,
        "risky_side": [_SIDES[side] for side in model.model_.held_sides(model.features_)],
        "share": pushes / (pushes.sum() or 1),
        "empty": np.isnan(test.values).mean(axis=0),
        "stability": [backtests.stability_index(*pair) if len(early) else None for pair in columns],
    }
    return pl.DataFrame(table).sort("share", descending=True, maintain_order=True)
