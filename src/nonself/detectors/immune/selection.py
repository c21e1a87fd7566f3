"""Which training points become cells, and which cells each hub lists."""

import numpy as np

from nonself.detectors.immune.dealing import HANDS, NO_CELL, TILE
from nonself.kernels.affinity import among, nearest

_LONGEST_SHORTLIST = 2 * TILE
_HUB_ROUNDS = 3
_SAME = 1e-5
_TIGHT = 0.4

Neighbours = tuple[np.ndarray, np.ndarray]


def recruit(pool: np.ndarray, alone: np.ndarray, cover: np.ndarray, n_wanted: int) -> np.ndarray:
    """Choose cells among points that lie `cover` away from any cell so far, farthest first.

    As in an immune network, a candidate lives only if another point stimulates it, and a new cell
    suppresses the candidates near it. So a rare cluster gets cells, and a stray point does not.
    A tight cluster gets one for each hand, or the other hands would bind its rows from afar.
    """
    gaps = among(pool)
    np.fill_diagonal(gaps, np.inf)
    company = np.where(alone, gaps.min(axis=1), _SAME)
    chosen: list[int] = []
    while len(chosen) < n_wanted:
        stimuli = cover * (company < 0.7 * cover)
        if not stimuli[leader := int(stimuli.argmax())]:
            break
        fellows = (gaps[leader] < _TIGHT * cover[leader]).nonzero()[0]
        cluster = [leader, *fellows[cover[fellows] > 0][: HANDS - 1].tolist()]
        for cell in cluster:
            cover = np.minimum(cover, gaps[cell])
            cover[cell] = 0
        chosen += cluster
    return np.array(chosen[:n_wanted], dtype=np.intp)


def place_hubs(cells: np.ndarray) -> np.ndarray:
    """Spread hubs over cells that come in random order, by a few rounds of k-means."""
    hubs = cells[:TILE].copy()
    for _ in range(_HUB_ROUNDS):
        owned = (nearest(cells, hubs)[1] == np.arange(len(hubs))).T.astype(np.float32)
        sizes = owned.sum(axis=1, keepdims=True)
        hubs = np.where(sizes > 0, owned @ cells / np.maximum(sizes, 1), hubs)
    return hubs


def find_neighbours(
    cells: np.ndarray, owner: np.ndarray, known: Neighbours | None = None
) -> Neighbours:
    """What `nearest` gives for the cells among themselves. That of the first may be `known`."""
    count = min(HANDS, len(cells))
    if known is None:
        # Cells of one hub turn away the same far ones, so they are searched side by side.
        order = np.argsort(owner, kind="stable")
        distances, positions = nearest(cells[order], cells, count)
        return distances[order.argsort()], positions[order.argsort()]
    old, new = np.split(cells, [len(known[0])])
    to_new = nearest(old, new, min(count, len(new)))
    distances = np.hstack([known[0], to_new[0]])
    positions = np.hstack([known[1], len(old) + to_new[1]])
    best, of_new = np.argsort(distances, kind="stable")[:, :count], nearest(new, cells, count)
    return (
        np.vstack([np.take_along_axis(distances, best, 1), of_new[0]]),
        np.vstack([np.take_along_axis(positions, best, 1), of_new[1]]),
    )


def shortlists(
    to_hub: np.ndarray, owner: np.ndarray, neighbours: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each hub: its own cells, then those that most often neighbour them, then the nearest.

    `to_hub` has each hub's distances to the cells, and `owner` each cell's nearest hub.
    Give a row of cells for each hub, padded with `NO_CELL`, and how many tiles of it are in use.
    """
    votes, n_cells = np.zeros(to_hub.shape), len(owner)
    np.add.at(votes, (owner[:, None], neighbours), 1 / (1 + np.arange(neighbours.shape[1])))
    votes[owner, np.arange(n_cells)] = np.inf
    ranks = np.where(votes > 0, -votes, to_hub)
    wanted = np.count_nonzero(votes, axis=1).clip(1, _LONGEST_SHORTLIST)
    n_tiles = -(-np.maximum(wanted, np.bincount(owner, minlength=len(votes))) // TILE)
    lists = np.full((len(votes), n_tiles.max() * TILE), NO_CELL)
    for size in np.unique(n_tiles) * TILE:
        hubs = np.flatnonzero(n_tiles * TILE == size)
        listed = np.argpartition(ranks[hubs], min(size, n_cells - 1))[:, :size]
        order = np.lexsort((to_hub[hubs[:, None], listed], ranks[hubs[:, None], listed]))
        lists[hubs, : listed.shape[1]] = np.take_along_axis(listed, order, 1)
    return lists, n_tiles
