"""A lineage whose hypermutation learns its step size and shape.

The learning rules are those of CMA-ES (Hansen and Ostermeier): weighted recombination, cumulative
step-size adaptation and the active covariance update, here with a Cholesky factor.
"""

import math
from collections import deque

import numpy as np

from nonself.kernels.compiling import vector_kernel

#: With more genes than this, a lineage learns a scale for each but no correlations.
MAX_CORRELATED = 100
SHOULDER = 0.04
MAX_SPREAD = 0.4
# The rows of a lineage's state.
CENTRE, STEP_PATH, SHAPE_PATH, FLOOR = range(4)


def usual_clones(n_genes: int) -> int:
    return 4 + int(3 * math.log(n_genes))


@vector_kernel
def _hypermutate(
    noise: np.ndarray, state: np.ndarray, factor: np.ndarray, step: float, moves: np.ndarray
) -> np.ndarray:
    """Shape the noise into `moves`, and return the clones, folded into the box."""
    genes = np.empty(noise.shape)
    width = factor.shape[1]
    for i in range(noise.shape[0]):
        for j in range(noise.shape[1]):
            if width == 1:
                move = factor[j, 0] * noise[i, j]
            else:
                move = 0.0
                for k in range(j + 1):
                    move += factor[j, k] * noise[i, k]
            moves[i, j] = move
            # The walls are mirrors with rounded shoulders: an optimum on a wall stays smooth.
            gene = state[CENTRE, j] + step * move
            if not SHOULDER <= gene <= 1 - SHOULDER:
                period = 2 + 4 * SHOULDER
                gene -= period * np.floor((gene + SHOULDER) / period)
                gene = min(gene, 2 + 2 * SHOULDER - gene)
                if gene < SHOULDER:
                    gene = (gene + SHOULDER) ** 2 / (4 * SHOULDER)
                elif gene > 1 - SHOULDER:
                    gene = 1 - (1 + SHOULDER - gene) ** 2 / (4 * SHOULDER)
            genes[i, j] = gene
    return genes


@vector_kernel
def _adapt(
    order: np.ndarray,
    noise: np.ndarray,
    moves: np.ndarray,
    weights: np.ndarray,
    rates: np.ndarray,
    state: np.ndarray,
    shape: np.ndarray,
    factor: np.ndarray,
    step: float,
) -> tuple[float, float]:
    """Learn from ranked clones. Return the new step, and the widest spread of a real gene."""
    mass, step_rate, damping, path_rate = rates[0], rates[1], rates[2], rates[3]
    path_gain, clone_gain, kept = rates[4], rates[5], rates[6]
    n_genes, width = shape.shape
    length = 0.0
    shift = np.empty(n_genes)
    for j in range(n_genes):
        mean_noise = mean_move = 0.0
        for rank in range(len(order) // 2):
            mean_noise += weights[rank] * noise[order[rank], j]
            mean_move += weights[rank] * moves[order[rank], j]
        shift[j] = mean_move
        state[CENTRE, j] += step * mean_move
        state[STEP_PATH, j] *= 1 - step_rate
        state[STEP_PATH, j] += math.sqrt(step_rate * (2 - step_rate) * mass) * mean_noise
        length += state[STEP_PATH, j] ** 2
    expected = math.sqrt(n_genes) * (1 - 1 / (4 * n_genes) + 1 / (21 * n_genes**2))
    step *= math.exp(min(1.0, step_rate / damping * (math.sqrt(length) / expected - 1)))
    is_steady = length < (2 + 4 / (n_genes + 1)) * n_genes
    for j in range(n_genes):
        state[SHAPE_PATH, j] *= 1 - path_rate
        state[SHAPE_PATH, j] += is_steady * math.sqrt(path_rate * (2 - path_rate) * mass) * shift[j]
        first = j if width == 1 else 0
        for k in range(min(j + 1, width)):
            shape[j, k] *= kept
            shape[j, k] += path_gain * state[SHAPE_PATH, j] * state[SHAPE_PATH, first + k]

    for rank in range(len(order)):
        clone, gain = order[rank], clone_gain * weights[rank]
        if gain < 0:  # a bounded push away from bad clones keeps the shape positive definite
            squared = 1e-300
            for j in range(n_genes):
                squared += noise[clone, j] ** 2
            gain *= n_genes / squared
        for j in range(n_genes):
            pull = gain * moves[clone, j]
            if width == 1:
                shape[j, 0] += pull * moves[clone, j]
            else:
                for k in range(j + 1):
                    shape[j, k] += pull * moves[clone, k]

    widest = 0.0
    for j in range(n_genes):
        own = min(j, width - 1)
        shape[j, own] = max(shape[j, own], (state[FLOOR, j] / step) ** 2)
        widest = max(widest, step * math.sqrt(shape[j, own]))
        for k in range(own + 1):
            rest = shape[j, k]
            for m in range(k):
                rest -= factor[j, m] * factor[k, m]
            if k < own:
                factor[j, k] = rest / factor[k, k]
            elif rest > 0:
                factor[j, k] = math.sqrt(rest)
            else:  # rounding has broken the shape, which ends the lineage
                return step, 0.0
    return step * min(1.0, MAX_SPREAD / widest), widest


def _learning_rates(n_genes: int, width: int, n_clones: int) -> tuple[np.ndarray, np.ndarray]:
    """The weight of each rank, and the constants that `_adapt` unpacks."""
    weights = math.log((n_clones + 1) / 2) - np.log(np.arange(1, n_clones + 1))
    good, bad = weights[: n_clones // 2], weights[n_clones // 2 :]
    mass, bad_mass = good.sum() ** 2 / (good @ good), bad.sum() ** 2 / (bad @ bad)
    # Akimoto and Hansen's rates, which depend on how many numbers the shape has to learn.
    path_gain = 1 / ((width + 3) * (n_genes + 1) ** 0.75 + mass / 2)
    clone_gain = path_gain * (mass + 1 / mass - 2 + n_clones / (2 * n_clones + 10))
    clone_gain = min(clone_gain, 1 - path_gain)
    push = min(
        1 + path_gain / clone_gain,
        1 + 2 * bad_mass / (mass + 2),
        (1 - path_gain - clone_gain) / (n_genes * clone_gain),
    )
    good /= good.sum()
    bad *= -push / bad.sum()
    step_rate = (mass + 2) / (n_genes + mass + 5)
    damping = 1 + step_rate + 2 * max(0, math.sqrt((mass - 1) / (n_genes + 1)) - 1)
    path_rate = math.sqrt(mass * path_gain) / 2
    kept = 1 - path_gain - clone_gain * weights.sum()
    return weights, np.array([mass, step_rate, damping, path_rate, path_gain, clone_gain, kept])


def _unfold(genes: np.ndarray) -> np.ndarray:
    """The centre that the rounded walls map onto these genes."""
    gap = np.minimum(genes, 1 - genes)
    gap = np.where(gap < SHOULDER, np.sqrt(4 * SHOULDER * gap) - SHOULDER, gap)
    return np.where(genes < 0.5, gap, 1 - gap)


class AdaptiveLineage:
    """Clones of one cell, which moves to the weighted mean of the better half."""

    def __init__(self, genes: np.ndarray, step: float, n_clones: int, grain: np.ndarray) -> None:
        n_genes = len(genes)
        width = n_genes if n_genes <= MAX_CORRELATED else 1
        self.step, self.n_clones = step, n_clones
        self.best_genes, self.best_loss = genes, math.inf
        self._weights, self._rates = _learning_rates(n_genes, width, n_clones)
        self._state = np.zeros((4, n_genes))
        self._state[CENTRE] = _unfold(genes)
        # A whole number keeps enough spread to reach the next level now and then.
        self._state[FLOOR] = 0.2 * grain
        self._shape = np.eye(n_genes) if width > 1 else np.ones((n_genes, 1))
        self._factor = self._shape.copy()
        self._noise, self._moves = np.empty((2, n_clones, n_genes))
        self._recent: deque[float] = deque(maxlen=5 + 10 * n_genes // n_clones)
        self._max_age = 30 + 100 * n_genes // n_clones
        self._age = 0

    def propose(self, rng: np.random.Generator) -> np.ndarray:
        rng.standard_normal(out=self._noise)
        return _hypermutate(self._noise, self._state, self._factor, self.step, self._moves)

    def learn(self, genes: np.ndarray, losses: np.ndarray, record: float) -> bool:
        """Take in the clones' losses, and say whether the lineage lives on."""
        order = losses.argsort(kind="stable")
        self.step, spread = _adapt(
            order,
            self._noise,
            self._moves,
            self._weights,
            self._rates,
            self._state,
            self._shape,
            self._factor,
            self.step,
        )
        best = float(losses[order[0]])
        self._age += 1
        if best < self.best_loss:
            self.best_genes, self.best_loss, self._age = genes[order[0]], best, 0
        self._recent.append(best)
        if spread < 1e-15 or self._age > self._max_age:
            return False
        if len(self._recent) != self._recent.maxlen:
            return True
        swing = max(self._recent) - min(self._recent)
        return swing > max(1e-13 * abs(best), 0.01 * (self.best_loss - record))
