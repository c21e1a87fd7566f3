"""A scorecard of a few fuzzy rules, each of which adds points of risk."""

from typing import Any

import numpy as np
from scipy.special import expit

from nonself.data.schema import Coded
from nonself.distress.models.features import FirmFeatures, fill_at_random
from nonself.distress.models.firm_years import FirmYears
from nonself.distress.models.logit import YearlyLogit, level
from nonself.distress.models.measures import most_telling
from nonself.distress.models.monotone_rules import MonotoneRules
from nonself.distress.models.rater import Rater, pushes_by_trial
from nonself.distress.models.signals import floors
from nonself.fuzzy import FuzzyRuleRegressor
from nonself.persist.archive import Saved, require

MAX_RULES = 12
LACKING = "A firm that lacks a rule's figure gets its points from the full model instead."

_MAX_CONDITIONS = 3
_MOST_COLUMNS = 100
_MOST_CELLS, _TAUGHT = 1_000_000, (3_000, 20_000)
_MOST_DRAWN = 6_000
_DRAWS_FOR_A_ROW = 3
_SLOPE_PRIOR = (0.05, 1.0, 1e-6)  # of the log odds for a point: mean, precision, least


class RuleCard(Rater):
    """Rules that imitate a larger model, whose graded risk teaches more than a few failures can.

    Attributes
    ----------
    rules : a `FuzzyRuleRegressor` of points: about 0 for the safest firms and 100 for the worst
    constant, slope : the evidence at 0 points, and its rise with each point
    names, categories : those of the `columns` that the rules were offered
    teacher : the larger model, if it can rate the rows that lack a figure which a rule needs
    """

    _saved = Saved("scorecard", "rules constant slope columns names categories teacher")
    kind, title = "scorecard", "fuzzy scorecard"

    def __init__(
        self,
        features: FirmFeatures,
        sides: np.ndarray,
        rows: FirmYears,
        teacher: Rater,
        rng: np.random.Generator,
    ) -> None:
        """Risk moves one way with each column whose risky side is known from `sides`."""
        self.teacher = teacher if teacher.does_without else None
        # Every failure is kept, for the step from points to probabilities.
        lots = np.where(rows.failed, 0, rng.random(len(rows.failed)))
        most = np.clip(_MOST_CELLS // rows.values.shape[1], *_TAUGHT)
        some = rows.take(lots <= most / len(lots))
        risk, filled = expit(teacher.evidence(some.values)), fill_at_random(some.values, rng)
        # Terms start at a ratio's floor, below which more debt would improve it.
        filled = np.maximum(filled, floors(features.figures, len(features.names)))
        self.columns = most_telling(filled, risk, _MOST_COLUMNS).tolist()
        self.names = [features.names[at] for at in self.columns]
        self.categories = [features.categories[at] for at in self.columns]
        # Rules are scarce, so they are spent on the risky firms, where the ranking matters.
        count = min(_MOST_DRAWN, _DRAWS_FOR_A_ROW * len(risk))
        drawn = rng.choice(len(risk), count, p=risk**0.5 / (risk**0.5).sum())
        lessons = self._table(filled[drawn]), 100 * risk[drawn]
        settings: dict[str, Any] = {"max_rules": MAX_RULES, "max_conditions": _MAX_CONDITIONS}
        settings["random_state"] = int(rng.integers(2**32))
        self.rules = (
            MonotoneRules(**settings).fit_sides(*lessons, sides[self.columns])
            if sides[self.columns].any()
            else FuzzyRuleRegressor(**settings).fit(*lessons)
        )
        points = self.rules.predict(self._table(filled))
        self.slope = float(
            YearlyLogit(points[:, None] - points.mean(), some, _SLOPE_PRIOR).weights[0]
        )
        self.constant = level(self.slope * points, some)

    def evidence(self, values: np.ndarray) -> np.ndarray:
        points = self.rules.predict(self._table(values))
        evidence = self.constant + self.slope * points
        if self.teacher and (lacking := np.isnan(values[:, self._used()]).any(axis=1)).any():
            evidence[lacking] = self.teacher.evidence(values[lacking])
        return evidence

    def pushes(self, values: np.ndarray, usual: np.ndarray) -> np.ndarray:
        pushes = pushes_by_trial(self.evidence, values, usual, self._used())
        if self.teacher and (lacking := np.isnan(values[:, self._used()]).any(axis=1)).any():
            pushes[lacking] = self.teacher.pushes(values[lacking], usual)
        return pushes

    @property
    def does_without(self) -> bool:
        return self.teacher is not None

    def held_sides(self, features: FirmFeatures) -> list[int]:
        if self.teacher and isinstance(self.rules, MonotoneRules):
            return self.teacher.held_sides(features)
        return super().held_sides(features)

    def figures(self, evidence: np.ndarray) -> dict[str, np.ndarray]:
        return {"points": (evidence - self.constant) / self.slope}

    def describe_cut(self, cut: float, base_rate: float) -> str:
        points = (cut - self.constant) / self.slope
        return f"{points:.1f} points, {super().describe_cut(cut, base_rate)}"

    def describe(self) -> list[str]:
        lacking = ["", LACKING] if self.teacher else []
        return self.rules.describe().splitlines() + lacking

    def fits(self, width: int) -> bool:
        is_within = all(0 <= column < width for column in self.columns)
        return is_within and (not self.teacher or self.teacher.fits(width))

    def _table(self, values: np.ndarray) -> Coded:
        return Coded(values[:, self.columns], self.names, self.categories)

    def _used(self) -> np.ndarray:
        return np.take(self.columns, np.take(self.rules.schema_.positions, self.rules.columns_))

    def _check_state(self) -> None:
        require(isinstance(self.rules, FuzzyRuleRegressor) and self.slope > 0, "scorecard")
        require(isinstance(self.constant, float), "scorecard")
        require(
            len(self.columns)
            == len(self.names)
            == len(self.categories)
            == self.rules.schema_.width,
            "columns",
        )
        require(self.teacher is None or isinstance(self.teacher, Rater), "teacher")
