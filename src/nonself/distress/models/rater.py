"""What every model inside an `EarlyWarning` or a `RefittedScore` can do."""

from collections.abc import Callable, Iterable
from typing import Any, ClassVar

import numpy as np
from scipy.special import expit, logit

from nonself.distress.models.features import FirmFeatures
from nonself.distress.models.signals import MARKET, of_theme
from nonself.persist.archive import Saved, Storable

_LEAST_FILLED = 0.25


class Rater(Storable):
    """Turns a matrix of figures, with a row for each firm-year, into evidence of failure."""

    _saved = Saved(None)
    kind: ClassVar[str]
    gives_probability: ClassVar[bool] = True

    @property
    def title(self) -> str:
        """What a user is told that it is."""
        raise NotImplementedError

    def evidence(self, values: np.ndarray) -> np.ndarray:
        """The log likelihood ratio of failure, which no base rate changes."""
        raise NotImplementedError

    def pushes(self, values: np.ndarray, usual: np.ndarray) -> np.ndarray:
        """How much each cell raises the evidence. `usual` is the middle sound firm."""
        raise NotImplementedError

    def chance(self, evidence: np.ndarray, base_rate: float) -> np.ndarray:
        """Bayes' rule."""
        return expit(evidence + logit(base_rate))

    def figures(self, evidence: np.ndarray) -> dict[str, np.ndarray]:
        """Any columns of its own for a scored file."""
        return {}

    def default_cut(self) -> float:
        """The two error rates sum to the least where both classes are as likely."""
        return 0.0

    def default_cuts(self, values: np.ndarray) -> Any:
        """The same for each row, where it depends on the row."""
        return self.default_cut()

    def default_goal(self) -> str:
        return "minimises the sum of the missed-failure and false-alarm rates"

    def describe_cut(self, cut: float, base_rate: float) -> str:
        return f"a probability above {100 * self.chance(np.array(cut), base_rate):.3g}%"

    @property
    def does_without(self) -> bool:
        """Whether a row with empty cells is judged by a model that has no need of them."""
        return False

    def needs(self, features: FirmFeatures) -> list[list[int]]:
        """Groups of columns. A table must be able to give one of each."""
        if self.does_without and features.figures:
            return features.essential or [list(range(len(features.names)))]
        return [[at] for at in range(len(features.figures))]

    def cannot_judge(
        self, features: FirmFeatures, empty: np.ndarray, warned: np.ndarray
    ) -> np.ndarray:
        """Rows that lack so much that they would get the base rate, and a verdict by chance."""
        if self.does_without and features.essential:
            return np.any([empty[:, columns].all(axis=1) for columns in features.essential], axis=0)
        counted = features.of_one_year
        doubtful = (~empty & counted).sum(axis=1) < _LEAST_FILLED * counted.sum()
        # A model that leans on these takes their absence for the lack of bad news.
        for columns in filter(None, [*features.essential, of_theme(features.figures, MARKET)]):
            doubtful |= empty[:, columns].all(axis=1) & ~warned & (not self.does_without)
        return doubtful

    def held_sides(self, features: FirmFeatures) -> list[int]:
        """For each column, -1 if risk never rises with it, 1 if it never falls, and else 0."""
        return [0] * len(features.names)

    def describe(self) -> list[str]:
        """Lines that show what it learned, for the terminal."""
        return []

    def fits(self, width: int) -> bool:
        """Whether it reads a matrix of this many columns. A loaded model is checked by this."""
        raise NotImplementedError


def pushes_by_trial(
    evidence: Callable[[np.ndarray], np.ndarray],
    values: np.ndarray,
    usual: np.ndarray,
    columns: Iterable[int],
) -> np.ndarray:
    """How much lower the evidence would be, were each of the `columns` at its usual value."""
    pushes, risk, changed = np.zeros(values.shape), evidence(values), values.copy()
    for at in columns:
        changed[:, at] = np.where(np.isnan(values[:, at]), np.nan, usual[at])
        pushes[:, at] = risk - evidence(changed)
        changed[:, at] = values[:, at]
    return pushes
