"""A Michigan-style, accuracy-based learning classifier system, in its supervised form."""

import os
from typing import Any, Self

import numpy as np
from sklearn.utils.multiclass import check_classification_targets, unique_labels

from nonself.base.classifier import BaseClassifier, read_target
from nonself.checks.settings import check_count, is_auto
from nonself.classifiers.rule_system.ucs_population import BATCH, Population
from nonself.classifiers.rule_system.ucs_rules import Rule, RuleList, compact
from nonself.kernels.threads import BLOCK_CELLS, map_blocks
from nonself.persist.archive import Saved, require

_TRIALS_PER_ROW, _FEWEST_TRIALS, _MOST_TRIALS = 60, 5_000, 500_000
_MOST_TRIAL_CELLS = 150_000_000
_COMPACTION_ROWS = 4_000
_WINDOW = 1_000  # the latest rows of a stream, for replay, the grid and compaction
_REPLAYS = 7


class ClassifierSystem(BaseClassifier):
    """Evolve a population of IF-THEN rules, one row at a time (UCS, of the XCS family).

    Parameters
    ----------
    max_rules : with a number, predict by a list of at most so many rules, which is `rules_`.
        With None the whole population votes, and `rules_` is a summary of it.
    population_size : the most rules that live at once, copies included
    n_trials : the rows shown in `fit`; "auto" is 60 passes, but 5,000 to 500,000 rows, and
        fewer past 300 columns
    n_jobs : threads for predicting
    random_state : the seed

    Attributes
    ----------
    rules_ : a list in which the first rule that matches decides; each prints with `str`
    """

    _saved = Saved("classifier-system", "population_ class_counts_ rule_list_")

    _recent: tuple[np.ndarray, np.ndarray] | None = None
    _rows_since_grid = 0

    def __init__(
        self,
        *,
        max_rules: int | None = None,
        population_size: int = 4_000,
        n_trials: int | str = "auto",
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.max_rules = max_rules
        self.population_size = population_size
        self.n_trials = n_trials
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _fit(self, values: np.ndarray, codes: np.ndarray, rng: np.random.Generator) -> None:
        n_trials = self._count_trials(len(values))
        sample = rng.permutation(len(values))[:_COMPACTION_ROWS]
        self._start(values[sample], rng)
        self.class_counts_ = np.bincount(codes)
        for done in range(0, n_trials, _MOST_TRIALS):  # in parts, so that Ctrl-C is heard
            count = min(_MOST_TRIALS, n_trials - done)
            rows = rng.permutation(len(values))[:count]
            passes = np.tile(np.arange(len(rows)), (-(-count // len(rows)), 1))
            order = rng.permuted(passes, axis=1).ravel()[:count]
            n_new = min(len(rows), len(values) - self.population_.n_rows_seen)
            self.population_.learn(self._levels(values, rows), codes[rows], order, n_new)
        self.rule_list_: RuleList | None = self._compact(values[sample], codes[sample])

    def partial_fit(self, X: Any, y: Any, classes: Any = None) -> Self:
        """Learn from the next rows of a stream, in their order. Old rules that go wrong die out.

        `classes` may name classes that have not come yet. A new class may also just turn up.
        """
        first = not self.__sklearn_is_fitted__()
        values = self._learn_columns(X) if first else self._read(X)
        target = read_target(y, len(values))
        if not len(values):
            return self
        check_classification_targets(target)
        named = unique_labels(target, *([] if classes is None else [classes]))
        if first:
            self.classes_, self.class_counts_ = named, np.zeros(len(named), dtype=np.intp)
            self._start(values[:_WINDOW], self._rng())
        self._admit_classes(named)
        codes = self.classes_.searchsorted(target)
        self.class_counts_ += np.bincount(codes, minlength=len(self.classes_))
        for start in range(0, len(values), _WINDOW):
            self._follow(values[start : start + _WINDOW], codes[start : start + _WINDOW])
        self.rule_list_ = None  # compacted when it is next needed
        return self

    @property
    def rules_(self) -> list[Rule]:
        self._require_fitted()
        return self._rule_list().spell(self.population_, self.schema_, self.classes_)

    def describe(self) -> str:
        """The rules as text, a line each."""
        return "\n".join(
            f"{rule}  [{rule.support:.0%} of rows, {rule.confidence:.0%} right]"
            for rule in self.rules_
        )

    def assess(self, X: Any) -> dict[str, np.ndarray]:
        """The columns of a scored file. With `max_rules`, `reasons` is the rule that decided."""
        columns = super().assess(X)
        if self.max_rules is not None:
            texts = np.array([str(rule) for rule in self.rules_], dtype=object)
            columns["reasons"] = texts[map_blocks(self._deciders, self._read(X), self.n_jobs)]
        return columns

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fitted model, which holds no rows, to a file that `nonself.load` reads."""
        self._require_fitted()
        self._rule_list()
        super().save(path)

    def _probabilities(self, values: np.ndarray) -> np.ndarray:
        if self.max_rules is not None:
            return self._rule_list().probabilities()[self._deciders(values)]
        votes = self.population_.votes(values, len(self.classes_))
        votes += 1e-3 * (self.class_counts_ + 1) / (self.class_counts_.sum() + 1)
        return votes / votes.sum(axis=1, keepdims=True)

    def _block_cells(self) -> int:
        return max(BLOCK_CELLS, BATCH * len(self.schema_.names))

    def _levels(self, values: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """The levels of some `rows`, with no copy of all their values."""
        size = BLOCK_CELLS // values.shape[1]
        return map_blocks(lambda some: self.population_.levels(values[some]), rows, None, size)

    def _deciders(self, values: np.ndarray) -> np.ndarray:
        return self._rule_list().deciders(self.population_.levels(values))

    def _start(self, values: np.ndarray, rng: np.random.Generator) -> None:
        if self.max_rules is not None:
            check_count("max_rules", self.max_rules)
        check_count("population_size", self.population_size, 10)
        self._recent, self._rows_since_grid = None, 0
        self.population_ = Population(values, self.schema_.n_categories, self.population_size, rng)

    def _count_trials(self, n_rows: int) -> int:
        if is_auto(self.n_trials):
            most = min(_MOST_TRIALS, _MOST_TRIAL_CELLS // len(self.schema_.names))
            return max(min(_TRIALS_PER_ROW * n_rows, most), _FEWEST_TRIALS)
        check_count("n_trials", self.n_trials)
        return int(self.n_trials)

    def _admit_classes(self, named: np.ndarray) -> None:
        classes = unique_labels(self.classes_, named)
        moved, counts = classes.searchsorted(self.classes_), np.zeros(len(classes), dtype=np.intp)
        counts[moved] = self.class_counts_
        self.population_.rules["label"] = moved[self.population_.rules["label"]]
        if self._recent is not None:
            self._recent = self._recent[0], moved[self._recent[1]]
        self.classes_, self.class_counts_ = classes, counts

    def _follow(self, values: np.ndarray, codes: np.ndarray) -> None:
        """Show each new row, and after it some of the rows before it, the latest most often."""
        population, n_new = self.population_, len(values)
        old_values, old_codes = self._recent or (values[:0], codes[:0])
        values, codes = np.concatenate([old_values, values]), np.concatenate([old_codes, codes])
        self._recent = values[-_WINDOW:], codes[-_WINDOW:]
        self._rows_since_grid += n_new
        if self._rows_since_grid >= min(_WINDOW, (population.n_rows_seen + n_new) / 2):
            population.regrid(self._recent[0])
            self._rows_since_grid = 0
        rng = np.random.default_rng(population.counters.view(np.uint64))
        newest = np.arange(len(old_codes), len(codes))[:, None]
        back = rng.random((n_new, _REPLAYS)) ** 2 * np.minimum(newest + 1, _WINDOW)
        order = np.hstack([newest, newest - back.astype(np.intp)]).ravel()
        shown, order = np.unique(order, return_inverse=True)
        population.learn(population.levels(values[shown]), codes[shown], order, n_new)

    def _rule_list(self) -> RuleList:
        if self.rule_list_ is None:
            assert self._recent is not None
            self.rule_list_ = self._compact(*self._recent)
        return self.rule_list_

    def _compact(self, values: np.ndarray, codes: np.ndarray) -> RuleList:
        truth = (codes[:, None] == np.arange(len(self.classes_))).astype(np.float32)
        return compact(self.population_, self.population_.levels(values), truth, self.max_rules)

    def _check_state(self) -> None:
        population, n_classes = self.population_, len(self.classes_)
        kinds = [cuts is None for cuts in population.cuts]
        require(kinds == (self.schema_.n_categories > 0).tolist(), "columns")
        require(population.rules["label"].max() < n_classes == len(self.class_counts_), "classes")
        rules = self.rule_list_
        require(rules and rules.counts.shape[1] == n_classes, "rule list")
        require(rules and rules.bounds.shape[1:] == population.bounds.shape[1:], "rule list")

    def __sklearn_is_fitted__(self) -> bool:
        return "rule_list_" in vars(self)
