"""Learn to predict a column, and measure that on rows that the model did not learn from."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from sklearn.base import clone, is_classifier

from nonself.checks.errors import InputError
from nonself.data.schema import Coded, Schema
from nonself.data.seeds import private_generator
from nonself.distress.models.measures import auroc
from nonself.stats.pool import Sample
from nonself.stats.splits import deal_folds
from nonself.workflows import models, tables
from nonself.workflows.models import Roles
from nonself.workflows.progress import progress
from nonself.workflows.source import as_source

_MOST_WHOLE_CLASSES = 20
_FOLDS, _FEW_ROWS, _FOLDS_OF_MANY_ROWS = 10, 5_000, 3


class Trial(NamedTuple):
    """Cross-validated scores, the main one first. A rule model had at most `limit` rules."""

    limit: int | None
    n_rules: float
    scores: dict[str, float]

    def as_json(self) -> dict[str, float | None]:
        return {"max_rules": self.limit, "mean_rules": self.n_rules} | self.scores


@dataclass(frozen=True)
class Validated:
    """A model of all the rows with a target, and how its copies did on rows held out from them."""

    model: Any
    sample: Sample
    target: str
    n_used: int
    is_number: bool
    roles: dict[str, str]
    folds: int
    trials: list[Trial]
    guess: dict[str, float]

    @property
    def scores(self) -> dict[str, float]:
        return self.trials[-1].scores if self.trials else {}


def cross_validate(
    table: Any,
    model: Any,
    target: str,
    *,
    roles: Roles | None = None,
    predict: str = "auto",
    folds: int | None = None,
    fewer_rules: Sequence[int] = (),
    seed: int = 0,
) -> Validated:
    """Fit a classifier or a regressor to the column `target`, and cross-validate it.

    Parameters
    ----------
    model : the estimator, or a function that gives one when told whether the target is a number
    predict : "class", "number" or "auto", for a function. An estimator settles it.
    folds : 10 unless given, or 3 above 5,000 rows. 0 only fits.
    fewer_rules : for a rule model, other values of `max_rules` to try
    """
    roles = models.given_roles(model, roles)
    if folds == 1:
        raise InputError("Cross-validation needs 2 folds or more.")
    if not callable(model):
        predict = "class" if is_classifier(model) else "number"
    source = as_source(table, models.text_columns(None, roles))
    sample = source.sample(seed)
    target = tables.find_columns(sample.frame, [target])[0]
    frame, y = split_target(sample.frame, target, predict)
    is_number = y.dtype.kind == "f"
    model = model(is_number) if callable(model) else model
    with progress("Learning"), models.learning(model, frame.drop(target), roles, source.units) as X:
        model.fit(X, y)
    if folds is None:
        folds = _FOLDS if len(y) <= _FEW_ROWS else _FOLDS_OF_MANY_ROWS
    folds = min(len(y), folds)
    limits = [*fewer_rules, model.get_params().get("max_rules")]
    trials = _validate(model, X, y, limits, folds, seed) if folds else []
    taken = models.column_roles(model)
    return Validated(
        model, sample, target, len(y), is_number, taken, folds, trials, _score_guess(y)
    )


def split_target(frame: pl.DataFrame, name: str, predict: str) -> tuple[pl.DataFrame, np.ndarray]:
    """The rows that have a target, and that target: floats for a number, or else classes."""
    column = frame[name]
    if column.dtype.is_numeric():
        column = column.cast(pl.Float64).fill_nan(None)
        numbers = column.drop_nulls().to_numpy()
        is_whole = bool((np.abs(numbers) < 1e15).all() and (numbers == numbers.round()).all())
        is_few = len(np.unique(numbers)) <= min(_MOST_WHOLE_CLASSES, max(2, len(numbers) // 2))
        if predict == "class" or (predict == "auto" and is_whole and is_few):
            column = column.cast(pl.Int64 if is_whole else pl.String)
    else:
        column = tables.read_labels(frame, name)
        if predict == "number":
            raise InputError(f"The target {name!r} does not hold numbers.")
        if predict == "auto" and column.n_unique() > _MOST_WHOLE_CLASSES:
            Schema(column.to_frame(), skip_labels=False)  # names a stray word among numbers
    y = column.drop_nulls()
    if y.n_unique() < 2:
        raise InputError(f"The target {name!r} needs at least two different values.")
    if y.dtype != pl.Float64 and y.n_unique() > max(2, len(y) // 2):
        raise InputError(
            f"The target {name!r} has {y.n_unique():,} classes in {len(y):,} rows: "
            "too few rows for each to learn rules from."
        )
    cells = y.to_numpy()
    return frame.filter(column.is_not_null()), cells.astype(str) if y.dtype == pl.String else cells


def _validate(
    model: Any, X: pl.DataFrame, y: np.ndarray, limits: Sequence[Any], folds: int, seed: int
) -> list[Trial]:
    """Cross-validate copies of the fitted `model`, with each of `limits` on their rules."""
    schema, is_number = model.schema_, y.dtype.kind == "f"
    # Each fold must take the columns as the whole table's fit took them.
    values = schema.read(X)
    codes = np.zeros(len(y), dtype=np.intp) if is_number else np.unique(y, return_inverse=True)[1]
    dealt = deal_folds(codes, None, folds, private_generator(seed))
    trials = []
    with progress("Cross-validating", len(limits) * folds) as advance:
        for limit in limits:
            answers, chances, n_rules = np.empty_like(y), np.zeros(len(y)), 0
            for fold in range(folds):
                test = dealt == fold
                seen, unseen = (
                    Coded(values[rows], schema.names, schema.categories) for rows in (~test, test)
                )
                copy = clone(model) if limit is None else clone(model).set_params(max_rules=limit)
                answers[test] = copy.fit(seen, y[~test]).predict(unseen)
                if not is_number and len(model.classes_) == 2:
                    is_second = copy.classes_ == model.classes_[1]
                    chances[test] = copy.predict_proba(unseen) @ is_second
                n_rules += 0 if limit is None else len(copy.rules_)
                advance(1)
            scores = _score(y, answers)
            if not is_number and len(model.classes_) == 2:
                scores["auroc"] = auroc(chances, y == model.classes_[1])
            trials.append(Trial(limit, n_rules / folds, scores))
    return trials


def _score_guess(y: np.ndarray) -> dict[str, float]:
    """The scores of always answering the mean, or the commonest class."""
    if y.dtype.kind == "f":
        return {"rmse": float(y.std())}
    classes, counts = np.unique(y, return_counts=True)
    return _score(y, np.full(len(y), classes[counts.argmax()]))


def _score(y: np.ndarray, answers: np.ndarray) -> dict[str, float]:
    if y.dtype.kind == "f":
        error = float(np.mean((answers - y) ** 2))
        return {"r2": 1 - error / float(y.var()), "rmse": error**0.5}
    codes, right = np.unique(y, return_inverse=True)[1], answers == y
    recalls = np.bincount(codes, right) / np.bincount(codes)
    return {"accuracy": float(right.mean()), "balanced_accuracy": float(recalls.mean())}
