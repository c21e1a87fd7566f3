"""A scorecard of a few fuzzy rules, each of which adds points of risk."""

import numpy as np
from scipy.special import expit

from nonself.distress.models.features import FirmFeatures, fill_at_random
from nonself.distress.models.refitted import fit_weights
from nonself.fuzzy import FuzzyRuleRegressor
from nonself.persist.archive import Storable, require

MAX_RULES = 12

_MAX_CONDITIONS = 3
_MOST_DRAWN = 6_000
_DRAWS_FOR_A_ROW = 3
_LEAST_SLOPE = 1e-6


class Scorecard(Storable):
    """Rules that imitate a larger model, whose graded risk teaches more than a few failures can.

    Attributes
    ----------
    rules : a `FuzzyRuleRegressor` of points: about 0 for the safest firms and 100 for the worst
    constant, slope : the log odds of failure at 0 points, and their rise with each point
    """

    def __init__(
        self,
        features: FirmFeatures,
        values: np.ndarray,
        failed: np.ndarray,
        evidence: np.ndarray,
        rng: np.random.Generator,
    ) -> None:
        """`evidence` is the larger model's log likelihood ratio of failure for each row."""
        risk, filled = expit(evidence), fill_at_random(values, rng)
        # Rules are scarce, so they are spent on the risky firms, where the ranking matters.
        count = min(_MOST_DRAWN, _DRAWS_FOR_A_ROW * len(risk))
        rows = rng.choice(len(risk), count, p=risk**0.5 / (risk**0.5).sum())
        self.rules = FuzzyRuleRegressor(
            max_rules=MAX_RULES,
            max_conditions=_MAX_CONDITIONS,
            random_state=int(rng.integers(2**32)),
        ).fit(features.table(filled[rows]), 100 * risk[rows])
        points = self.rules.predict(features.given(filled))
        self.constant, slope = fit_weights(points[:, None], failed, "logit").tolist()
        self.slope = max(slope, _LEAST_SLOPE)

    def log_odds(self, table: object) -> np.ndarray:
        return self.constant + self.slope * self.rules.predict(table)

    def points(self, log_odds: np.ndarray | float) -> np.ndarray | float:
        return (log_odds - self.constant) / self.slope

    def _check_state(self) -> None:
        require(type(self.rules) is FuzzyRuleRegressor and self.slope > 0, "scorecard")
        require(isinstance(self.constant, float), "scorecard")
