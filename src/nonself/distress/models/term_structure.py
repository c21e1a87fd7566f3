"""From the evidence to the probability of failing within one, two and three years."""

import numpy as np
from scipy.special import expit, logit

from nonself.distress.models.firm_years import FirmYears
from nonself.distress.models.logit import fit_logit

N_YEARS = 3

# For each year, a constant and a slope: a firm that has lasted until then fails in it with log
# odds of logit(base rate) + constant + slope * evidence. Today's figures say less of later years.
_EXPECTED = np.array([[0.0, 1.0], [0.3, 0.7], [0.3, 0.55]])
_PRECISION, _LEAST = (2.0, 10.0), (-np.inf, 0.05)


def learn_hazards(evidence: np.ndarray, rows: FirmYears, rate: float) -> np.ndarray | None:
    """A discrete-time hazard model. A firm counts in a year only if its fate in it is known."""
    if rows.ahead is None or rows.watched is None:
        return None
    hazards = _EXPECTED.copy()
    is_yearly = np.array_equal(rows.failed, rows.ahead == 1)
    for year in range(1 + is_yearly, N_YEARS + 1):
        at_risk = (rows.ahead >= year) & (rows.watched >= year) & ~np.isnan(evidence)
        if at_risk.any():
            some = rows._replace(values=evidence, failed=rows.ahead == year).take(at_risk)
            design = np.column_stack([np.ones(len(some.values)), some.values])
            prior = _EXPECTED[year - 1], _PRECISION, _LEAST
            hazards[year - 1] = fit_logit(
                design, some.failed, some.recency(), prior, offset=logit(rate)
            )
    return hazards


def cumulative(hazards: np.ndarray, evidence: np.ndarray, rate: float) -> np.ndarray:
    """A row for each year: the probability of having failed by its end."""
    survival = expit(-(logit(rate) + hazards[:, :1] + hazards[:, 1:] * evidence))
    return 1 - survival.cumprod(axis=0)


def is_yearly(hazards: np.ndarray | None) -> bool:
    """Whether the model's own probability is that of the first year, as far as can be told."""
    return hazards is None or bool((hazards[0] == _EXPECTED[0]).all())
