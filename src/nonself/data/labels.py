"""The one rule for when two spellings are the same label or category."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from nonself.data.columns import MISSING_WORDS, as_text, factorize, fold

_WHOLE = re.compile(r"(-?\d+)[.,](?!000$)0+")  # 1,000 and 1.000 may be a thousand
_TRUTHS = {"true": "1", "false": "0"}
_ANSWERS = {"yes": "1", "no": "0", "y": "1", "n": "0", "t": "1", "f": "0"}
_NUMBER = re.compile(r"[-+]?\d{1,15}((\.|,(?!\d{3}$))\d{1,15})?")


def label_key(label: Any) -> str:
    """The form in which labels are compared: "Fraud." is "fraud", and 1.0 and True are 1."""
    key = fold(as_text(label) or "")
    if key.endswith(".") and key[-2:-1].isalnum() and key not in MISSING_WORDS:
        key = key[:-1]
    if whole := _WHOLE.fullmatch(key):
        return whole[1]
    return _TRUTHS.get(key, key)


def find_others(labels: np.ndarray, usual: str) -> np.ndarray:
    """The positions of the labels that are not the `usual` one, which nearly all are."""
    if labels.dtype != object:
        return np.flatnonzero(labels != usual)
    # The bytes of such an array are addresses, which compare ten times as fast as the objects.
    places = np.flatnonzero(np.frombuffer(labels.tobytes(), np.uintp) != id(usual))
    return places[labels[places] != usual]


def is_missing(text: str | None) -> bool:
    return text is None or text.casefold() in MISSING_WORDS


def spell_labels(cells: Any, known: Iterable[str] = ()) -> tuple[list[str], np.ndarray]:
    """The distinct labels of a column, commonest first, and each row's place among them.

    A label is spelled as in `known`, or else as most rows spell it. The place of an empty cell,
    or of one such as "n/a", is -1.
    """
    codes, texts = factorize(cells)
    spelled = {label_key(name): name for name in known}
    keys = [label_key(text) for text in texts]
    counts = np.bincount(codes, minlength=len(texts))
    counts[[key in MISSING_WORDS and key not in spelled for key in keys]] = 0
    found = commonest_spellings(texts, counts)
    places = {key: at for at, key in enumerate(found)}
    labels = [spelled.get(key) or " ".join(text.split()) for key, text in found.items()]
    return labels, np.array([places.get(key, -1) for key in keys], dtype=np.intp)[codes]


def commonest_spellings(texts: Sequence[str | None], counts: np.ndarray) -> dict[str, str]:
    """For each `label_key` that is counted, commonest first, how it is most often written."""
    totals: dict[str, int] = {}
    spellings: dict[str, str] = {}
    for at in np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)].tolist():
        key = label_key(texts[at])
        totals[key] = totals.get(key, 0) + counts[at]
        spellings.setdefault(key, texts[at] or "")
    return {key: spellings[key] for key in sorted(totals, key=lambda key: (-totals[key], key))}


class LabelFinder:
    """Finds a text among known labels, also after a spreadsheet has saved 007 as 7."""

    def __init__(self, labels: Sequence[str]) -> None:
        self.exact = {label: at for at, label in enumerate(labels)}
        self._labels = labels
        self._indexes: list[dict[Any, int | None]] = []

    def find(self, text: str) -> int | None:
        """The place of the one label that `text` spells, or None."""
        if text in self.exact:
            return self.exact[text]
        forms = (fold, label_key, _meaning)
        if not self._indexes:
            self._indexes = [_index(map(form, self._labels)) for form in forms]
        for form, index in zip(forms, self._indexes, strict=True):
            if (key := form(text)) in index:
                return index[key]
        return None


def _index(keys: Iterable[Any]) -> dict[Any, int | None]:
    index: dict[Any, int | None] = {}
    for at, key in enumerate(keys):
        # 7 could be 07 or 007, but of two spellings of one label the commoner will do.
        index[key] = at if key not in index else None if isinstance(key, float) else index[key]
    return index


def _meaning(text: str) -> str | float:
    """Looser than `label_key`: one column may well hold both 1.1 and 1.10, or 7 and 007."""
    key = label_key(text)
    key = _ANSWERS.get(key, key)
    return float(key.replace(",", ".")) if _NUMBER.fullmatch(key) else key
