"""The operators of clonal selection, each on its own."""

import numpy as np

from nonself.checks.settings import check_positive
from nonself.optimize.space import Box

GUIDED_SHARE = 0.8


def fitness(losses: np.ndarray) -> np.ndarray:
    """Losses rescaled within the population: 1 for the best, 0 for the worst and the infinite."""
    scaled = (losses < np.inf).astype(float)
    finite = np.isfinite(losses)
    halves = losses[finite] / 2  # so that no difference overflows
    if len(halves) and (worst := halves.max()) > (best := halves.min()):
        scaled[finite] = (worst - halves) / (worst - best)
    return scaled


def static_cloning(n_cells: int, n_clones: int) -> np.ndarray:
    """The parent of each clone, when every cell has `n_clones`."""
    return np.arange(n_cells).repeat(n_clones)


def share_out(merits: np.ndarray, total: int) -> np.ndarray:
    """The parent of each clone, when `total` clones are shared in proportion to merit."""
    shares = np.cumsum(merits if merits.any() else np.ones(len(merits)))
    return np.searchsorted(shares, (np.arange(total) + 0.5) * shares[-1] / total)


def ranked_cloning(n_cells: int, most: float) -> np.ndarray:
    """The parent of each clone, when rank i gets round(most / i). The best always gets one."""
    counts = (max(most, 1) / np.arange(1, n_cells + 1) + 0.5).astype(int)
    return np.arange(n_cells).repeat(counts)


def probabilistic_cloning(
    n_cells: int, n_clones: int, probability: float, rng: np.random.Generator
) -> np.ndarray:
    """The parent of each clone, when each copy is made by chance. One always is."""
    parents = static_cloning(n_cells, n_clones)
    draws = rng.random(len(parents))
    return parents[draws <= max(probability, draws.min())]


def counted_genes(
    fit: np.ndarray, n_genes: int, decay: float, rng: np.random.Generator
) -> np.ndarray:
    """Which genes mutate: floor(n_genes exp(-decay fitness)) + 1 in each clone."""
    counts = np.floor(n_genes * np.exp(-decay * fit)) + 1
    return rng.permuted(np.arange(n_genes) < counts[:, None], axis=1)


def chance_genes(rates: np.ndarray, n_genes: int, rng: np.random.Generator) -> np.ndarray:
    """Which genes mutate: each by itself, at its clone's rate. One always does."""
    draws = rng.random((len(rates), n_genes))
    return draws <= np.maximum(rates, draws.min(axis=1))[:, None]


def check_decay(decay: float | None, space: Box, usual: float) -> float:
    """Whole numbers cannot take small steps, so by default the best cell changes just one gene."""
    if decay is None:
        return float(np.log(space.size) + 1) if space.discrete.any() else usual
    return check_positive("decay", decay)


def random_steps(shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """Normal steps, on a scale from half the range to a millionth of that, drawn for each row."""
    return 0.5 * 10 ** (-6 * rng.random((shape[0], 1)) ** 2) * rng.standard_normal(shape)


class Hypermutation:
    """Changes the chosen genes of clones. The published algorithms leave this open for real genes.

    Most clones step along the difference between two recent successes, as differential evolution
    would, which gives steps the size and slant of the valley. The others step at random.
    """

    def __init__(self, space: Box, rng: np.random.Generator) -> None:
        self._space, self._rng = space, rng
        self._successes = rng.random((min(15 * space.size, 500), space.size))
        self._next = 0

    def remember(self, genes: np.ndarray) -> None:
        self._successes[(self._next + np.arange(len(genes))) % len(self._successes)] = genes
        self._next += len(genes)

    def apply(self, clones: np.ndarray, chosen: np.ndarray) -> np.ndarray:
        rng, count = self._rng, len(clones)
        first, gap = rng.integers(len(self._successes) - 1, size=(2, count))
        one, other = self._successes[first], self._successes[first - 1 - gap]
        guided = (rng.random((count, 1)) < GUIDED_SHARE) & ~self._space.discrete
        along = (one - other) * rng.uniform(0.1, 1, (count, 1))
        steps = np.where(guided, along, random_steps(clones.shape, rng))
        return self._space.shift(clones, chosen * steps)


def inherit_ages(ages: np.ndarray, parent_losses: np.ndarray, losses: np.ndarray) -> np.ndarray:
    """A clone is as old as its parent, unless it is strictly better: then it starts at 0."""
    return np.where(losses < parent_losses, 0, ages)


def grow_older(
    ages: np.ndarray, losses: np.ndarray, max_age: int, elitist: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The ages a generation later, and which cells live. Elitist aging keeps the best at 0."""
    ages = ages + 1
    if elitist:
        ages[losses.argmin()] = 0
    return ages, ages <= max_age
