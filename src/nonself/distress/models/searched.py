"""The immune search, for columns whose meaning is not known."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import logit

from nonself.classifiers.boosted.classifier import ImmuneClassifier
from nonself.data.schema import Coded
from nonself.distress.models.features import FirmFeatures
from nonself.distress.models.firm_years import FirmYears
from nonself.distress.models.rater import Rater
from nonself.persist.archive import Saved, require

_SUREST = 1e-12
_RECEPTORS_SHOWN = 5


class SearchedRater(Rater):
    """An `ImmuneClassifier` on some of the columns.

    Attributes
    ----------
    names, categories : those of the `columns` that it is given
    rate : the share of failures among the rows that it learned from
    """

    _saved = Saved("searched-rater", "classifier columns names categories rate")
    kind, title = "immune", "ImmuneClassifier"

    def __init__(self, features: FirmFeatures, columns: Sequence[int], **settings: Any) -> None:
        self.classifier, self.columns = ImmuneClassifier(**settings), list(columns)
        names, categories = features.names, features.categories
        self.names = [names[at] for at in columns]
        self.categories = [categories[at] for at in columns]

    def learn(self, rows: FirmYears) -> np.ndarray:
        """Give each row's evidence from a part of the classifier that did not see its firm."""
        self.rate = float(rows.failed.mean())
        table = Coded(self._own(rows.values), self.names, self.categories)
        chances = self.classifier.fit_held_out(table, rows.failed, rows.firms, rows.years)
        unseen = self._from_chances(chances)
        if (left_out := np.isnan(unseen)).any():
            unseen[left_out] = self.evidence(rows.values[left_out])
        self.classifier.n_jobs = None
        return unseen

    @property
    def receptors_(self) -> list[str]:
        return self.classifier.receptors_

    def evidence(self, values: np.ndarray) -> np.ndarray:
        return self._from_chances(self.classifier.predict_proba(self._table(values)))

    def pushes(self, values: np.ndarray, usual: np.ndarray) -> np.ndarray:
        pushes = np.zeros(values.shape)
        learned = np.take(self.columns, self.classifier.schema_.positions)
        pushes[:, _as_run(learned)] = self.classifier.contributions(self._table(values), True)
        return pushes

    def describe(self) -> list[str]:
        found = [f"  {one}" for one in self.receptors_[:_RECEPTORS_SHOWN]]
        return ["Combinations found most often:", *found] if found else []

    def fits(self, width: int) -> bool:
        return all(0 <= column < width for column in self.columns)

    def _from_chances(self, chances: np.ndarray) -> np.ndarray:
        return np.diff(np.log(chances.clip(_SUREST)), axis=1)[:, 0] - logit(self.rate)

    def _own(self, values: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(values[:, _as_run(np.array(self.columns))])

    def _table(self, values: np.ndarray) -> Coded | np.ndarray:
        own = self._own(values)  # plain numbers are not copied again
        return (
            own if self.classifier.schema_.all_numbers else Coded(own, self.names, self.categories)
        )

    def _check_state(self) -> None:
        require(type(self.classifier) is ImmuneClassifier and 0 < self.rate < 1, "classifier")
        require(len(self.classifier.classes_) == 2, "classes")
        require(self.classifier.schema_.width == len(self.columns) == len(self.names), "columns")


def _as_run(columns: np.ndarray) -> slice | np.ndarray:
    """Neighbouring columns as a slice, which is copied several times as fast."""
    return slice(columns[0], columns[-1] + 1) if (np.diff(columns) == 1).all() else columns
