"""Bayes' rule for a test with two outcomes, such as an alarm."""

import math
from collections.abc import Iterable
from numbers import Real
from typing import TYPE_CHECKING, Any, NamedTuple

from nonself.checks.errors import InputError

if TYPE_CHECKING:
    from nonself.stats.chance import AlarmCount


def update(
    prior: float, sensitivity: float, specificity: float, results: bool | Iterable[Any]
) -> float:
    """The probability of a condition after a series of independent test results.

    Parameters
    ----------
    prior : the probability before any test
    sensitivity : the chance of a positive result when the condition holds
    specificity : the chance of a negative result when it does not
    results : True or 1 for each positive result, False or 0 for each negative one
    """
    _check_probabilities(prior=prior, sensitivity=sensitivity, specificity=specificity)
    series = list(results) if isinstance(results, Iterable) else [results]
    if strange := [result for result in series if result not in (True, False)]:
        raise InputError(f"Each result must be True or False (1 or 0), not {strange[0]!r}.")
    positives = sum(map(bool, series))
    negatives = len(series) - positives
    # Logarithms, because a long series would underflow or stick at certainty.
    present = _log(prior) + _log(sensitivity, positives) + _log(1 - sensitivity, negatives)
    absent = _log(1 - prior) + _log(1 - specificity, positives) + _log(specificity, negatives)
    larger = max(present, absent)
    if larger == -math.inf:
        raise InputError("These results are impossible, with the condition or without it.")
    return math.exp(present - larger) / (math.exp(present - larger) + math.exp(absent - larger))


class AlarmChance(NamedTuple):
    """The chance that an alarm is real. `str` gives it as a sentence, with what it rests on."""

    chance: float
    base_rate: float
    false_alarm_rate: float
    detection_rate: float | None

    @property
    def is_upper_bound(self) -> bool:
        return self.detection_rate is None

    @property
    def contradicted(self) -> bool:
        """Whether the alarms seen rule out the rates given. `chance` is then NaN."""
        return False

    def __str__(self) -> str:
        rates = (
            f"With {_percent(self.base_rate)} of rows truly abnormal and "
            f"{_percent(self.false_alarm_rate)} false alarms"
        )
        if self.detection_rate is None:
            return (
                f"{rates}, the chance that an alarm is real is at most {_percent(self.chance)}: "
                "an upper bound, reached only if every abnormal row is caught."
            )
        return (
            f"{rates}, at a detection rate of {_percent(self.detection_rate)}, "
            f"the chance that an alarm is real is {_percent(self.chance)}."
        )


class _Contradicted(AlarmChance):
    seen: AlarmCount

    @property
    def contradicted(self) -> bool:
        return True

    def __str__(self) -> str:
        caught = self.base_rate * (1 if self.detection_rate is None else self.detection_rate)
        share = caught + (1 - self.base_rate) * self.false_alarm_rate
        found = self.seen.n_alarms / self.seen.n_rows
        cause = (
            "more rows are abnormal than that, or normal has changed"
            if found > share
            else "fewer rows are abnormal than that, or fewer of them are caught"
        )
        return (
            f"No chance that an alarm is real can be given. With {_percent(self.base_rate)} of "
            f"rows truly abnormal, {'at most' if self.is_upper_bound else 'about'} "
            f"{_percent(share)} would alarm, but {_percent(found)} did: either {cause}."
        )


def alarm_chance(
    base_rate: float,
    false_alarm_rate: float,
    detection_rate: float | None = None,
    *,
    seen: AlarmCount | None = None,
) -> AlarmChance:
    """The chance that an alarm is real.

    Parameters
    ----------
    base_rate : the share of rows that are truly abnormal
    false_alarm_rate : the share of normal rows that are flagged
    detection_rate : the measured share of abnormal rows that are flagged. With None, all of them
        are taken to be, which gives an upper bound.
    seen : the alarms of a scored table. If these rates cannot have raised them, no chance is given.
    """
    caught = 1.0 if detection_rate is None else detection_rate
    _check_probabilities(
        base_rate=base_rate, false_alarm_rate=false_alarm_rate, detection_rate=caught
    )
    if base_rate * caught + (1 - base_rate) * false_alarm_rate == 0:
        raise InputError("At these rates no alarm is ever raised.")
    if seen is not None and (
        seen.is_more_than(base_rate * caught)
        or (detection_rate is not None and seen.is_less_than(base_rate * caught))
    ):
        refusal = _Contradicted(math.nan, base_rate, false_alarm_rate, detection_rate)
        refusal.seen = seen
        return refusal
    chance = update(base_rate, caught, 1 - false_alarm_rate, True)
    return AlarmChance(chance, base_rate, false_alarm_rate, detection_rate)


def _check_probabilities(**values: float) -> None:
    for name, value in values.items():
        if not isinstance(value, Real) or not 0 <= value <= 1:
            raise InputError(
                f"The {name.replace('_', ' ')} must be between 0 and 1 (0.01 is 1%), not {value!r}."
            )


def _log(probability: float, times: int = 1) -> float:
    if not times:
        return 0.0
    return times * math.log(probability) if probability else -math.inf


def _percent(share: float) -> str:
    return "over 99.9%" if 0.999 < share < 1 else f"{100 * share:.3g}%"
