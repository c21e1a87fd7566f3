"""What the models of firms share: labels, the base rate, the threshold and the reasons."""

import math
from collections.abc import Mapping
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from scipy.special import expit, logit

from nonself.base.classifier import BaseClassifier
from nonself.base.reasons import join_reasons, spell
from nonself.checks.errors import InputError
from nonself.checks.settings import check_amount
from nonself.distress.models.features import FirmFeatures
from nonself.distress.models.labels import Labels, read_labels
from nonself.distress.models.splits import firm_codes, one_row_of_each
from nonself.distress.scoring.classic import UNDEFINED
from nonself.distress.statements.statements import Statements
from nonself.kernels.threads import map_blocks
from nonself.persist.archive import require
from nonself.stats.calibration import neyman_pearson_threshold

if TYPE_CHECKING:
    from sklearn.utils import Tags

WARNING, SOUND = "warning", "sound"

_RISK = 0.05  # the chance that a rate which is held is exceeded after all
_STATISTICS_CELLS = 2_000_000
_MOST_HELD_OUT = 5_000


class FirmReason(NamedTuple):
    """A figure that raised a firm's risk. Half of the sound firms lie from `low` to `high`."""

    figure: str
    value: float | str | None
    low: float | str | None
    high: float | str | None

    def __str__(self) -> str:
        return f"{self.figure} {spell(self.value, 3)} (sound firms: {_usual(self.low, self.high)})"


@lru_cache(maxsize=1_024)
def _usual(low: float | str | None, high: float | str | None) -> str:
    return f"most often {low}" if isinstance(low, str) else f"{spell(low, 3)} to {spell(high, 3)}"


class Sample(NamedTuple):
    """Firm-years to learn from. `firms` are numbered; `years` is None if there are none."""

    values: np.ndarray
    failed: np.ndarray
    firms: np.ndarray
    years: np.ndarray | None

    def take(self, rows: np.ndarray) -> "Sample":
        years = None if self.years is None else self.years[rows]
        return Sample(self.values[rows], self.failed[rows], self.firms[rows], years)


class RiskModel(BaseClassifier):
    """A model holds only its own idea, in `_choose_features`, `_learn` and `_log_odds`."""

    mapping: Mapping[str, str] | None
    failed: Any
    horizon: int | None
    base_rate: float | None
    cost: float | None
    max_false_alarm_rate: float | None
    max_missed_rate: float | None

    def _choose_features(self, statements: Statements) -> FirmFeatures:
        raise NotImplementedError

    def _learn(self, sample: Sample, rng: np.random.Generator) -> None:
        raise NotImplementedError

    def _log_odds(self, values: np.ndarray) -> np.ndarray:
        """The log odds of failure, were failures as common as in the rows learned from."""
        raise NotImplementedError

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn from statements or ratios. `y` holds the labels, or names their column in `X`."""
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)
        self._check_settings()
        statements = X if isinstance(X, Statements) else Statements(X, self.mapping)
        labels = read_labels(statements, y, self.failed, self.horizon)
        self.classes_, self.failed_class_ = labels.classes, labels.failed_class
        self.label_column_ = labels.column
        features = self._choose_features(statements)
        sample = learnable(statements, features, labels)
        self.fit_sample(features, sample)
        self._review(statements, labels.known, sample)
        self.n_features_in_ = statements.columns.width
        if statements.columns.names is not None:
            self.feature_names_in_ = np.array(statements.columns.names, dtype=object)
        return self

    def fit_sample(self, features: FirmFeatures, sample: Sample) -> Self:
        """The part of `fit` that follows the reading, for fitting one table many times."""
        rng, self.features_ = self._rng(), features
        self.n_rows_, self.failure_rate_ = len(sample.failed), float(sample.failed.mean())
        last = np.nan if sample.years is None else np.fmax.reduce(sample.years)
        self.last_year_ = None if np.isnan(last) else int(last)
        self.sound_range_ = _quartiles(sample.values[~sample.failed], features, rng)
        held = self._hold_out(sample, rng)
        learned = sample.take(~np.isin(sample.firms, sample.firms[held])) if len(held) else sample
        self.learned_rate_ = float(learned.failed.mean())
        self._learn(learned, rng)
        self.held_cut_ = None
        if len(held):
            evidence = self.evidence(sample.values[held])
            evidence = evidence[~np.isnan(evidence)]
            if self.max_missed_rate is None:
                self.held_cut_ = neyman_pearson_threshold(evidence, self._held_rate(), _RISK)
            else:
                cut = -neyman_pearson_threshold(-evidence, self._held_rate(), _RISK)
                self.held_cut_ = float(np.nextafter(cut, -np.inf))
        self._settle()
        return self

    def _settle(self) -> None:
        """Finish a fit, once the threshold is known."""

    def _review(self, statements: Statements, known: np.ndarray, sample: Sample) -> None:
        """Look over the training rows for what the user should be told."""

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

    def _hold_out(self, sample: Sample, rng: np.random.Generator) -> np.ndarray:
        """Independent rows on which to hold a rate: one each of firms that are not learned."""
        if not (rate := self._held_rate()):
            return np.zeros(0, dtype=np.intp)
        of_failed = self.max_missed_rate is not None
        rows = one_row_of_each(sample.firms, np.flatnonzero(sample.failed == of_failed), rng)
        needed = math.ceil(math.log(_RISK) / math.log1p(-rate))
        if 2 * needed > len(rows):
            raise InputError(
                f"Holding that rate at {rate:g} with {1 - _RISK:.0%} confidence needs at least "
                f"{2 * needed:,} {'failed' if of_failed else 'sound'} firms, half of them to set "
                f"the threshold. There are {len(rows):,}: give more firms or a higher rate."
            )
        return rows[: max(needed, min(len(rows) // 4, _MOST_HELD_OUT))]

    def read(self, X: Any) -> Statements:
        """`X` as statements, with the mapping of the fit."""
        self._require_fitted()
        if isinstance(X, Statements):
            return X
        return Statements(X, self.features_.mapping, strict=False)

    def _read(self, X: Any) -> np.ndarray:
        statements = self.read(X)
        return self.features_.values(statements, type(self).__name__)

    def evidence(self, values: np.ndarray) -> np.ndarray:
        """The log likelihood ratio of failure, which no base rate changes."""
        return self._log_odds(values) - logit(self.learned_rate_)

    def chance(self, evidence: Any) -> Any:
        """Bayes' rule: the probability of failure at the base rate in force."""
        self._check_settings()
        return expit(evidence + logit(self.base_rate or self.failure_rate_))

    @property
    def cut_(self) -> float:
        """Firms whose evidence is above this get a warning."""
        if self.held_cut_ is not None:
            return self.held_cut_
        if self.cost is None:
            return 0.0  # the two error rates sum to the least where both classes are as likely
        return float(-np.log(self.cost) - logit(self.base_rate or self.failure_rate_))

    @property
    def threshold_(self) -> float:
        """The probability above which a firm gets a warning. It follows `base_rate` and `cost`."""
        return float(self.chance(self.cut_))

    def describe_threshold(self) -> str:
        """When a firm gets a warning, in words."""
        return f"a probability above {100 * self.threshold_:.3g}%, {self._describe_goal()}"

    def _describe_goal(self) -> str:
        if rate := self._held_rate():
            errors = "false alarms" if self.max_missed_rate is None else "missed failures"
            return f"which holds {errors} to {100 * rate:g}% with {1 - _RISK:.0%} confidence"
        if self.cost is not None:
            return f"which costs least if a missed failure is worth {self.cost:g} false alarms"
        return "which minimises the sum of the missed-failure and false-alarm rates"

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
        return self.classes_[np.where(evidence > self.cut_, 0, 1) ^ self.failed_class_]

    def explain(self, X: Any, top: int = 3) -> list[list[FirmReason]]:
        """For each firm-year, up to `top` figures that raised its risk, strongest first."""
        return self._reasons(self._read(X), top)

    def assess(self, X: Any) -> dict[str, np.ndarray]:
        """The columns of a scored file. `score` is higher for riskier firms."""
        statements = self.read(X)
        values = self._read(statements)
        evidence = np.where(self._is_undefined(values), np.nan, self.evidence(values))
        warned, undefined = evidence > self.cut_, np.flatnonzero(np.isnan(evidence))
        verdicts = np.array([SOUND, WARNING], dtype=object)[warned.astype(np.intp)]
        reasons = np.full(len(values), "", dtype=object)
        reasons[warned] = list(map(join_reasons, self._reasons(values[warned], 3)))
        verdicts[undefined] = UNDEFINED
        reasons[undefined] = self._lacks(statements, undefined)
        return {"verdict": verdicts, **self.figures(evidence), "reasons": reasons}

    def figures(self, evidence: np.ndarray) -> dict[str, np.ndarray]:
        """The columns of numbers that `assess` gives for this evidence."""
        return {"probability": self.chance(evidence), "score": evidence}

    def _is_undefined(self, values: np.ndarray) -> np.ndarray:
        return np.isnan(values).any(axis=1)

    def _lacks(self, statements: Statements, rows: np.ndarray) -> Any:
        return statements.why_undefined(self.features_.figures, rows).array()

    def _pushes(self, values: np.ndarray) -> np.ndarray:
        """How much lower the risk would be, were each column that of the middle sound firm."""
        pushes, risk = np.zeros(values.shape), self._log_odds(values)
        changed = values.copy()
        for at in self._used_columns():
            changed[:, at] = np.where(np.isnan(values[:, at]), np.nan, self.sound_range_[1, at])
            pushes[:, at] = risk - self._log_odds(changed)
            changed[:, at] = values[:, at]
        return pushes

    def _used_columns(self) -> Any:
        return range(len(self.features_.names))

    def _reasons(self, values: np.ndarray, top: int) -> list[list[FirmReason]]:
        if not len(values):
            return []
        low, _, high = self.sound_range_
        pushes = np.nan_to_num(map_blocks(self._pushes, values, block_cells=1 << 20))
        # A figure that is usual among sound firms explains nothing, unless no other does.
        unusual = np.where((values >= low) & (values <= high), 0, pushes)
        pushes = np.where((unusual > 0).any(axis=1, keepdims=True) | (low == high), unusual, pushes)
        order = np.argsort(-pushes, axis=1, kind="stable")[:, :top]
        sizes = np.take_along_axis(pushes, order, axis=1)
        counts = (sizes > np.maximum(0.1 * sizes[:, :1], 0)).sum(axis=1).tolist()
        labels, decode = self.features_.labels, self.features_.decode
        ranges = [(decode(at, low[at]), decode(at, high[at])) for at in range(len(labels))]
        seen = np.take_along_axis(values, order, axis=1).tolist()
        return [
            [
                FirmReason(labels[at], decode(at, cell), *ranges[at])
                for at, cell in zip(places[:count], cells, strict=False)
            ]
            for places, cells, count in zip(order.tolist(), seen, counts, strict=True)
        ]

    def __sklearn_is_fitted__(self) -> bool:
        return "held_cut_" in vars(self)

    def __sklearn_tags__(self) -> "Tags":
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def _check_state(self) -> None:
        require(type(self.features_) is FirmFeatures, "features")
        require(self.sound_range_.shape == (3, len(self.features_.names)), "ranges")
        require(self.classes_.shape == (2,) and self.failed_class_ in (0, 1), "classes")
        require(0 <= self.failure_rate_ < 1 and 0 <= self.learned_rate_ < 1, "rates")
        require(self.held_cut_ is None or isinstance(self.held_cut_, float), "threshold")


def learnable(statements: Statements, features: FirmFeatures, labels: Labels) -> Sample:
    """The rows whose outcome is known. The others still serve as someone's year before."""
    firms = firm_codes(statements.firms, statements.n_rows)
    sample = Sample(features.values(statements), labels.failed, firms, statements.years)
    return sample if labels.known.all() else sample.take(labels.known)


def _quartiles(sound: np.ndarray, features: FirmFeatures, rng: np.random.Generator) -> np.ndarray:
    """The three quartiles of each column. All three are the commonest of a category."""
    most = max(1_000, _STATISTICS_CELLS // sound.shape[1])
    ordered = np.sort(sound[rng.permutation(len(sound))[:most]], axis=0)
    last = (~np.isnan(ordered)).sum(axis=0) - 1
    places = (np.array([[0.25], [0.5], [0.75]]) * last).round().astype(np.intp)
    quartiles = np.take_along_axis(ordered, places, axis=0)
    quartiles[:, [known is not None for known in features.categories]] = 0
    return quartiles
