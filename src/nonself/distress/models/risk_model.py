"""What the models of firms share: labels, the base rate, the threshold and the results."""

import math
from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from scipy.special import logit

from nonself.base.classifier import BaseClassifier
from nonself.base.reasons import Reasons
from nonself.checks.errors import InputError
from nonself.checks.settings import check_amount
from nonself.distress.models.features import FirmFeatures
from nonself.distress.models.firm_years import FirmYears, RowSource
from nonself.distress.models.grades import grade
from nonself.distress.models.held_rates import RISK, held_cut, hold_out
from nonself.distress.models.labels import Labels, read_labels
from nonself.distress.models.measures import auroc, error_rates
from nonself.distress.models.rater import Rater
from nonself.distress.models.reasons import FirmReason, rank_figures, tell_gaps
from nonself.distress.models.splits import UnreadRows, learnable, with_outcomes
from nonself.distress.models.term_structure import N_YEARS, cumulative, is_yearly
from nonself.distress.scoring.classic import UNDEFINED
from nonself.distress.statements.items import words
from nonself.distress.statements.statements import Statements, listed
from nonself.kernels.threads import map_blocks
from nonself.persist.archive import Saved, require

if TYPE_CHECKING:
    from sklearn.utils import Tags

WARNING, SOUND = "warning", "sound"
HeldOut = tuple[np.ndarray, np.ndarray]  # the evidence, and whether each row failed

_REASONS = 3


class RiskModel(BaseClassifier):
    """A model holds only its own idea, in `choose_features` and `_learn`."""

    _saved = Saved(
        None,
        "features_ model_ classes_ failed_class_ label_column_ n_rows_ n_failed_ failure_rate_ "
        "last_year_ sound_range_ hazards_ held_cut_ held_out_ leaks_ notes_",
    )
    _most_cells = math.inf  # past which `_learn` looks only at samples of the rows
    mapping: Mapping[str, str] | None
    failed: Any
    horizon: int | None
    base_rate: float | None
    cost: float | None
    max_false_alarm_rate: float | None
    max_missed_rate: float | None
    model_: Rater
    hazards_: np.ndarray | None
    held_out_: dict[str, float] | None
    leaks_: list[str]
    notes_: list[str]

    def choose_features(self, statements: Statements) -> FirmFeatures:
        raise NotImplementedError

    def _learn(self, rows: FirmYears[RowSource], rng: np.random.Generator) -> HeldOut | None:
        """Set `model_`, and give what was said of rows while they were held out, if any were."""
        raise NotImplementedError

    def _review(self, statements: Statements, labels: Labels, rows: FirmYears[RowSource]) -> None:
        """Look over the training rows for what the user should be told."""

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn from statements or ratios. `y` holds the labels, or names their column in `X`."""
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)
        self._check_settings()
        statements = X if isinstance(X, Statements) else Statements(X, self.mapping)
        labels = read_labels(statements, y, self.failed, self.horizon)
        features = self.choose_features(statements)
        rows: FirmYears[RowSource]
        if labels.known.sum() * len(features.names) > self._most_cells:
            unread = UnreadRows(statements, features, np.flatnonzero(labels.known))
            rows = with_outcomes(unread, statements, labels)
        else:
            rows = learnable(statements, features, labels)
        self.fit_rows(features, rows)
        self.classes_, self.failed_class_ = labels.classes, labels.failed_class
        self.label_column_ = labels.column
        self._review(statements, labels, rows)
        self.n_features_in_ = statements.columns.width
        if statements.columns.names is not None:
            self.feature_names_in_ = np.array(statements.columns.names, dtype=object)
        return self

    def fit_rows(self, features: FirmFeatures, rows: FirmYears[RowSource]) -> Self:
        """The part of `fit` that follows the reading, for fitting one table many times."""
        rng, self.features_ = self._rng(), features
        self.n_rows_, self.n_failed_ = len(rows.failed), int(rows.failed.sum())
        self.failure_rate_ = self.n_failed_ / self.n_rows_
        last = np.nan if rows.years is None else np.fmax.reduce(rows.years)
        self.last_year_ = None if np.isnan(last) else int(last)
        self.sound_range_ = features.quartiles(rows.values, ~rows.failed, rng)
        self.hazards_, self.held_out_, self.leaks_, self.notes_ = None, None, [], []
        of_failed = self.max_missed_rate is not None
        held = hold_out(rows, self._held_rate(), of_failed, rng)
        learned = rows.take(~np.isin(rows.firms, rows.firms[held])) if len(held) else rows
        tested = self._learn(learned, rng)
        self.held_cut_ = None
        if len(held):
            self.held_cut_ = held_cut(
                self.evidence(rows.values[held]), self._held_rate(), of_failed
            )
        if tested is not None:
            unseen, failed = tested
            missed, false_alarms = error_rates(unseen > self.cut_, failed)
            rates = {"missed_failures": missed, "false_alarms": false_alarms}
            self.held_out_ = {"auroc": auroc(unseen, failed), **rates}
        return self

    def _check_settings(self) -> None:
        goals = "cost", "max_false_alarm_rate", "max_missed_rate"
        if sum(getattr(self, name) is not None for name in goals) > 1:
            raise InputError(f"The threshold can follow only one of {', '.join(goals)}.")
        for name in ("base_rate", *goals):
            most = math.inf if name == "cost" else 1
            value = getattr(self, name)
            if value is not None and check_amount(name, value, most) in (0, most):
                raise InputError(f"{name} must be above 0{' and below 1' * (most == 1)}.")

    def _held_rate(self) -> float:
        return self.max_false_alarm_rate or self.max_missed_rate or 0.0

    @property
    def kind_(self) -> str:
        return self.model_.kind

    @property
    def roles_(self) -> dict[str, str]:
        """How each column of the training table was taken. An item or a ratio is a "number"."""
        others = self.features_.others.roles if self.features_.others else {}
        return {**self.features_.roles, **others}

    def describe_origin(self) -> str:
        """What kind of model this is and what it learned from, in words."""
        until = f", up to {self.last_year_}" if self.last_year_ else ""
        rows = f"{self.n_rows_:,} firm-years with {self.n_failed_:,} failures{until}"
        return f"{self.model_.title}, fitted on {rows}"

    def read(self, X: Any) -> Statements:
        """`X` as statements, with the mapping of the fit. It must have what the model needs."""
        self._require_fitted()
        if not isinstance(X, Statements):
            X = Statements(X, learned=self.features_.mapping)
        names = self.features_.figures
        for columns in self.model_.needs(self.features_):
            lacks = [X.lacking(names[at : at + 1], needs_past=False) for at in columns]
            if all(lacks):
                raise InputError(
                    f"The statements lack {listed(list(map(words, lacks[0])))}, which the model "
                    f"needs. Name its column in a mapping, as in --map 'X1={words(lacks[0][0])}'."
                )
        return X

    def other_columns(self, statements: Statements) -> list[str]:
        """The columns that it looks at, beside those of items and ratios."""
        return self.features_.others.names if self.features_.others else []

    def _read(self, X: Any) -> np.ndarray:
        statements = self.read(X)
        return self.features_.values(statements, type(self).__name__)

    def evidence(self, values: np.ndarray) -> np.ndarray:
        """The log likelihood ratio of failure, which no base rate changes."""
        return map_blocks(self.model_.evidence, values, self.n_jobs, block_cells=1 << 20)

    @property
    def rate_in_force(self) -> float:
        """The share of firm-years that fail, as the probabilities assume it."""
        self._check_settings()
        if (self.base_rate or self.cost) and not self.model_.gives_probability:
            raise InputError("A base rate or a cost needs a model that learned from failures.")
        return self.base_rate or self.failure_rate_

    def chance(self, evidence: Any) -> Any:
        """The probability of failure. A one-class detector gives 1 less its p-value instead."""
        return self.model_.chance(evidence, self.rate_in_force)

    @property
    def cut_(self) -> float:
        """Firms whose evidence is above this get a warning."""
        if self.held_cut_ is not None:
            return self.held_cut_
        if self.cost is None:
            return self.model_.default_cut()
        return float(-np.log(self.cost) - logit(self.rate_in_force))

    def warns(self, values: np.ndarray, evidence: np.ndarray) -> np.ndarray:
        """Whether each row, with this evidence, gets a warning."""
        is_default = self.held_cut_ is None and self.cost is None
        return evidence > (self.model_.default_cuts(values) if is_default else self.cut_)

    @property
    def threshold_(self) -> float:
        """The probability above which a firm gets a warning. It follows `base_rate` and `cost`."""
        return float(self.chance(self.cut_))

    def describe_threshold(self) -> str:
        """When a firm gets a warning, in words."""
        goal = self.model_.default_goal()
        if rate := self._held_rate():
            errors = "false alarms" if self.max_missed_rate is None else "missed failures"
            goal = f"holds {errors} to {100 * rate:g}% with {1 - RISK:.0%} confidence"
        elif self.cost is not None:
            goal = f"costs least if a missed failure is worth {self.cost:g} false alarms"
        return self.model_.describe_cut(self.cut_, self.rate_in_force) + (
            goal and f", which {goal}"
        )

    def predict_proba(self, X: Any) -> np.ndarray:
        """The probability of each class, in the order of `classes_`."""
        values = self._read(X)
        chance = self.chance(self.evidence(values))
        return np.column_stack([1 - chance, chance] if self.failed_class_ else [chance, 1 - chance])

    def predict(self, X: Any) -> np.ndarray:
        """The label of failure for each firm-year that gets a warning, and else the other."""
        values = self._read(X)
        evidence = self.evidence(values)
        if np.isnan(evidence).any():
            raise InputError(
                f"Row {np.isnan(evidence).argmax() + 1} lacks a figure that the score needs. "
                "`assess` names what each row lacks."
            )
        return self.classes_[np.where(self.warns(values, evidence), 0, 1) ^ self.failed_class_]

    def explain(self, X: Any, top: int = _REASONS) -> list[list[FirmReason]]:
        """For each firm-year, up to `top` figures that raised its risk, strongest first."""
        return self._rank(self._read(X), top)

    def assess(self, X: Any) -> dict[str, np.ndarray]:
        """The columns of a scored file. `score` is higher for riskier firms."""
        return self.assess_rows(self.read(X))

    def assess_rows(self, statements: Statements, explained: Any = False) -> dict[str, np.ndarray]:
        """As `assess`. Sound rows get reasons too where they are marked in `explained`."""
        values = self._read(statements)
        evidence = self.judge(values)
        warned, undefined = self.warns(values, evidence), np.isnan(evidence)
        verdicts = np.array([SOUND, WARNING, UNDEFINED], dtype=object)[warned + 2 * undefined]
        reasons, notes = tell_gaps(
            statements, self.features_, values, undefined, self.model_.does_without
        )
        rows = np.flatnonzero((warned | explained) & ~undefined)
        ranked: list[Any] = self._rank(values[rows], _REASONS, ~warned[rows])
        reasons[rows] = list(map(Reasons, ranked))
        results = {"verdict": verdicts, **self.figures(evidence), "score": evidence}
        results |= {"reasons": reasons, **self.outlook(evidence)}
        return results | {"notes": notes}

    def judge(self, values: np.ndarray) -> np.ndarray:
        """The evidence, or NaN for a row that lacks too much to be judged."""
        evidence = self.evidence(values)
        doubtful = self.model_.cannot_judge(
            self.features_, np.isnan(values), self.warns(values, evidence)
        )
        return np.where(doubtful, np.nan, evidence)

    def figures(self, evidence: np.ndarray) -> dict[str, np.ndarray]:
        """The probability, or what stands in its place, and any figures of the model's own."""
        chances = {"probability": self.chance(evidence)} if self.model_.gives_probability else {}
        return chances | self.model_.figures(evidence)

    def yearly_chance(self, evidence: np.ndarray) -> np.ndarray:
        """The probability of failing within a year, which sets the grade."""
        if self.hazards_ is None or is_yearly(self.hazards_):
            return self.chance(evidence)
        return cumulative(self.hazards_, evidence, self.rate_in_force)[0]

    def outlook(self, evidence: np.ndarray) -> dict[str, np.ndarray]:
        """The grade, and the probability of failing within each number of years."""
        if not self.model_.gives_probability:
            return {}
        results = {"grade": grade(self.yearly_chance(evidence))}
        if self.hazards_ is not None:
            chances = enumerate(cumulative(self.hazards_, evidence, self.rate_in_force), 1)
            results |= {
                f"probability_{n}y": one for n, one in chances if n > is_yearly(self.hazards_)
            }
        return results

    def _rank(self, values: np.ndarray, top: int, sound: Any = None) -> list[list[FirmReason]]:
        if not len(values):
            return []
        push = partial(self.model_.pushes, usual=self.sound_range_[1])
        return rank_figures(
            self.features_, values, push, self.sound_range_, top, sound, self.n_jobs
        )

    def __sklearn_is_fitted__(self) -> bool:
        return "held_cut_" in vars(self)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def _check_state(self) -> None:
        require(type(self.features_) is FirmFeatures, "features")
        width = len(self.features_.names)
        require(isinstance(self.model_, Rater) and self.model_.fits(width), "model")
        require(self.sound_range_.shape == (3, width), "ranges")
        require(self.classes_.shape == (2,) and self.failed_class_ in (0, 1), "classes")
        require(0 <= self.failure_rate_ < 1, "rates")
        require(self.hazards_ is None or self.hazards_.shape == (N_YEARS, 2), "hazards")
        require(self.held_cut_ is None or isinstance(self.held_cut_, float), "threshold")
