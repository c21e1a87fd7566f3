"""What the checks have found, and in which rows."""

from collections.abc import Iterable

import numpy as np

Reasons = dict[str, np.ndarray]  # each reason, with whether it holds in each row


def add_reason(reasons: Reasons, reason: str, rows: np.ndarray) -> None:
    if rows.any():
        reasons[reason] = reasons.get(reason, False) | rows


def any_reason(reasons: Reasons, n_rows: int) -> np.ndarray:
    return np.logical_or.reduce([np.zeros(n_rows, dtype=bool), *reasons.values()])


class CheckLog:
    """The reasons for which figures are withheld, and remarks.

    Attributes
    ----------
    failed : for each figure, why it is withheld
    all : those reasons, and the remarks on what was put right
    """

    def __init__(self) -> None:
        self.failed: dict[str, Reasons] = {}
        self.all: Reasons = {}

    def fail(self, figures: Iterable[str], reason: str, rows: np.ndarray) -> None:
        if rows.any():
            for figure in figures:
                add_reason(self.failed.setdefault(figure, {}), reason, rows)
                self.remark(reason, rows)

    def remark(self, text: str, rows: np.ndarray) -> None:
        add_reason(self.all, text, rows)

    def absorb(self, other: CheckLog, rows: np.ndarray | slice, n_rows: int) -> None:
        """Take in the findings on a smaller table, whose rows are these `rows` of `n_rows`."""
        for figure, reasons in ((None, other.all), *other.failed.items()):
            own = self.all if figure is None else self.failed.setdefault(figure, {})
            for reason, holds in reasons.items():
                if reason not in own:
                    own[reason] = np.zeros(n_rows, dtype=bool)
                own[reason][rows] |= holds

    def of_rows(self, rows: np.ndarray) -> CheckLog:
        """The remarks on some of the rows."""
        kept = CheckLog()
        for text, holds in self.all.items():
            kept.remark(text, holds[rows])
        return kept
