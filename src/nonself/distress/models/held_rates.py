"""A threshold that holds one error rate with a stated confidence (Neyman-Pearson)."""

import math

import numpy as np

from nonself.checks.errors import InputError
from nonself.distress.models.firm_years import FirmYears, RowSource
from nonself.distress.models.splits import one_row_of_each
from nonself.stats.calibration import neyman_pearson_threshold

RISK = 0.05  # the chance that a rate which is held is exceeded after all

_MOST_HELD_OUT = 5_000


def hold_out(
    rows: FirmYears[RowSource], rate: float, of_failed: bool, rng: np.random.Generator
) -> np.ndarray:
    """Independent rows on which to hold a `rate`, if there is one: one each of some firms."""
    if not rate:
        return np.zeros(0, dtype=np.intp)
    places = one_row_of_each(rows.firms, np.flatnonzero(rows.failed == of_failed), rng)
    needed = math.ceil(math.log(RISK) / math.log1p(-rate))
    if 2 * needed > len(places):
        raise InputError(
            f"Holding that rate at {rate:g} with {1 - RISK:.0%} confidence needs at least "
            f"{2 * needed:,} {'failed' if of_failed else 'sound'} firms, half of them to set "
            f"the threshold. There are {len(places):,}: give more firms or a higher rate."
        )
    return places[: max(needed, min(len(places) // 4, _MOST_HELD_OUT))]


def held_cut(evidence: np.ndarray, rate: float, of_failed: bool) -> float:
    """From the `evidence` of the rows that were held out."""
    evidence = evidence[~np.isnan(evidence)]
    if not of_failed:
        return neyman_pearson_threshold(evidence, rate, RISK)
    return float(np.nextafter(-neyman_pearson_threshold(-evidence, rate, RISK), -np.inf))
