"""The early warning of company failure."""

import copy
import warnings
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from scipy.special import logit

from nonself.checks.errors import InputError
from nonself.classifiers.boosted.classifier import ImmuneClassifier
from nonself.distress.models.features import FirmFeatures
from nonself.distress.models.labels import marks_whole_firms
from nonself.distress.models.leaks import LeakWarning, find_leaks
from nonself.distress.models.measures import auroc, error_rates
from nonself.distress.models.risk_model import RiskModel, Sample
from nonself.distress.models.risky_side import RiskySide, risky_sides
from nonself.distress.models.scorecard import Scorecard
from nonself.distress.statements.statements import Statements
from nonself.persist.archive import require

if TYPE_CHECKING:
    from sklearn.utils import Tags

ONE_CLASS_RATE = 0.05

_FEWEST_FAILURES = 5
_FEWEST_FOR_ONE_CLASS = 50
_LEAST_FILLED = 0.25
_SUREST = 1e-12
_TEACHER = {"n_receptors": 0, "n_lineages": 4}
_MOST_TAUGHT = 20_000


class EarlyWarning(RiskModel):
    """Warn of failure from statements or ratios, with a probability and the reasons.

    Columns named like statement items become ratios and their changes over the year before. A
    column of firms and one of years link the rows, and are not learned from. Any other column is
    taken as it is. With no failures in `y`, or no `y`, a one-class detector takes over.

    Parameters
    ----------
    mapping : the item for each column that is not recognised: `{"X1": "current assets"}`
    failed : the label of a failure, if not the one that reads like it, such as 1 or "bankrupt"
    horizon : count as failures just this many years, up to the last in which a firm is marked
    rules : learn a fuzzy scorecard of at most 12 rules, not an `ImmuneClassifier`
    base_rate : the share of firm-years that fail in the portfolio, if not that of the training rows
    cost : how many false alarms a missed failure is worth. By default the threshold minimises the
        sum of the missed-failure and false-alarm rates.
    max_false_alarm_rate, max_missed_rate : hold one rate instead, with 95% confidence
    missing_as_evidence : let a cell's being empty count for or against a firm
    risky : for the one-class detector, the risky side of other columns: `{"overdue": "high"}`
    n_jobs : threads; None is one, -1 is every core
    random_state : the seed

    Attributes
    ----------
    kind_ : "immune", "scorecard" or "one-class"
    model_ : the `ImmuneClassifier`, with its `receptors_`, or what stands in its place
    rules_ : the scorecard's rules, each of which prints as a sentence
    threshold_ : the probability above which a firm gets a warning
    held_out_ : the AUROC and both error rates on firms held out while learning, or None
    leaks_ : a sentence on each thing that predicts failure suspiciously well
    notes_ : sentences on what else the user should know about the fit
    """

    model_: Any

    def __init__(
        self,
        *,
        mapping: Mapping[str, str] | None = None,
        failed: Any = None,
        horizon: int | None = None,
        rules: bool = False,
        base_rate: float | None = None,
        cost: float | None = None,
        max_false_alarm_rate: float | None = None,
        max_missed_rate: float | None = None,
        missing_as_evidence: bool = False,
        risky: Mapping[str, str] | None = None,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.mapping = mapping
        self.failed = failed
        self.horizon = horizon
        self.rules = rules
        self.base_rate = base_rate
        self.cost = cost
        self.max_false_alarm_rate = max_false_alarm_rate
        self.max_missed_rate = max_missed_rate
        self.missing_as_evidence = missing_as_evidence
        self.risky = risky
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn from statements or ratios. `y` holds the labels, or names their column in `X`."""
        super().fit(X, y)
        for leak in self.leaks_:
            warnings.warn(leak, LeakWarning, stacklevel=2)
        if self.kind_ == "one-class":
            warnings.warn(self.notes_[0], stacklevel=2)
        return self

    def _choose_features(self, statements: Statements) -> FirmFeatures:
        return FirmFeatures(statements, self.mapping)

    def _review(self, statements: Statements, known: np.ndarray, sample: Sample) -> None:
        self.leaks_, notes = review(statements, known, self.features_, sample)
        self.notes_ += notes

    def _learn(self, sample: Sample, rng: np.random.Generator) -> None:
        self.held_out_: dict[str, float] | None = None
        self.leaks_ = []
        self.notes_: list[str] = []
        n_failed, seed = sample.failed.sum(), int(rng.integers(2**32))
        is_large = len(sample.failed) >= _FEWEST_FOR_ONE_CLASS
        if n_failed < (_FEWEST_FAILURES if is_large else 1):
            self._learn_sound_firms(sample.take(~sample.failed), n_failed, rng)
            return
        if self.rules and self.missing_as_evidence:
            raise InputError("A scorecard has no rule for an empty cell to be evidence in.")
        # A scorecard can name only the columns themselves, so its teacher looks at no others.
        self.model_ = ImmuneClassifier(
            **(_TEACHER if self.rules else {}),
            missing_as_evidence=self.missing_as_evidence,
            n_jobs=self.n_jobs,
            random_state=seed,
        )
        table = self.features_.table(sample.values)
        unseen = self.model_.fit_held_out(table, sample.failed, sample.firms, sample.years)[:, 1]
        self.model_.n_jobs = None
        if self.rules:
            # Every failure is kept, for the step from points to probabilities.
            lots = np.where(sample.failed, 0, rng.random(len(unseen)))
            some = sample.take(lots <= _MOST_TAUGHT / len(lots))
            evidence = self.evidence(some.values)
            self.model_ = Scorecard(self.features_, some.values, some.failed, evidence, rng)
            self.learned_rate_ = float(some.failed.mean())
        else:
            judged = ~np.isnan(unseen)
            self._unseen = logit(unseen[judged]) - logit(self.learned_rate_), sample.failed[judged]

    def _learn_sound_firms(self, sound: Sample, n_failed: int, rng: np.random.Generator) -> None:
        if self.base_rate or self.cost:
            raise InputError("A base rate or a cost needs failures to learn from.")
        features = self.features_
        sides = risky_sides(features, self.risky)
        usable = np.array([known is None for known in features.categories])
        usable &= features.of_one_year  # a year's change is mostly noise, which nothing can weigh
        self.model_ = RiskySide(sound.values, sound.firms, sides, usable, rng)
        looks = (
            f"on the risky side of {len(self.model_.columns)} ratios"
            if self.model_.sides.any()
            else "on either side of any column, as no column's risky side is known"
        )
        self.notes_.append(
            f"There are {'too few' if n_failed else 'no'} failed firms to learn from, so a "
            f"one-class detector warns of firms that are unusual {looks}. "
            "It gives p-values, not probabilities of failure."
        )

    def _settle(self) -> None:
        if self.kind_ == "one-class" and self.held_cut_ is None:
            calibration = self.model_.calibration
            rate = max(ONE_CLASS_RATE, calibration.rate("auto"))
            self.held_cut_ = calibration.threshold(rate)
        if unseen := self.__dict__.pop("_unseen", None):
            evidence, failed = unseen
            missed, false_alarms = error_rates(evidence > self.cut_, failed)
            rates = {"missed_failures": missed, "false_alarms": false_alarms}
            self.held_out_ = {"auroc": auroc(evidence, failed), **rates}

    @property
    def kind_(self) -> str:
        kinds = {ImmuneClassifier: "immune", Scorecard: "scorecard"}
        return kinds.get(type(self.model_), "one-class")

    @property
    def rules_(self) -> list[Any]:
        return self.model_.rules.rules_

    def evidence(self, values: np.ndarray) -> np.ndarray:
        """The log likelihood ratio of failure, or the one-class detector's score."""
        if self.kind_ == "one-class":
            return self.model_.oddness(values)
        return super().evidence(values)

    def chance(self, evidence: Any) -> Any:
        """The probability of failure. The one-class detector gives 1 less its p-value instead."""
        if self.kind_ != "one-class":
            return super().chance(evidence)
        if self.base_rate or self.cost:
            raise InputError("A base rate or a cost needs a model that learned from failures.")
        return 1 - self.model_.calibration.p_values(evidence)

    def describe_threshold(self) -> str:
        if self.kind_ == "scorecard":
            points = self.model_.points(self.cut_ + logit(self.learned_rate_))
            return f"{points:.1f} points, {super().describe_threshold()}"
        if self.kind_ == "immune":
            return super().describe_threshold()
        goal = f", {self._describe_goal()}" if self.max_false_alarm_rate else ""
        rate = 1 - self.chance(np.nextafter(self.cut_, np.inf))
        return f"a p-value of {rate:.2g} or less{goal}"

    def figures(self, evidence: np.ndarray) -> dict[str, np.ndarray]:
        if self.kind_ == "scorecard":
            points = self.model_.points(evidence + logit(self.learned_rate_))
            return super().figures(evidence) | {"points": points}
        if self.kind_ == "immune":
            return super().figures(evidence)
        p_values = np.where(np.isnan(evidence), np.nan, 1 - self.chance(evidence))
        return {"p_value": p_values, "score": evidence}

    def _log_odds(self, values: np.ndarray) -> np.ndarray:
        table = self.features_.given(values)
        if self.kind_ == "scorecard":
            return self.model_.log_odds(table)
        chances = self._working_model().predict_proba(table)
        return np.diff(np.log(chances.clip(_SUREST)), axis=1)[:, 0]

    def _pushes(self, values: np.ndarray) -> np.ndarray:
        if self.kind_ == "one-class":
            return self.model_.shortfalls(values)
        if self.kind_ == "scorecard":
            return super()._pushes(values)
        pushes = np.zeros(values.shape)
        found = self._working_model().contributions(self.features_.given(values), True)
        pushes[:, self.model_.schema_.positions] = found
        return pushes

    def _working_model(self) -> Any:
        model = copy.copy(self.model_)
        model.n_jobs = self.n_jobs
        return model

    def _used_columns(self) -> Any:
        return np.take(self.model_.rules.schema_.positions, self.model_.rules.columns_)

    def _is_undefined(self, values: np.ndarray) -> np.ndarray:
        """A nearly blank row would get the base rate, and with it a verdict by chance."""
        counted = self.features_.of_one_year
        filled = (~np.isnan(values) & counted).sum(axis=1)
        return filled < _LEAST_FILLED * counted.sum()

    def _lacks(self, statements: Statements, rows: np.ndarray) -> Any:
        return "too few figures to judge by"

    def __sklearn_tags__(self) -> "Tags":
        tags = super().__sklearn_tags__()
        tags.target_tags.required = False
        return tags

    def _check_state(self) -> None:
        super()._check_state()
        width = len(self.features_.names)
        if type(self.model_) is RiskySide:
            require(0 <= self.model_.columns.min() <= self.model_.columns.max() < width, "columns")
            require(self.held_cut_ is not None, "threshold")
        elif type(self.model_) is Scorecard:
            require(self.model_.rules.schema_.width == width, "model")
        else:
            require(self.kind_ == "immune" and self.model_.schema_.width == width, "model")
            require(len(self.model_.classes_) == 2, "classes")


def review(
    statements: Statements, known: np.ndarray, features: FirmFeatures, sample: Sample
) -> tuple[list[str], list[str]]:
    """What predicts failure suspiciously well, and what else is odd about the labels.

    `sample` holds the rows of `statements` whose outcome is `known`.
    """
    # A ratio may be undefined for a good reason, so gaps are sought in the table's own cells.
    gaps = {statements.matched[name]: np.isnan(one)[known] for name, one in statements.raw.items()}
    others = slice(len(features.figures), None)
    gaps |= dict(zip(features.names[others], np.isnan(sample.values[:, others]).T, strict=True))
    is_category = [one is not None for one in features.categories]
    leaks = find_leaks(sample.values, sample.failed, features.labels, is_category, gaps)
    note = (
        "Every year of each failed firm is marked, so this predicts failure at any time. "
        "For failure within a year, mark only the last (--horizon 1)."
    )
    return leaks, [note] * marks_whole_firms(sample.firms, sample.failed)
