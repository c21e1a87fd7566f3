"""Which firm-years are failures."""

import re
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils.multiclass import check_classification_targets

from nonself.base.classifier import read_target
from nonself.checks.errors import InputError
from nonself.checks.settings import check_count
from nonself.data.columns import fold
from nonself.data.labels import label_key, spell_labels
from nonself.data.schema import locate_columns
from nonself.distress.models.failure_dates import years_to_failure
from nonself.distress.models.features import column_named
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
_EVENT = "(fail(ed|ure)?|bankrupt(cy)?|default(ed)?|insolvency)"
_DATE_NAME = re.compile(f"{_EVENT} ?(date|year|on|in)|(date|year) (of )?{_EVENT}")
_FEWEST_TO_SUSPECT = 5


class Labels(NamedTuple):
    """The two `classes`, the position of failure among them, and each row's outcome.

    `ahead` and `watched` are as in `FirmYears`. `too_late` marks statements from after a failure.
    """

    classes: np.ndarray
    failed_class: int
    failed: np.ndarray
    known: np.ndarray
    column: str | None
    ahead: np.ndarray | None = None
    watched: np.ndarray | None = None
    too_late: np.ndarray | None = None


def usual_label_column(statements: Statements) -> str | None:
    """The column whose name says that it holds the outcome."""
    names = {fold(name): name for name in statements.others}
    flag = next((names[usual] for usual in _USUAL_NAMES if usual in names), None)
    return flag or column_named(statements, _DATE_NAME)


def read_labels(statements: Statements, y: Any, named: Any, horizon: int | None) -> Labels:
    """Take `y`: a label for each row, None if all are sound, or the name of a column.

    That column is then not among the `others`. A blank in it is an outcome not yet known or,
    among dates of failure, a firm that has not failed.
    """
    if horizon is not None:
        check_count("horizon", horizon)
    known, column = np.ones(statements.n_rows, dtype=bool), None
    if isinstance(y, str):
        names = statements.columns.names or []
        column = names[locate_columns([y], names)[0]]
        # Whichever of the two is the label, the flag and the date give each other away.
        outcomes = column, column_named(statements, _DATE_NAME)
        statements.others = [other for other in statements.others if other not in outcomes]
        if named is None and (dated := years_to_failure(statements, column)) is not None:
            flag = usual_label_column(statements)
            statements.others = [other for other in statements.others if other != flag]
            return _from_dates(column, *dated, horizon or 1)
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
    firms, years = statements.firms, statements.years
    if firms is None or years is None:
        if horizon is not None:
            raise InputError("A horizon needs a column of firms and a column of years.")
        return Labels(classes, at, failed, known, column)
    ahead, watched = years_to_last(firms, years, failed), years_to_last(firms, years, known)
    ahead[ahead < 1] = np.inf
    marked = failed if horizon is None else ahead <= horizon
    return Labels(classes, at, marked, known, column, ahead, watched)


def _from_dates(column: str, ahead: np.ndarray, watched: np.ndarray, horizon: int) -> Labels:
    failed, too_late = (ahead >= 1) & (ahead <= horizon), ahead < 1
    known = ~too_late & (failed | (watched >= horizon))
    if not known.any():
        raise InputError(f"No statement is old enough for column {column!r} to tell its outcome.")
    return Labels(np.array([0, 1]), 1, failed, known, column, ahead, watched, too_late)


def label_codes(cells: Any) -> tuple[np.ndarray, np.ndarray]:
    """The labels of a column in order, and each row's position among them, or -1."""
    labels, codes = spell_labels(cells)
    keys = [label_key(label) for label in labels]
    whole = all(key.removeprefix("-").isdecimal() for key in keys)
    classes, places = np.unique([int(key) for key in keys] if whole else keys, return_inverse=True)
    return classes, np.append(places, -1)[codes]


def reads_as_failure(key: str) -> bool | None:
    """What a `label_key` says by itself, or None if it is no usual word for either outcome."""
    return True if key in _FAILED else False if key in _SOUND else None


def _failed_class(classes: np.ndarray, counts: np.ndarray, named: Any) -> int | None:
    """The position of the label that means failure, or None if every row is sound.

    Unless it is `named`, that is the label that reads like a failure, or else the rarer one.
    """
    texts = list(map(label_key, classes.tolist()))
    if not texts:
        raise InputError("Found a table with 0 sample(s): there is nothing to learn from.")
    if len(texts) > 2:
        raise InputError(
            "Only binary classification is supported: a firm failed or did not. "
            f"The labels are {listed(texts)}."
        )
    if named is not None:
        if label_key(named) not in texts and len(texts) == 2:
            raise InputError(f"No row has the label {named!r}. The labels are {listed(texts)}.")
        at = texts.index(label_key(named)) if label_key(named) in texts else None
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


def years_to_last(firms: np.ndarray, years: np.ndarray, marked: np.ndarray) -> np.ndarray:
    """1 in a firm's last marked year, 2 in the year before, and below 1 after it or without one."""
    codes = np.unique(firms, return_inverse=True)[1]
    last = np.full(codes.max(initial=0) + 1, -np.inf)
    np.fmax.at(last, codes[marked], years[marked])
    return np.where((firms == 0) | np.isnan(years), marked, last[codes] - years + 1)


def marks_whole_firms(firms: np.ndarray, failed: np.ndarray) -> bool:
    """Whether every year of a firm that failed is marked, rather than its last."""
    n_rows, n_failed = np.bincount(firms), np.bincount(firms, failed)
    long_lived = (n_failed > 0) & (n_rows > 2)
    return bool(long_lived.sum() >= _FEWEST_TO_SUSPECT and (n_failed == n_rows)[long_lived].all())
