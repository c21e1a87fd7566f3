"""AIRS2, the artificial immune recognition system (Watkins, Timmis and Boggess 2004)."""

from typing import Any, NamedTuple

import numpy as np

from nonself.checks.errors import InputError
from nonself.checks.settings import check_amount, check_count
from nonself.classifiers.textbook.memory import MemoryClassifier
from nonself.kernels.affinity import HAMMING, distance, pairwise
from nonself.kernels.compiling import vector_kernel
from nonself.persist.archive import Saved

_THRESHOLD_ROWS = 500
_NOISE = 1 << 14
_MOST_POOL_CELLS = 1 << 26


class _Rates(NamedTuple):
    clonal: float
    hypermutation: float
    resources: float
    stimulation: float
    rounds: int
    order: float
    diameter: float
    replacement: float


class AIRS(MemoryClassifier):
    """Learn memory cells in one pass: each row raises clones that compete for resources.

    Parameters
    ----------
    max_cells : once the memory holds this many, a new cell always replaces the one that it beat.
        "auto" is half of the rows, and at most 1,000.
    clonal_rate, hypermutation_rate : a cell of stimulation s makes s * clonal_rate clones, and
        the matched memory cell hypermutation_rate times as many
    resources : what the pool can feed. The least stimulated clones starve.
    stimulation_threshold, max_rounds : the pool evolves until its mean stimulation reaches the
        threshold, or for this many rounds
    affinity_threshold_scalar : a new cell replaces the one that it beat if they are nearer than
        this share of the mean distance between rows
    vote : "learned" gives each cell a fitted strength for each class, fading with distance.
        "nearest" is the paper's vote of the `n_neighbors` nearest cells.
    metric, scaling, n_bins : as for `NegativeSelection`

    Attributes
    ----------
    cells_, cell_classes_ : the memory in scaled units, and each cell's position in `classes_`.
        `cell_table()` gives both in the table's own terms.
    affinity_threshold_ : the mean distance between rows, as a share of the largest possible
    """

    _saved = Saved("airs", "affinity_threshold_")

    def __init__(
        self,
        max_cells: int | str = "auto",
        *,
        clonal_rate: float = 10,
        hypermutation_rate: float = 2,
        resources: float = 150,
        stimulation_threshold: float = 0.9,
        max_rounds: int = 10,
        affinity_threshold_scalar: float = 0.2,
        vote: str = "learned",
        n_neighbors: int = 3,
        metric: str | float = "manhattan",
        scaling: str = "rank",
        n_bins: int = 5,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.max_cells = max_cells
        self.clonal_rate = clonal_rate
        self.hypermutation_rate = hypermutation_rate
        self.resources = resources
        self.stimulation_threshold = stimulation_threshold
        self.max_rounds = max_rounds
        self.affinity_threshold_scalar = affinity_threshold_scalar
        self.vote = vote
        self.n_neighbors = n_neighbors
        self.metric = metric
        self.scaling = scaling
        self.n_bins = n_bins
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _remember(
        self, antigens: np.ndarray, codes: np.ndarray, room: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        check_count("max_rounds", self.max_rounds)
        cell_type, antigens = antigens.dtype, antigens.astype(np.float64, copy=False)
        order, sample = self.space_.order, antigens[-_THRESHOLD_ROWS:]
        box = np.array([antigens.min(axis=0), antigens.max(axis=0)])
        diameter = float(pairwise(box[:1], box[1:], order)[0, 0]) or 1.0
        usual = pairwise(sample, sample, order).sum() / max(1, len(sample) * (len(sample) - 1))
        self.affinity_threshold_ = float(usual / diameter)
        rates = _Rates(
            check_amount("clonal_rate", self.clonal_rate),
            check_amount("hypermutation_rate", self.hypermutation_rate),
            check_amount("resources", self.resources),
            check_amount("stimulation_threshold", self.stimulation_threshold, most=1),
            int(self.max_rounds),
            order,
            diameter,
            check_amount("affinity_threshold_scalar", self.affinity_threshold_scalar) * usual,
        )
        # Survivors are few, since the best of them claim much: this holds them and their clones.
        size = int(
            2 + rates.clonal * rates.hypermutation + (4 + rates.clonal) * (rates.resources + 1)
        )
        if size * antigens.shape[1] > _MOST_POOL_CELLS:
            raise InputError("The pool would be too large: lower clonal_rate or resources.")
        pools = np.empty((2, size, antigens.shape[1]))
        noise = rng.random(_NOISE + 2 * antigens.shape[1])
        n_classes = len(self.classes_)
        cells, classes = _learn(antigens, codes, n_classes, room, rates, box, pools, noise, rng)
        return cells.astype(cell_type, copy=False), classes


@vector_kernel
def _learn(
    antigens: np.ndarray,
    codes: np.ndarray,
    n_classes: int,
    room: int,
    rates: _Rates,
    box: np.ndarray,
    pools: np.ndarray,
    noise: np.ndarray,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    cells, classes, count = antigens[:room].copy(), codes[:room].copy(), n_classes
    earlier, latest = np.full(room, -1), np.arange(n_classes)  # each class's cells, as a chain
    stimulations = np.empty(pools.shape[:2])
    for row in range(n_classes, len(antigens)):
        antigen, code = antigens[row], codes[row]
        cell, matched, gap = latest[code], latest[code], np.inf
        while cell >= 0:
            apart = distance(antigen, cells[cell], rates.order)
            if apart < gap:
                matched, gap = cell, apart
            cell = earlier[cell]
        best = _evolve(antigen, cells[matched], rates, box, pools, stimulations, noise, rng)
        if distance(antigen, best, rates.order) < gap:
            if count < room and distance(best, cells[matched], rates.order) >= rates.replacement:
                matched, classes[count] = count, code
                earlier[count], latest[code] = latest[code], count
                count += 1
            _copy(best, cells[matched])
    return cells[:count].copy(), classes[:count].copy()


@vector_kernel
def _evolve(
    antigen: np.ndarray,
    matched: np.ndarray,
    rates: _Rates,
    box: np.ndarray,
    pools: np.ndarray,
    stimulations: np.ndarray,
    noise: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """Let the clones of the matched cell compete, and give the most stimulated."""
    (pool, spare), (stimulation, ranked) = (pools[0], pools[1]), (stimulations[0], stimulations[1])
    _copy(matched, pool[0])
    stimulation[0] = 1 - distance(antigen, matched, rates.order) / rates.diameter
    size, fertility = 1, rates.clonal * rates.hypermutation
    for _ in range(rates.rounds):
        for parent in range(size):
            n_clones = min(round(stimulation[parent] * fertility), len(pool) - size)
            for clone in range(size, size + n_clones):
                draws = noise[int(rng.random() * _NOISE) :]
                _mutate(pool[parent], pool[clone], 1 - stimulation[parent], box, draws, rates.order)
                stimulation[clone] = (
                    1 - distance(antigen, pool[clone], rates.order) / rates.diameter
                )
            size += max(n_clones, 0)

        least, most = stimulation[:size].min(), stimulation[:size].max()
        kept, claimed, fertility = 0, 0.0, rates.clonal
        while kept < size:
            best = stimulation[:size].argmax()
            share = (stimulation[best] - least) / (most - least) if most > least else 1.0
            claimed += share * rates.clonal
            if kept and claimed > rates.resources:
                break
            _copy(pool[best], spare[kept])
            ranked[kept], stimulation[best] = stimulation[best], -np.inf
            kept += 1
        pool, spare, stimulation, ranked, size = spare, pool, ranked, stimulation, kept
        if stimulation[:size].mean() >= rates.stimulation:
            break
    return pool[0]


@vector_kernel
def _mutate(
    parent: np.ndarray,
    clone: np.ndarray,
    width: float,
    box: np.ndarray,
    draws: np.ndarray,
    order: float,
) -> None:
    """Redraw each gene in a window of `width` around its value, or each symbol with that chance."""
    if order == HAMMING:
        for dim in range(len(clone)):
            symbol = box[0, dim] + np.floor(draws[2 * dim] * (box[1, dim] - box[0, dim] + 1))
            clone[dim] = symbol if draws[2 * dim + 1] < width else parent[dim]
        return
    for dim in range(len(clone)):
        low, high = box[0, dim], box[1, dim]
        clone[dim] = min(max(parent[dim] + (draws[dim] - 0.5) * width * (high - low), low), high)


@vector_kernel
def _copy(source: np.ndarray, target: np.ndarray) -> None:
    for dim in range(len(source)):
        target[dim] = source[dim]
