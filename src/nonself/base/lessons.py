"""The rows that a user has confirmed, each with its label."""

from typing import Any

import numpy as np

from nonself.base.detector import NORMAL, UNKNOWN
from nonself.checks.errors import InputError
from nonself.data.columns import factorize
from nonself.data.labels import label_key
from nonself.persist.archive import Saved, Storable, require
from nonself.stats.repeats import distinct

MAX_LABELS = 200
ROWS_PER_LABEL = 256


class Lessons(Storable):
    """Distinct rows, newest first. Each label has its own room, so none crowds out another.

    A change gives new lessons and leaves these as they are.
    """

    _saved = Saved("lessons", "rows labels")

    def __init__(self, rows: np.ndarray, labels: np.ndarray | None = None) -> None:
        self.rows = rows
        self.labels = np.empty(0, dtype=object) if labels is None else labels

    def __len__(self) -> int:
        return len(self.labels)

    def counts(self) -> dict[str, int]:
        names, counts = np.unique(self.labels, return_counts=True)
        return dict(zip(names.tolist(), counts.tolist(), strict=True))

    def adding(self, rows: np.ndarray, labels: Any) -> Lessons:
        """Take one label for all rows, or one each. A row taught again takes its newest label."""
        names = np.concatenate([self._spell(labels, len(rows))[::-1], self.labels])
        rows = np.concatenate([rows[::-1], self.rows])
        newest = distinct(rows)[0]
        if len(kinds := set(names[newest])) > MAX_LABELS:
            raise InputError(
                f"That makes {len(kinds):,} labels, and the limit is {MAX_LABELS}. "
                "A label names a kind of row, not one row."
            )
        kept = [_thin(newest[names[newest] == kind]) for kind in kinds]
        order = np.sort(np.concatenate([newest[:0], *kept]))
        return Lessons(rows[order], names[order])

    def without(self, label: Any) -> Lessons:
        kept = self.labels != self._spell(label, 1)[0]
        if kept.all():
            raise InputError(f"{label!r} was never taught. Taught: {sorted(self.counts())}.")
        return Lessons(self.rows[kept], self.labels[kept])

    def _spell(self, labels: Any, n_rows: int) -> np.ndarray:
        """Labels as text, each in the spelling under which it was first taught."""
        cells = np.asarray(labels, dtype=object)
        codes, texts = factorize(np.full(n_rows, cells) if cells.ndim == 0 else cells.ravel())
        if len(codes) != n_rows:
            raise InputError(f"There are {n_rows} rows, but {len(codes)} labels.")
        spellings = {label_key(name): name for name in (NORMAL, *self.counts())}
        for code, text in enumerate(texts):
            if text is None or label_key(text) == UNKNOWN:
                raise InputError(
                    f"Row {np.argmax(codes == code) + 1} is labelled {text or 'with nothing'}: "
                    'give its kind a name, or "normal" for a false alarm.'
                )
            texts[code] = spellings.setdefault(label_key(text), text)
        return np.array(texts, dtype=object)[codes]

    def _check_state(self) -> None:
        require(self.rows.ndim == 2 and self.rows.dtype.kind == "f", "lessons")
        require(self.labels.shape == (len(self.rows),), "lessons")
        require(all(isinstance(label, str) for label in self.labels), "labels")


def _thin(rows: np.ndarray) -> np.ndarray:
    """Where a label has too many rows: its newest, and an even choice of the older ones."""
    if len(rows) <= ROWS_PER_LABEL:
        return rows
    half = ROWS_PER_LABEL // 2
    older = np.linspace(half, len(rows) - 1, ROWS_PER_LABEL - half).round().astype(np.intp)
    return np.concatenate([rows[:half], rows[older]])
