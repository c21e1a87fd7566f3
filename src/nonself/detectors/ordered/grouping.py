"""Which alarms form one incident, and how many incidents normal rows raise."""

import re
from typing import Any

import numpy as np

from nonself.checks.errors import InputError
from nonself.detectors.ordered.timestamps import DAY, HOUR, WEEK
from nonself.detectors.ordered.wording import spell_duration
from nonself.kernels.compiling import kernel
from nonself.persist.archive import Saved, Storable, require

QUIET_ROWS = 30  # of one entity with no alarm, after which its incident is over
_MOST_RATE = 0.05  # past this, more alarms only make incidents run together
_PERIODS = {"hour": HOUR, "day": DAY, "week": WEEK, "month": 30.44 * DAY, "year": 365.25 * DAY}
_BUDGET = re.compile(rf"\s*(\d*\.?\d+)\s*(?:/|an?|per)\s*({'|'.join(_PERIODS)})\s*", re.IGNORECASE)


@kernel
def carry_numbers(alarms: np.ndarray, who: np.ndarray, open_now: np.ndarray) -> np.ndarray:
    """Number the incidents of rows in time order.

    `open_now` has each entity's incident and the quiet rows left to it, and last the count so far.
    """
    numbers = np.zeros(len(alarms), dtype=np.int64)
    for row in range(len(alarms)):
        at = who[row]
        if alarms[row]:
            if open_now[at, 1] <= 0:
                open_now[-1, 0] += 1
                open_now[at, 0] = open_now[-1, 0]
            numbers[row], open_now[at, 1] = open_now[at, 0], QUIET_ROWS
        else:
            open_now[at, 1] -= 1
    return numbers


def number_incidents(alarms: Any, entities: Any = None) -> np.ndarray:
    """Each row's incident from 1, or 0 if it is no alarm. The rows are in time order."""
    alarms = np.ascontiguousarray(alarms, dtype=bool)
    entities = np.zeros(len(alarms), dtype=np.int64) if entities is None else np.asarray(entities)
    if entities.shape != alarms.shape or alarms.ndim != 1:
        raise InputError(f"There are {len(alarms)} rows, but {len(entities)} entities.")
    names, who = np.unique(entities, return_inverse=True)
    return carry_numbers(alarms, who.astype(np.int64), np.zeros((len(names) + 1, 2), np.int64))


def read_budget(budget: Any) -> tuple[float, float]:
    """So many false incidents in so many seconds, from text such as "2/week"."""
    found = _BUDGET.fullmatch(budget) if isinstance(budget, str) else None
    if found is None or not float(found[1]):
        raise InputError(
            f'False incidents are a count and a period, like "1/day" or "2/week", not {budget!r}.'
        )
    return float(found[1]), _PERIODS[found[2].lower()]


class IncidentRates(Storable):
    """How many incidents the held-out normal rows raised, at each of many false-alarm rates."""

    _saved = Saved("incident-rates", "rates counts n_rows seconds")

    def __init__(self, scores: np.ndarray, who: np.ndarray, seconds: float) -> None:
        self.n_rows, self.seconds = len(scores), float(seconds)
        ranks = np.unique(np.geomspace(1, len(scores), 200).astype(np.intp))
        self.rates = ranks / (len(scores) + 1)
        self.counts = np.array(
            [
                carry_numbers(scores >= bar, who, np.zeros((who.max() + 2, 2), np.int64)).max()
                for bar in np.sort(scores)[-ranks]
            ]
        )

    def rate_for(self, budget: Any) -> float:
        """The highest rate of false alarms that keeps false incidents within `budget`."""
        count, period = read_budget(budget)
        allowed = count * self.seconds / period
        # A count varies by its square root, and the budget is a ceiling.
        is_within = np.maximum.accumulate(self.counts) <= max(1, allowed - allowed**0.5)
        if allowed < 1 or not is_within[0]:
            raise InputError(
                f"At most {budget} false incidents needs at least {spell_duration(period / count)} "
                f"of normal rows, and this model has {spell_duration(self.seconds)}. "
                "Give a longer log or allow more."
            )
        return float(self.rates[is_within & (self.rates <= max(_MOST_RATE, self.rates[0]))][-1])

    def per_row(self, rate: float) -> float:
        return float(np.interp(rate, self.rates, self.counts)) / self.n_rows

    def _check_state(self) -> None:
        require(self.rates.ndim == 1 and self.rates.shape == self.counts.shape, "incident rates")
        require(len(self.rates) and self.n_rows > 0, "incident rates")
