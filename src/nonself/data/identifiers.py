"""Columns that tell which row it is, when it was or how it turned out: not what it was like."""

import re

import numpy as np

from nonself.data.columns import fold

_DATE = re.compile(
    r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](\d\d){1,2}|\d{4}-\d\d"
    r"|(\d\d?\.?[ -])?(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?[ -]"
    r"(\d\d?,? )?(\d\d){1,2})([T ,]+\d\d?:\d\d.*)?|\d\d?(:\d\d){1,2} ?[ap]m",
    re.IGNORECASE,
)
# A spreadsheet's day numbers, YYYYMMDD, and Unix seconds and milliseconds.
_DATE_NUMBERS = ((2e4, 8e4), (1.9e7, 2.2e7), (1e8, 5e9), (1e11, 5e12))

# These match a name as `words` gives it.
DATE_NAME = re.compile(r"(^| )(?<!to )(date|datetime|timestamp)$|^date ")
ID_NAME = re.compile(
    r"(^| )(id|uuid|guid)$|^id |^((row|record|rec|seq|serial) ?(no|nr|num|number|id)?"
    r"|#|unnamed: \d+|)$"
)
# NO is also a gas, and an index a measurement: here the values decide.
NUMBERING_NAME = re.compile(r"(^| )(no|nr|num|number|index|idx|key|sequence|counter|#)$")
# The same shops and machines come back in new rows. Orders, sessions and batches do not.
_LASTING_NAME = re.compile(
    r"(^| )(shop|store|branch|site|plant|vendor|seller|supplier|merchant|product|machine|device"
    r"|sensor|station|region|department|category|type)( |$)"
)
_LABEL_NAME = re.compile(
    r"((true|class|anomaly|attack|status) )?labels?|ground truth|change ?point"
    r"|(is ?)?(anomaly|anomalous|outlier|fraud|attack)"
)
_MAYBE_LABEL_NAME = re.compile(r"class|target")  # or a ticket's class, and a set point
_VERDICTS = {"normal", "anomaly", "outlier", "fraud"}

_MOST_CATEGORIES_OF_AN_ID = 50
_MOST_USES = 4  # of one identifier: a table appended to itself, or the lines of one order
_FEWEST_NAMED, _FEWEST_REUSED, _FEWEST_UNNAMED = 10, 20, 50  # values it takes to tell
_SECONDS_A_DAY = 86_400


def words(name: str) -> str:
    """A name in lower case, with a space between its words: orderID and order_id are "order id"."""
    return fold(re.sub(r"(?<=[a-z])(?=[A-Z])|[_.-]", " ", name))


def is_code_name(name: str) -> bool:
    """Whether whole numbers under this name stand for things: shop 7 is not between 6 and 8."""
    is_numbered = name.endswith((" no", " nr", " num", " number", " code"))
    return name.endswith(" id") or bool(is_numbered and _LASTING_NAME.search(name))


def are_dates(texts: list[str]) -> bool:
    return all(map(_DATE.fullmatch, texts))


def are_date_numbers(numbers: np.ndarray) -> bool:
    low, high = np.fmin.reduce(numbers), np.fmax.reduce(numbers)
    return any(first <= low and high <= last for first, last in _DATE_NUMBERS)


def is_clock(name: str, seconds: np.ndarray) -> bool:
    """Whether cells such as 9:30:00 tell when rather than how long: they tick on, row by row."""
    steps = np.diff(seconds[~np.isnan(seconds)])
    if len(steps) < _FEWEST_NAMED - 1 or "duration" in name or np.nanmax(seconds) > _SECONDS_A_DAY:
        return False
    return bool(steps.any() and max((steps >= 0).mean(), (steps <= 0).mean()) >= 0.9)


def is_label(name: str, values: list[str]) -> bool:
    """Whether a column holds the answer that a detector is meant to find."""
    if _MAYBE_LABEL_NAME.fullmatch(name):
        found = set(map(fold, values))
        return bool(found & _VERDICTS) or found <= {"0", "1"}
    return bool(_LABEL_NAME.fullmatch(name)) and len(values) <= _MOST_CATEGORIES_OF_AN_ID


def may_be_label(name: str) -> bool:
    return bool(_LABEL_NAME.fullmatch(name) or _MAYBE_LABEL_NAME.fullmatch(name))


def names_rows(name: str, counts: np.ndarray) -> bool:
    """Whether values that are used `counts` times are identifiers, and not categories."""
    n_values, n_rows = len(counts), counts.sum()
    is_named = bool(ID_NAME.search(name) or NUMBERING_NAME.search(name))
    if n_values > 0.9 * n_rows and (is_named or n_rows >= _FEWEST_NAMED):
        return True
    is_thin = counts[counts <= _MOST_USES].sum() >= 0.9 * n_rows
    if is_thin and n_values >= _FEWEST_REUSED:
        return True
    is_many = n_values > max(_MOST_CATEGORIES_OF_AN_ID, n_rows**0.5)
    return is_named and is_many and not _LASTING_NAME.search(name)


def is_counter(numbers: np.ndarray, *, is_named: bool) -> bool:
    """Whether whole numbers count the rows, in any order, or those of a table they were drawn from.

    A count gives every value the same number of rows. A measurement with values as close together
    would repeat some of them by chance.
    """
    values, counts = np.unique(numbers, return_counts=True)
    uses = np.bincount(counts)
    if len(values) < (3 if is_named else _FEWEST_UNNAMED) or uses.argmax() > _MOST_USES:
        return False
    gaps = np.diff(values)
    step = np.median(gaps)
    if uses.max() >= 0.9 * len(values) and (gaps == step).mean() >= 0.9:
        return True
    if uses.max() < 0.99 * len(values) or len(values) < _FEWEST_NAMED:
        return False
    firsts = numbers[: len(values)] if (np.diff(numbers) < 0).any() else values
    is_rising = bool((np.diff(firsts) > 0).all())
    # Kolmogorov's test at 1%: a sample of a count is spread evenly, where a measurement has a hump.
    spread = (values - values[0]) / (values[-1] - values[0])
    is_even = np.abs(spread - np.linspace(0, 1, len(values))).max() < 1.63 / len(values) ** 0.5
    if is_named:
        is_crowded = len(values) > 15 * step  # chance would have repeated about five values
        return is_rising or is_crowded or (is_even and len(values) >= _FEWEST_UNNAMED)
    return is_rising and is_even and len(values) >= 10 * _FEWEST_UNNAMED
