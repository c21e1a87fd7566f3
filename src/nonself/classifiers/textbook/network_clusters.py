"""How the memory cells of an immune network fall into clusters."""

import numpy as np
from scipy.cluster.hierarchy import DisjointSet
from scipy.sparse.csgraph import minimum_spanning_tree
from sklearn.cluster import KMeans
from sklearn.metrics import silhouette_score

from nonself.checks.errors import InputError
from nonself.kernels.affinity import nearest, pairwise

_MOST_MEANS = 10
_JUDGING_ROWS = 1_000
_LEAST_SHARE = 0.03  # of the rows, in a cluster that "auto" takes from the tree
_BOUND_CELLS = 5
_BRIDGING_SHARE = 0.02
_TOUCHING_SHARE = 0.1


def group_cells(
    cells: np.ndarray,
    counts: np.ndarray,
    sample: np.ndarray,
    order: float,
    method: str,
    wanted: int | None,
    inconsistency: float,
    rng: np.random.Generator,
) -> np.ndarray:
    """The cluster of each cell, numbered by falling size. `sample` is rows in random order."""
    if wanted and wanted > len(cells):
        raise InputError(
            f"Cannot make {wanted} clusters of {len(cells)} cells, "
            f"which stand for {counts.sum()} sample(s)."
        )
    if len(cells) == 1:
        return np.zeros(1, dtype=np.intp)
    if method == "tree":
        groups = cut_tree(cells, counts, order, wanted, inconsistency, 0)
    else:
        bound = nearest(sample, cells, min(_BOUND_CELLS, max(2, len(cells) // 8)), order)[1]
        groups = _means(cells, counts, sample, bound[:, 0], order, wanted, rng)
        if method == "auto":
            parts = cut_tree(cells, counts, order, None, inconsistency, _LEAST_SHARE * counts.sum())
            parts = _join_bridged(parts, bound, _BRIDGING_SHARE)
            # Round groups that barely touch are better than fewer that do not touch at all.
            n_round = _join_bridged(groups, bound, _TOUCHING_SHARE).max() + 1
            is_finer = n_round == len(np.unique(groups)) > parts.max() + 1
            if parts.max() + 1 == wanted if wanted else parts.any() and not is_finer:
                groups = parts
    groups = np.unique(groups, return_inverse=True)[1]
    return np.argsort(np.argsort(-np.bincount(groups, counts), kind="stable"))[groups]


def cut_tree(
    cells: np.ndarray,
    counts: np.ndarray,
    order: float,
    wanted: int | None,
    inconsistency: float,
    least_rows: float,
) -> np.ndarray:
    """Cut the spanning tree's long edges, where that leaves `least_rows` on both sides."""
    distances = pairwise(cells, cells, order)
    # SciPy reads a tiny length as no edge, and a shift leaves the tree as it is.
    tree = minimum_spanning_tree(np.triu(distances + 1 + distances.max(), 1)).tocoo()
    lengths = distances[tree.row, tree.col]
    longest = -1 if wanted else lengths.mean() + inconsistency * lengths.std()
    groups, sizes, cuts = DisjointSet(range(len(cells))), counts.copy(), []
    for edge in np.argsort(lengths, kind="stable"):
        left, right = groups[tree.row[edge]], groups[tree.col[edge]]
        if lengths[edge] > longest and min(sizes[left], sizes[right]) >= least_rows:
            cuts.append((left, right))
        else:
            groups.merge(left, right)
            sizes[groups[left]] = sizes[left] + sizes[right]
    for left, right in cuts[: max(0, len(cuts) + 1 - wanted) if wanted else 0]:
        groups.merge(left, right)
    return np.array([groups[cell] for cell in range(len(cells))])


def _join_bridged(groups: np.ndarray, bound: np.ndarray, share: float) -> np.ndarray:
    """Join groups if over `share` of one lies between them. `bound`: each row's nearest cells."""
    while True:
        groups = np.unique(groups, return_inverse=True)[1]
        sides, count = groups[bound], groups.max() + 1
        bridges = np.zeros((count, count))
        np.add.at(bridges, (sides.min(axis=1), sides.max(axis=1)), 1)
        sizes = np.bincount(sides[:, 0], minlength=count).clip(1)
        shares = np.triu(bridges, 1) / np.minimum.outer(sizes, sizes)
        if shares.max() <= share:
            return groups
        left, right = np.unravel_index(shares.argmax(), shares.shape)
        groups[groups == right] = left


def _means(
    cells: np.ndarray,
    counts: np.ndarray,
    sample: np.ndarray,
    owners: np.ndarray,
    order: float,
    wanted: int | None,
    rng: np.random.Generator,
) -> np.ndarray:
    """Weighted k-means of the cells. The rows' silhouette settles how many, if that is open."""
    # A cell is placed amid the rows that it binds, since it may lie at their edge.
    sums = cells.copy()
    np.add.at(sums, owners, sample)
    centres = sums / (1 + np.bincount(owners, minlength=len(cells)))[:, None]
    seed, judged = int(rng.integers(1 << 31)), owners[:_JUDGING_ROWS]
    most = max(2, min(_MOST_MEANS, len(cells) // 2))
    tried = [
        KMeans(count, n_init=5, random_state=seed).fit_predict(centres, sample_weight=counts)
        for count in ([wanted] if wanted else range(2, most + 1))
    ]
    apart = pairwise(sample[:_JUDGING_ROWS], sample[:_JUDGING_ROWS], order)

    def silhouette(groups: np.ndarray) -> float:
        is_defined = 1 < len(np.unique(groups[judged])) < len(judged)
        return silhouette_score(apart, groups[judged], metric="precomputed") if is_defined else -1

    merits = np.array([silhouette(groups) for groups in tried])
    # The silhouette leans towards few clusters, so a near tie goes to the finer grouping.
    return tried[np.flatnonzero(merits >= merits.max() - 0.05 * abs(merits.max()))[-1]]
