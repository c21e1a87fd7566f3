"""The early warning of company failure."""

import warnings
from collections.abc import Mapping
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from nonself.checks.errors import InputError
from nonself.distress.models.features import FirmFeatures
from nonself.distress.models.firm_years import MOST_CELLS, FirmYears, RowSource
from nonself.distress.models.labels import Labels, marks_whole_firms
from nonself.distress.models.leaks import LeakWarning, find_leaks
from nonself.distress.models.monotone import FEWEST_FAILURES, MonotoneRater, learn_monotone
from nonself.distress.models.reference import ReferenceCurves, load_reference
from nonself.distress.models.risk_model import HeldOut, RiskModel
from nonself.distress.models.risky_side import RiskySide, risky_sides
from nonself.distress.models.scorecard import RuleCard
from nonself.distress.models.searched import SearchedRater
from nonself.distress.models.signals import ECHOES, ESSENTIAL
from nonself.distress.models.term_structure import learn_hazards
from nonself.distress.scoring.ratio_table import refuse_percentages
from nonself.distress.statements.statements import Statements
from nonself.persist.archive import Saved

if TYPE_CHECKING:
    from sklearn.utils import Tags

_FEWEST_FOR_ONE_CLASS = 50
_TEACHER = {"n_receptors": 0, "n_lineages": 4}


class EarlyWarning(RiskModel):
    """Warn of failure from statements or ratios, with a probability and the reasons.

    Columns named like statement items become ratios, and risk moves one way with each. With few
    failures or none it starts from the reference model, if the items allow. A column of firms and
    one of years link the rows, and are not learned from. Other columns get the immune search.

    Parameters
    ----------
    mapping : the item for each column that is not recognised: `{"X1": "current assets"}`
    failed : the label of a failure, if not the one that reads like it, such as 1 or "bankrupt"
    horizon : count as failures just this many years, up to the last in which a firm is marked
    rules : learn a fuzzy scorecard of at most 12 rules that imitates the model
    base_rate : the share of firm-years that fail in the portfolio, if not that of the training rows
    cost : how many false alarms a missed failure is worth. By default the threshold minimises the
        sum of the missed-failure and false-alarm rates.
    max_false_alarm_rate, max_missed_rate : hold one rate instead, with 95% confidence
    missing_as_evidence : let a cell's being empty count for or against a firm. All columns then
        go to the immune search, which is not monotone.
    risky : the risky side of other columns: `{"overdue": "high"}`. With no failures, this asks
        for a one-class detector, as the reference model knows no such columns.
    n_jobs : threads; None is one, -1 is every core
    random_state : the seed

    Attributes
    ----------
    kind_ : "monotone", "immune", "scorecard" or "one-class"
    model_ : the `Rater` of that kind. The first two list their `receptors_`.
    rules_ : the scorecard's rules, each of which prints as a sentence
    threshold_ : the probability above which a firm gets a warning
    held_out_ : the AUROC and both error rates on firms held out while learning, or None
    leaks_ : a sentence on each thing that predicts failure suspiciously well
    notes_ : sentences on what else the user should know about the fit
    """

    _saved = Saved("early-warning")
    _most_cells = MOST_CELLS
    _search: Mapping[str, int] = MappingProxyType({})  # settings of the immune search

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
        if self.held_out_ is None and not self.rules:
            warnings.warn(self.notes_[0], stacklevel=2)
        return self

    @property
    def rules_(self) -> list[Any]:
        if not isinstance(self.model_, RuleCard):
            raise AttributeError("Only a scorecard has rules_: fit with rules=True.")
        return self.model_.rules.rules_

    def choose_features(self, statements: Statements) -> FirmFeatures:
        return FirmFeatures.choose(statements, self.mapping)

    def _reference(self) -> ReferenceCurves:
        return load_reference()

    def _review(self, statements: Statements, labels: Labels, rows: FirmYears[RowSource]) -> None:
        if isinstance(self.model_, MonotoneRater) and self.model_.reference_share == 1:
            refuse_percentages(statements)
        self.leaks_, notes = review(statements, labels, self.features_, rows)
        self.notes_ += notes

    def _learn(self, rows: FirmYears[RowSource], rng: np.random.Generator) -> HeldOut | None:
        if self.rules and self.missing_as_evidence:
            raise InputError("A scorecard has no rule for an empty cell to be evidence in.")
        features, n_failed = self.features_, int(rows.failed.sum())
        sides = risky_sides(features, self.risky)
        reference = self._reference() if len(features.essential) == len(ESSENTIAL) else None
        if n_failed < FEWEST_FAILURES and reference and not self.risky:
            self._borrow(reference, n_failed)
            return None
        if n_failed < (FEWEST_FAILURES if len(rows.failed) >= _FEWEST_FOR_ONE_CLASS else 1):
            self._learn_sound_firms(rows.take(~rows.failed), sides, n_failed, rng)
            return None
        some = rows.within_budget(rng)
        unseen = self._learn_failures(some, sides, reference, rng)
        if isinstance(self.model_, MonotoneRater):  # its curves follow the recent years too
            self.failure_rate_ = rows.recent_rate()
        if self.rules:
            self.model_ = RuleCard(features, sides, some, self.model_, rng)
            unseen = self.evidence(some.values)
        self.hazards_ = learn_hazards(unseen, some, self.failure_rate_)
        return None if self.rules else (unseen, some.failed)

    def _learn_failures(
        self,
        rows: FirmYears,
        sides: Any,
        reference: ReferenceCurves | None,
        rng: np.random.Generator,
    ) -> np.ndarray:
        features, search = self.features_, {**self._search, "n_jobs": self.n_jobs}
        if sides.any() and not self.missing_as_evidence:
            start = reference.placed(features.figures) if reference else None
            if found := learn_monotone(features, sides, rows, start, rng, search):
                self.model_ = found[0]
                if share := found[0].reference_share:
                    self.notes_.append(
                        f"With {rows.failed.sum():,} failures to learn from, {share:.0%} of the "
                        "weight of the ratios comes from the reference model."
                    )
                return found[1]
        self.model_ = searched = SearchedRater(
            features,
            range(len(features.names)),
            # A scorecard can name only the columns themselves, so its teacher looks at no others.
            **(search | _TEACHER if self.rules else search),
            missing_as_evidence=self.missing_as_evidence,
            random_state=int(rng.integers(2**32)),
        )
        return searched.learn(rows)

    def _borrow(self, reference: ReferenceCurves, n_failed: int) -> None:
        names = self.features_.figures
        self.model_, self.hazards_ = reference.rater(names), reference.hazards
        self.failure_rate_ = reference.rate
        # The user's firms may all be ailing, so they are no yardstick.
        for at, name in enumerate(names):
            self.sound_range_[:, at] = reference.quartiles.get(name, self.sound_range_[:, at])
        self.notes_.append(
            f"There are {'too few' if n_failed else 'no'} failed firms to learn from, so the "
            f"reference model is used. It learned from {reference.source}."
        )

    def _learn_sound_firms(
        self, sound: FirmYears, sides: np.ndarray, n_failed: int, rng: np.random.Generator
    ) -> None:
        if self.base_rate or self.cost:
            raise InputError("A base rate or a cost needs failures to learn from.")
        usable = np.array([known is None for known in self.features_.categories])
        usable &= self.features_.of_one_year  # a change is mostly noise, which nothing can weigh
        self.model_ = detector = RiskySide(sound.values, sound.firms, sides, usable, rng)
        looks = (
            f"on the risky side of {len(detector.columns)} ratios"
            if detector.sides.any()
            else "on either side of any column, as no column's risky side is known"
        )
        self.notes_.append(
            f"There are {'too few' if n_failed else 'no'} failed firms to learn from, so a "
            f"one-class detector warns of firms that are unusual {looks}. "
            "It gives p-values, not probabilities of failure."
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = False
        return tags


def review(
    statements: Statements, labels: Labels, features: FirmFeatures, rows: FirmYears[RowSource]
) -> tuple[list[str], list[str]]:
    """What predicts failure suspiciously well, and what else is odd about the labels.

    `rows` are those of `statements` whose outcome is known.
    """
    # A ratio may be undefined for a good reason, so gaps are sought in the table's own cells.
    given = {statements.matched[name]: one for name, one in statements.raw.items()}
    gaps = {name: np.isnan(cells)[labels.known] for name, cells in given.items()}
    others = {name: at for at, name in enumerate(features.names) if at >= len(features.figures)}
    is_category = [one is not None for one in features.categories]
    echoes = [at for at, name in enumerate(features.figures) if name in ECHOES]
    leaks = find_leaks(
        rows.values, rows.failed, features.labels, is_category, gaps | others, echoes
    )
    notes = []
    if marks_whole_firms(rows.firms, rows.failed):
        notes.append(
            "Every year of each failed firm is marked, so `probability` is that of failure at any "
            "time. For failure within a year, mark only the last (--horizon 1)."
        )
    if labels.too_late is not None and labels.too_late.any():
        notes.append(
            f"{labels.too_late.sum():,} statement(s) from the year of a firm's failure or later "
            "are left out: they were not there to warn of it."
        )
    return leaks, notes
