"""Taught incidents, remembered by which signs their rows showed in which columns."""

import numpy as np

from nonself.base.detector import NORMAL, UNKNOWN
from nonself.base.lessons import Lessons
from nonself.detectors.ordered.habits import Followed

_FAINT, _FULL = 0.5, 2.0  # shares of a limit: below is noise, and above says nothing more
_ALIKE = 0.85  # the cosine of two signatures
_WORSE = 1.5  # times the size of a taught false alarm, which is an alarm again
_BLOCK = 1_024


def signatures(found: Followed, gap_limit: float, sizes: np.ndarray) -> np.ndarray:
    """For each row, the direction of its signs and its wait, and last the row's size."""
    signs = np.column_stack([found.signs, found.totals[:, 1] / gap_limit]).astype(np.float32)
    signs = np.sign(signs) * (np.abs(signs).clip(_FAINT, _FULL) - np.float32(_FAINT))
    lengths = np.linalg.norm(signs, axis=1, keepdims=True)
    return np.column_stack([signs / np.maximum(lengths, 1e-9), sizes]).astype(np.float32)


def recognise(lessons: Lessons, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The label of the most alike taught signature, or "unknown", and how alike that is."""
    nearest, likeness = np.zeros(len(rows), dtype=np.intp), np.zeros(len(rows))
    bounds = np.where(lessons.labels == NORMAL, _WORSE * lessons.rows[:, -1], np.inf)
    for start in range(0, len(rows), _BLOCK):
        some = slice(start, start + _BLOCK)
        cosines = (rows[some, :-1] @ lessons.rows[:, :-1].T) * (rows[some, -1:] <= bounds)
        nearest[some], likeness[some] = cosines.argmax(axis=1), cosines.max(axis=1)
    return np.where(likeness >= _ALIKE, lessons.labels[nearest], UNKNOWN), likeness.clip(0, 1)
