"""The score: eight witnesses, each calibrated on held-out normal rows, and their weighted sum."""

from functools import partial

import numpy as np

from nonself.detectors.immune.marginals import FIRST_GAP
from nonself.detectors.immune.portrait import Measures, Portrait, block_cells
from nonself.detectors.immune.surprise import Surprises, apply_curves, least_rise, soft_maximum
from nonself.kernels.compiling import kernel
from nonself.kernels.threads import FEWEST_ROWS, map_blocks
from nonself.persist.archive import Saved, Storable, require

N_WITNESSES = 8
# Cell by cell: how thinly values lie around it, how rare its exact value is, and how it misses what
# the other columns expect. Then the whole row: see `binding.combine` and `likeness.compare`.
SPARSE, RARE, RELATED, DISTANT, ISOLATED, REMOTE, UNLIKE, UNMATCHED = range(N_WITNESSES)
_WEIGHTS = np.array([1.0, 2.0, 1.3, 1.4, 0.9, 0.7, 1.1, 0.4])
# The wider a table, the more chance surprises its cells hold, and the more the whole row tells.
_NARROW, _WIDE = 12, 32
_ADDED_IF_WIDE = np.array([0, 0, 0, 3, 11, 7, 9, 5])
# Among few rows, though, no cell has near neighbours, so the plain distance counts for more.
_SCARCE, _PLENTIFUL = 150, 400
_ADDED_IF_WIDE_AND_SCARCE = np.array([0, 0, 0, 12, 5, 7, 4, 5])
# Past its onset a witness gains this share of all weight, so that it can convict alone. The last
# four never do: beside tightly packed cells, the least change looks vast to them.
_ONSETS, _BOOST = np.array([7.0, 6, 7, 6, *[np.inf] * 4]), 1.2
_LATER_IF_WIDE = np.array([1, 1, 1, 0, 0, 0, 0, 0])
# A few rows say little of any column's tail. In a narrow table, the whole row shows a bad cell too.
_SHORT, _LONG = 25, 300
_LATER_IF_SHORT = np.array([40, 15, 40, 0, 0, 0, 0, 0])
_LEAST_RISES = 1.0, 1.0, 0.1
_LEAST_POOLED_RISES = np.array([[0.1], [0.3], [0.1], *[[0.02]] * 5])
_LEAST_TRUST, _LEAST_TRUST_IN_RARITY = 0.04, 0.5
_ENOUGH_STRETCHES = 100  # independent ones: as many as a rate of 1% needs rows


def trust_in_levels(portrait: Portrait, memory: float) -> float:
    """How far to believe the witnesses that go by levels, as against the one of relations.

    A large sale is no surprise if its product always sells like that, which only the relations
    know. And slow readings show only a part of their range, while their relations hold throughout.
    """
    by_groups = min(1.0, 2 * portrait.unexplained_share()) ** 3
    is_related = np.mean(
        portrait.relations.weights.any(axis=1) & (portrait.relations.deviations > 0)
    )
    return max(_LEAST_TRUST, by_groups / (1 + _ENOUGH_STRETCHES * memory * is_related))


class Evidence(Storable):
    """Turns a portrait's measures into surprises: first column by column, then for each witness."""

    _saved = Saved("evidence", "columns pooled trust weights onsets")

    def __init__(self, held_out: Measures, trust: float, suspect_share: float = 0.0) -> None:
        by_column = zip(held_out[:DISTANT], _LEAST_RISES, strict=True)
        self.columns = [Surprises(amounts, rise, suspect_share) for amounts, rise in by_column]
        copies = Measures(*(amounts.copy() for amounts in held_out))
        pooled = _pool(*copies, _stacked(self.columns))
        rises = _LEAST_POOLED_RISES.copy()
        # Rarities come in steps, and the whole model's highest step lies above those of its folds.
        rises[RARE] = rises[RARE].clip(least_rise(pooled[RARE]))
        self.pooled, self.trust = Surprises(pooled, rises, suspect_share), float(trust)
        width, n_rows = held_out.relation.shape
        wide = np.interp(width, [_NARROW, _WIDE], [0, 1]) * trust**2
        short = np.interp(np.log(n_rows), np.log([_SHORT, _LONG]), [1, 0]) * (trust**2 - wide)
        scarce = np.interp(n_rows, [_SCARCE, _PLENTIFUL], [1, 0])
        added = scarce * _ADDED_IF_WIDE_AND_SCARCE + (1 - scarce) * _ADDED_IF_WIDE
        self.weights = _WEIGHTS + wide * added
        self.onsets = _ONSETS + wide * _LATER_IF_WIDE + short * _LATER_IF_SHORT
        self._rebuild()

    def surprises(self, measures: Measures) -> np.ndarray:
        """A row for each witness. The measures of the columns become surprises in place."""
        return _surprises(*measures, self._by_column, self.pooled.curves)

    def weigh(self, surprises: np.ndarray) -> np.ndarray:
        """Each witness's part in the score, and in a last row the score: about 1 if normal."""
        return _weigh(surprises, self._say)

    def parts(self, measures: Measures) -> np.ndarray:
        return self.weigh(self.surprises(measures))

    def score(self, portrait: Portrait, values: np.ndarray) -> np.ndarray:
        if len(values) > FEWEST_ROWS:
            of_block = partial(self._score_block, portrait)
            return map_blocks(of_block, values, block_cells=block_cells(values))
        return self._score_block(portrait, values)

    def _score_block(self, portrait: Portrait, values: np.ndarray) -> np.ndarray:
        return _scores(*portrait.measure(values), self._by_column, self.pooled.curves, self._say)

    def _rebuild(self) -> None:
        self._by_column = _stacked(self.columns)
        trusts = np.full(N_WITNESSES, self.trust)
        trusts[RELATED] = 1
        weights = self.weights * trusts / (self.weights @ trusts)
        trusts[RARE] = max(self.trust, _LEAST_TRUST_IN_RARITY)  # what never happened still counts
        self._say = np.array([weights, self.onsets / trusts, _BOOST * trusts])

    def _check_state(self) -> None:
        require(len(self.columns) == len(_LEAST_RISES) and 0 < self.trust <= 1, "evidence")
        require(len(self.pooled.knots) == N_WITNESSES, "evidence")
        require(self.weights.shape == self.onsets.shape == (N_WITNESSES,), "evidence")


def _stacked(columns: list[Surprises]) -> np.ndarray:
    return np.array([each.curves for each in columns])


@kernel
def _pool(
    sparsity: np.ndarray,
    rarity: np.ndarray,
    relation: np.ndarray,
    joint: np.ndarray,
    curves: np.ndarray,
) -> np.ndarray:
    """Each witness's measure. Those of the columns become surprises in place."""
    pooled = np.empty((N_WITNESSES, joint.shape[1]), dtype=np.float32)
    for at in range(N_WITNESSES):
        if at < DISTANT:
            cells = sparsity if at == SPARSE else rarity if at == RARE else relation
            apply_curves(cells, curves[at])
        amounts = soft_maximum(cells) if at < DISTANT else joint[at - DISTANT]
        for row in range(len(amounts)):
            pooled[at, row] = amounts[row]
    return pooled


@kernel
def _surprises(
    sparsity: np.ndarray,
    rarity: np.ndarray,
    relation: np.ndarray,
    joint: np.ndarray,
    curves: np.ndarray,
    pooled_curves: np.ndarray,
) -> np.ndarray:
    n_gaps = np.zeros(rarity.shape[1], dtype=np.int32)
    for column in range(len(rarity)):
        for row in range(len(n_gaps)):
            n_gaps[row] += rarity[column, row] >= FIRST_GAP
    surprises = _pool(sparsity, rarity, relation, joint, curves)
    apply_curves(surprises, pooled_curves)
    for row in range(len(n_gaps)):
        if n_gaps[row]:
            surprises[RARE, row] += np.float32(FIRST_GAP)  # no heavy tail explains it away
    return surprises


@kernel
def _weigh(surprises: np.ndarray, say: np.ndarray) -> np.ndarray:
    weights, onsets, boosts = say[0], say[1], say[2]
    parts = np.zeros((len(weights) + 1, surprises.shape[1]))
    for at, weight in enumerate(weights):
        for row in range(surprises.shape[1]):
            surprise = surprises[at, row]
            boost = boosts[at] * max(surprise - onsets[at], 0)
            parts[at, row] = weight * surprise + boost
            parts[-1, row] += parts[at, row]
    return parts


@kernel
def _scores(
    sparsity: np.ndarray,
    rarity: np.ndarray,
    relation: np.ndarray,
    joint: np.ndarray,
    curves: np.ndarray,
    pooled_curves: np.ndarray,
    say: np.ndarray,
) -> np.ndarray:
    """In one call, as calls are most of the cost of a single row."""
    return _weigh(_surprises(sparsity, rarity, relation, joint, curves, pooled_curves), say)[-1]
