"""A supervised classifier whose detectors look through receptors found by clonal selection."""

from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from nonself.base.classifier import BaseClassifier
from nonself.checks.errors import InputError
from nonself.checks.settings import check_count
from nonself.classifiers.boosted.lineage import STAGE, Lineage
from nonself.classifiers.boosted.receptors import find_twins, spell_receptor
from nonself.data.columns import factorize
from nonself.data.encoding import Encoder
from nonself.kernels.compiling import kernel
from nonself.kernels.threads import count_workers, map_blocks
from nonself.persist.archive import Saved, require
from nonself.stats.splits import deal_folds

MAX_CLASSES = 100

_MOST_ROWS = 100_000
_MOST_CELLS = 10_000_000
_ROWS_IN_ALL_LINEAGES = 160_000
_CELLS_IN_ALL_LINEAGES = 40_000_000
_MAJORITY_FOR_EACH_OTHER = 25
_FEWEST_OF_MAJORITY = 5_000
_MOST_STAGES = 20
_RECEPTOR_FOLDS = 4
_MOST_PERIODS = 40
_PERIOD_PRIOR = 5
_USUAL_TRUST = 1 / 3
_PULL_TO_USUAL = 20.0
# A block and its nearness to the cells stay in cache. A power of two would crowd its lines.
_BLOCK_ROWS, _BLOCK_CELLS = 1_000, 600_000
_TURNED_ROWS = 16  # they fill a cache line of each column
_LARGEST = 1e30  # leaves float32 room for a sum of three


class ImmuneClassifier(BaseClassifier):
    """Classify rows by their columns and by combinations of them that clonal selection finds.

    The rows are dealt into folds, and a lineage is raised on each fold's complement. It searches
    for receptors, such as `a / b` or `(a - b) * c`, then fits boosted trees, a forest and memory
    cells on the columns and receptors. The rows that each lineage did not see decide when boosting
    stops, how far each kind of detector is trusted, and the calibration of the probabilities.

    Parameters
    ----------
    n_receptors : the most receptors that a lineage keeps; 0 turns the search off
    n_generations : generations of cloning and mutation in each search
    n_lineages : the number of folds, and of lineages. Past 20,000 rows or 5 million cells fewer
        are raised, down to 2.
    missing_as_evidence : whether a cell's being empty may count for or against a class
    n_jobs : threads; None is one, -1 is every core
    random_state : the seed

    Attributes
    ----------
    receptors_ : the formulas found, those that most lineages share first
    trust_ : the weights of the boosted trees, the forest and the memory cells
    """

    _saved = Saved("immune-classifier", "encoder_ watched_ lineages_ trust_ bias_")

    def __init__(
        self,
        *,
        n_receptors: int = 48,
        n_generations: int = 20,
        n_lineages: int = 8,
        missing_as_evidence: bool = False,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.n_receptors = n_receptors
        self.n_generations = n_generations
        self.n_lineages = n_lineages
        self.missing_as_evidence = missing_as_evidence
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: Any, groups: Any = None, times: Any = None) -> Self:
        """Learn the classes `y`.

        Rows that share a value of `groups` are always held out together. With `times`, a number
        for each row, a receptor must prove itself in a period other than those it learned from.
        """
        self.fit_held_out(X, y, groups, times)
        return self

    def fit_held_out(self, X: Any, y: Any, groups: Any = None, times: Any = None) -> np.ndarray:
        """Fit, and give each row's probabilities from the lineage that did not learn from it.

        They are NaN for the rows of a long table that no lineage held out.
        """
        check_count("n_receptors", self.n_receptors, least=0)
        check_count("n_generations", self.n_generations, least=0)
        check_count("n_lineages", self.n_lineages, least=2)
        values = self._learn_columns(X)
        codes = self._learn_classes(y, len(values))
        if not 2 <= len(self.classes_) <= MAX_CLASSES:
            raise InputError(
                f"y has {len(self.classes_)} class(es); there must be from 2 to {MAX_CLASSES}."
            )
        for name, given in (("groups", groups), ("times", times)):
            if given is not None and len(given) != len(values):
                raise InputError(f"X has {len(values)} rows, but {name} has {len(given)}.")
        rng = self._rng()
        times = None if times is None else np.asarray(times, dtype=np.float64)
        rows = _thin(codes, times, min(_MOST_ROWS, _MOST_CELLS // values.shape[1]), rng)
        groups = None if groups is None else factorize(np.asarray(groups)[rows])[0]
        times = None if times is None else times[rows]
        logits = np.full((len(codes), len(self.classes_)), np.nan)
        logits[rows] = self._raise_lineages(values[rows], codes[rows], groups, times, rng)
        # Thinning changed the classes' shares by a known amount.
        self.bias_ += np.log(np.bincount(codes) / np.bincount(codes[rows]))
        return softmax(logits + self.bias_, axis=1)

    def _raise_lineages(
        self,
        values: np.ndarray,
        codes: np.ndarray,
        groups: np.ndarray | None,
        times: np.ndarray | None,
        rng: np.random.Generator,
    ) -> np.ndarray:
        self.encoder_ = Encoder(values, self.schema_, "none")
        self.watched_ = np.flatnonzero(np.isnan(values).any(axis=0) & self.missing_as_evidence)
        columns = self._columns(values)
        numbers = columns[: len(self.encoder_.numbers)]
        varied = np.flatnonzero(np.fmax.reduce(numbers, axis=1) > np.fmin.reduce(numbers, axis=1))
        usable = np.setdiff1d(varied, [second for _, second in find_twins(numbers)]).astype(np.intp)
        folds = deal_folds(codes, groups, self.n_lineages, rng)
        # Lineages raised on many rows agree, so fewer of them say as much.
        n_raised = max(
            2, min(_ROWS_IN_ALL_LINEAGES // len(codes), _CELLS_IN_ALL_LINEAGES // values.size)
        )
        held = [np.flatnonzero(folds == fold) for fold in np.unique(folds)[:n_raised]]
        periods = _periods(np.zeros(len(codes)) if times is None else times, _RECEPTOR_FOLDS)
        if len(np.unique(periods)) < _RECEPTOR_FOLDS - 1:
            periods = deal_folds(codes, groups, _RECEPTOR_FOLDS, rng)
        search = min(self.n_receptors, 4 * len(usable)), self.n_generations

        def raise_one(out: np.ndarray, seed: int) -> Lineage:
            rows = np.delete(np.arange(len(codes)), out)
            training = columns.take(rows, axis=1), codes[rows], len(self.classes_), usable
            own = np.random.default_rng(seed)
            return Lineage(*training, periods[rows].astype(np.uint32), *search, own)

        with ThreadPoolExecutor(count_workers(self.n_jobs)) as pool:
            lineages = list(pool.map(raise_one, held, rng.integers(1 << 62, size=len(held))))
            unseen = [
                one.features(columns.take(rows, axis=1))
                for one, rows in zip(lineages, held, strict=True)
            ]
            truth = codes[np.concatenate(held)]
            _boost_together(lineages, unseen, truth, pool)
        opinions = np.concatenate(
            list(map(Lineage.opinions, lineages, unseen, strict=True)), axis=2
        )
        self.trust_, self.bias_ = _blend(opinions, truth)
        self.lineages_ = lineages
        logits = np.full((len(codes), len(self.classes_)), np.nan)
        logits[np.concatenate(held)] = _logits(np.tensordot(self.trust_, opinions, 1))
        return logits

    @property
    def receptors_(self) -> list[str]:
        names = [self.schema_.names[column] for column in self.encoder_.numbers]
        found = Counter(
            spell_receptor(genes, names) for lineage in self.lineages_ for genes in lineage.genes
        )
        return [formula for formula, _ in found.most_common()]

    def contributions(self, X: Any, label: Any) -> np.ndarray:
        """For each row and learned column, its push on the boosted log odds of the class `label`.

        A receptor's push is shared equally among its columns.
        """
        values = self._read(X)
        if label not in self.classes_:
            raise InputError(f"{label!r} is not one of the classes.")
        code = self.classes_.tolist().index(label)
        output, sign = (0, 2 * code - 1) if len(self.classes_) == 2 else (code, 1)

        def push(block: np.ndarray) -> np.ndarray:
            credit = np.zeros((self.lineages_[0].width, len(block)))
            for lineage, features in self._features(block):
                credit += lineage.credit(features, output)
            pushes = self.encoder_.by_column(credit[: self.encoder_.n_dims].T)
            pushes[:, self.watched_] += credit[self.encoder_.n_dims :].T
            return pushes * (sign / len(self.lineages_))

        return map_blocks(push, values, self.n_jobs, self._block_cells())

    def _block_cells(self) -> int:
        return min(_BLOCK_ROWS * len(self.schema_.names), _BLOCK_CELLS)

    def _probabilities(self, values: np.ndarray) -> np.ndarray:
        opinions = np.mean([one.opinions(seen) for one, seen in self._features(values)], axis=0)
        return softmax(_logits(np.tensordot(self.trust_, opinions, 1)) + self.bias_, axis=1)

    def _features(self, values: np.ndarray) -> Iterator[tuple[Lineage, np.ndarray]]:
        """Each lineage with its features, which those of the next overwrite."""
        room = self._columns(values, max(len(one.genes) for one in self.lineages_))
        return ((one, one.features_in(room)) for one in self.lineages_)

    def _columns(self, values: np.ndarray, n_spare: int = 0) -> np.ndarray:
        """Numbers as they are, a flag for each category, and a flag for each watched gap."""
        encoder = self.encoder_
        width = encoder.n_dims + len(self.watched_)
        columns = np.empty((width + n_spare, len(values)), np.float32)
        places = np.arange(values.shape[1])[encoder.numbers]  # the kernel checks no bounds
        _turn(values, places, columns)
        if len(encoder.categories):
            start = len(encoder.numbers)
            empty = np.isnan(values)[:, encoder.source[start:]]
            flags = np.where(empty, np.nan, encoder.transform(values)[:, start:])
            columns[start : encoder.n_dims] = flags.T
        columns[encoder.n_dims : width] = np.isnan(values[:, self.watched_]).T
        return columns

    def __sklearn_is_fitted__(self) -> bool:
        return "lineages_" in vars(self)

    def _check_state(self) -> None:
        width = self.encoder_.n_dims + len(self.watched_)
        require(self.lineages_ and all(type(one) is Lineage for one in self.lineages_), "lineages")
        require(all(lineage.width == width for lineage in self.lineages_), "width")
        outputs = 1 if len(self.classes_) == 2 else len(self.classes_)
        require(all(len(lineage.start) == outputs for lineage in self.lineages_), "outputs")
        require(self.trust_.shape == (3,) and self.bias_.shape == self.classes_.shape, "blend")


@kernel
def _turn(values: np.ndarray, places: np.ndarray, columns: np.ndarray) -> None:
    """Copy the columns of `values` at `places` to the first rows of `columns`, within bounds."""
    for start in range(0, len(values), _TURNED_ROWS):
        for at in range(len(places)):
            for row in range(start, min(start + _TURNED_ROWS, len(values))):
                value = values[np.uintp(row), np.uintp(places[at])]
                is_far = abs(value) > _LARGEST
                columns[at, np.uintp(row)] = np.copysign(_LARGEST, value) if is_far else value


def _thin(
    codes: np.ndarray, times: np.ndarray | None, most: int, rng: np.random.Generator
) -> np.ndarray:
    """The rows to learn from. More of an overwhelming class would cost time and teach nothing."""
    counts = np.bincount(codes)
    largest = int(counts.max())
    others = len(codes) - largest
    limit = min(largest, max(_MAJORITY_FOR_EACH_OTHER * others, _FEWEST_OF_MAJORITY))
    while np.minimum(counts, limit).sum() > most and limit > 100:
        limit = int(0.95 * limit)
    lots, is_common = rng.exponential(size=len(codes)), codes == counts.argmax()
    if times is not None:
        # Matching each period's share keeps the model from learning which periods were bad.
        periods = _periods(times, _MOST_PERIODS)
        n_rare, n_common = (np.bincount(periods, rows) for rows in (~is_common, is_common))
        odds = (n_rare + _PERIOD_PRIOR) / (n_common + _PERIOD_PRIOR * counts.max() / others)
        lots[is_common] /= odds[periods[is_common]]
    order = np.argsort(lots)
    return np.sort(np.concatenate([order[codes[order] == at][:limit] for at in range(len(counts))]))


def _periods(times: np.ndarray, most: int) -> np.ndarray:
    """Up to `most` spans of time with about as many rows each. Unknown times come last."""
    ordered = np.sort(times)
    cuts = np.unique(ordered[len(times) * np.arange(1, most) // most])
    return cuts.searchsorted(times)


def _boost_together(
    lineages: list[Lineage], unseen: list[np.ndarray], truth: np.ndarray, pool: ThreadPoolExecutor
) -> None:
    """Boost every lineage until the loss on the rows that they did not see stops falling."""
    margins = [
        one.start.repeat(rows.shape[1], 1) for one, rows in zip(lineages, unseen, strict=True)
    ]
    losses: list[float] = []
    while len(losses) < _MOST_STAGES and (not losses or np.argmin(losses) >= len(losses) - 2):
        list(pool.map(Lineage.boost, lineages))
        for lineage, rows, margin in zip(lineages, unseen, margins, strict=True):
            margin += lineage.boosted.total(rows, slice(-STAGE, None))
        chances = log_softmax(_logits(np.hstack(margins)), axis=1)
        losses.append(-chances[np.arange(len(truth)), truth].sum())
    for lineage in lineages:
        lineage.settle(int(np.argmin(losses)) + 1)


def _logits(outputs: np.ndarray) -> np.ndarray:
    """A column for each class, from a row for each output."""
    return (outputs if len(outputs) > 1 else np.vstack([np.zeros_like(outputs), outputs])).T


def _blend(opinions: np.ndarray, truth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The trust in each kind of detector and each class's bias that best fit held-out rows."""
    logits = np.array([_logits(opinion) for opinion in opinions])
    wanted = np.eye(logits.shape[2])[truth]
    prior = np.log(wanted.mean(axis=0))

    def loss(settings: np.ndarray) -> tuple[float, np.ndarray]:
        trust, shift = settings[:3], settings[3:]
        chances = log_softmax(np.tensordot(trust, logits, 1) + prior + shift, axis=1)
        errors = np.exp(chances) - wanted
        # Few rows cannot tell which detector is best, so the three are pulled toward each other.
        apart, overall = trust - trust.mean(), trust.mean() - _USUAL_TRUST
        penalty = _PULL_TO_USUAL * apart @ apart + 3 * overall**2 + shift @ shift / 2
        slope = np.tensordot(logits, errors, 2) + 2 * _PULL_TO_USUAL * apart + 2 * overall
        return penalty - (wanted * chances).sum(), np.append(slope, errors.sum(axis=0) + shift)

    start = np.append(np.full(3, _USUAL_TRUST), np.zeros(len(prior)))
    bounds = [(0.02, None)] * 3 + [(None, None)] * len(prior)
    best = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds).x
    return best[:3], prior + best[3:]
