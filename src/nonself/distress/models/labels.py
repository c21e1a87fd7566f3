"""Which firm-years are failures."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.utils.multiclass import check_classification_targets

from nonself.base.classifier import read_target
from nonself.checks.errors import InputError
from nonself.checks.settings import check_count
from nonself.data.columns import MISSING_WORDS, as_text, factorize, fold
from nonself.data.schema import locate_columns
from nonself.distress.statements.statements import Statements, listed

_FAILED = {
    *("1", "true", "yes", "y", "failed", "fail", "failure", "bankrupt", "bankruptcy", "default"),
    *("defaulted", "distress", "distressed", "insolvent", "bad"),
}
_SOUND = {
    *("0", "false", "no", "n", "sound", "alive", "active", "healthy", "solvent", "survived", "ok"),
    *("good", "normal", "performing", "nonbankrupt", "non-bankrupt"),
}
_USUAL_NAMES = (
    *("failed", "failure", "bankrupt", "bankrupt?", "bankruptcy", "default", "defaulted"),
    *("distress", "distressed", "label", "status_label"),
)
_FEWEST_TO_SUSPECT = 5


class Labels(NamedTuple):
    """The two `classes`, the position of failure among them, and two flags for each row."""

    classes: np.ndarray
    failed_class: int
    failed: np.ndarray
    known: np.ndarray
    column: str | None


def usual_label_column(statements: Statements) -> str | None:
    """The column whose name says that it holds the outcome."""
    names = {fold(name): name for name in statements.others}
    return next((names[usual] for usual in _USUAL_NAMES if usual in names), None)


def read_labels(statements: Statements, y: Any, named: Any, horizon: int | None) -> Labels:
    """Take `y`: a label for each row, None if all are sound, or the name of a column.

    That column is then not among the `others`, and a blank in it is an outcome not yet known.
    """
    known, column = np.ones(statements.n_rows, dtype=bool), None
    if isinstance(y, str):
        names = statements.columns.names or []
        column = names[locate_columns([y], names)[0]]
        statements.others = [other for other in statements.others if other != column]
        classes, codes = label_codes(statements.cells(column))
        if not (known := codes >= 0).any():
            raise InputError(f"Column {column!r} has no labels.")
    else:
        target = read_target(known * 0 if y is None else y, statements.n_rows)
        check_classification_targets(target)
        classes, codes = np.unique(target, return_inverse=True)
    at = _failed_class(classes, np.bincount(codes[known]), named)
    failed = codes == at
    if at is None:
        sound = classes.tolist()[0]
        usual = "failed" if isinstance(sound, str) else type(sound)(not sound)
        classes = np.array(sorted([sound, type(sound)(usual if named is None else named)]))
        at = 1 - classes.tolist().index(sound)
    if horizon is not None:
        check_count("horizon", horizon)
        if statements.firms is None or statements.years is None:
            raise InputError("A horizon needs a column of firms and a column of years.")
        failed = within_horizon(statements.firms, statements.years, failed, horizon)
    return Labels(classes, at, failed, known, column)


def label_codes(cells: Any) -> tuple[np.ndarray, np.ndarray]:
    """The labels of a column, whatever their case, and each row's position among them, or -1."""
    codes, texts = factorize(cells)
    keys = [fold(text or "") for text in texts]
    distinct = sorted(set(keys) - MISSING_WORDS)
    places = {key: at for at, key in enumerate(distinct)}
    whole = all(key.removeprefix("-").isdecimal() for key in distinct)
    classes = np.array([int(key) for key in distinct] if whole else distinct)
    return classes, np.array([places.get(key, -1) for key in keys], dtype=np.intp)[codes]


def label_text(label: Any) -> str:
    return fold(as_text(label) or "")


def _failed_class(classes: np.ndarray, counts: np.ndarray, named: Any) -> int | None:
    """The position of the label that means failure, or None if every row is sound.

    Unless it is `named`, that is the label that reads like a failure, or else the rarer one.
    """
    texts = list(map(label_text, classes.tolist()))
    if not texts:
        raise InputError("Found a table with 0 sample(s): there is nothing to learn from.")
    if len(texts) > 2:
        raise InputError(
            "Only binary classification is supported: a firm failed or did not. "
            f"The labels are {listed(texts)}."
        )
    if named is not None:
        if label_text(named) not in texts and len(texts) == 2:
            raise InputError(f"No row has the label {named!r}. The labels are {listed(texts)}.")
        at = texts.index(label_text(named)) if label_text(named) in texts else None
    else:
        leans = [(text in _FAILED) - (text in _SOUND) for text in texts]
        if len(texts) == 1:
            at = None if leans[0] < 0 else 0
        elif leans[0] == leans[1] or texts == ["1", "2"]:
            at = int(counts[1] <= counts[0])
        else:
            at = int(leans[1] > leans[0])
    if at is not None and len(texts) == 1:
        raise InputError(
            f"The one class {texts[0]!r} is taken for failure. Sound firms need a label too, "
            "such as 0: a blank is an outcome that is not known."
        )
    return at


def within_horizon(
    firms: np.ndarray, years: np.ndarray, failed: np.ndarray, n_years: int
) -> np.ndarray:
    """Mark just the `n_years` that end with the last year in which a firm is marked."""
    codes = np.unique(firms, return_inverse=True)[1]
    last = np.full(codes.max() + 1, -np.inf)
    np.fmax.at(last, codes[failed], years[failed])
    ahead = last[codes] - years
    return np.where((firms == 0) | np.isnan(years), failed, (ahead >= 0) & (ahead < n_years))


def marks_whole_firms(firms: np.ndarray, failed: np.ndarray) -> bool:
    """Whether every year of a firm that failed is marked, rather than its last."""
    n_rows, n_failed = np.bincount(firms), np.bincount(firms, failed)
    long_lived = (n_failed > 0) & (n_rows > 2)
    return bool(long_lived.sum() >= _FEWEST_TO_SUSPECT and (n_failed == n_rows)[long_lived].all())
