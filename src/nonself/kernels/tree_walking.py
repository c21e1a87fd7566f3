"""The compiled loops that take rows down `Trees`."""

from typing import Any

import numpy as np

from nonself.kernels.compiling import inner_kernel, kernel

_BLOCK = 128  # rows that walk a tree while it is in cache
_ABREAST = 8  # rows that walk together in registers, so that their memory reads overlap


@inner_kernel
def _step(cell: float, threshold: float, node: Any, left: Any) -> Any:
    """A leaf's threshold is NaN, so it holds a row just as an empty cell does."""
    branch = np.uintp(left) + np.uintp(not threshold >= cell)
    return np.uintp(node) if (threshold != threshold) | (cell != cell) else branch


@inner_kernel
def _walk(
    block: np.ndarray,
    first: Any,
    root: Any,
    depth: int,
    feature: np.ndarray,
    threshold: np.ndarray,
    left: np.ndarray,
    ends: np.ndarray,
) -> None:
    """Put in `ends` the nodes at which `_ABREAST` rows from `first` stop."""
    a = b = c = d = e = f = g = h = np.uintp(root)
    for _ in range(depth):
        a = _step(_cell(block, feature[a], first, 0), threshold[a], a, left[a])
        b = _step(_cell(block, feature[b], first, 1), threshold[b], b, left[b])
        c = _step(_cell(block, feature[c], first, 2), threshold[c], c, left[c])
        d = _step(_cell(block, feature[d], first, 3), threshold[d], d, left[d])
        e = _step(_cell(block, feature[e], first, 4), threshold[e], e, left[e])
        f = _step(_cell(block, feature[f], first, 5), threshold[f], f, left[f])
        g = _step(_cell(block, feature[g], first, 6), threshold[g], g, left[g])
        h = _step(_cell(block, feature[h], first, 7), threshold[h], h, left[h])
    reached = a, b, c, d, e, f, g, h
    for lane in range(_ABREAST):
        ends[first + np.uintp(lane)] = reached[lane]


@inner_kernel
def _cell(block: np.ndarray, feature: Any, first: Any, lane: int) -> float:
    return block[np.uintp(feature) * np.uintp(_BLOCK) + first + np.uintp(lane)]


@kernel
def walk_total(
    features: np.ndarray,
    roots: np.ndarray,
    depths: np.ndarray,
    feature: np.ndarray,
    threshold: np.ndarray,
    left: np.ndarray,
    value: np.ndarray,
) -> np.ndarray:
    n_rows = features.shape[1]
    totals = np.zeros((len(value), n_rows))
    nodes = np.empty(_BLOCK, np.uint32)
    block = np.empty(len(features) * _BLOCK, np.float32)  # spare lanes may walk on anything
    for start in range(0, n_rows, _BLOCK):
        size = min(_BLOCK, n_rows - start)
        for column in range(len(features)):
            for at in range(size):
                block[np.uintp(column * _BLOCK + at)] = features[column, np.uintp(start + at)]
        for tree in range(len(roots)):
            for at in range(0, size, _ABREAST):
                _walk(
                    block, np.uintp(at), roots[tree], depths[tree], feature, threshold, left, nodes
                )
            for output in range(len(value)):
                sums, values = totals[output, start:], value[output]
                for at in range(size):
                    sums[at] += values[nodes[at]]
    return totals


@kernel
def walk_credit(
    features: np.ndarray,
    roots: np.ndarray,
    depths: np.ndarray,
    feature: np.ndarray,
    threshold: np.ndarray,
    left: np.ndarray,
    value: np.ndarray,
) -> np.ndarray:
    credit = np.zeros(features.shape)
    nodes = np.empty(_BLOCK, np.uint32)
    for start in range(0, features.shape[1], _BLOCK):
        size = min(_BLOCK, features.shape[1] - start)
        for tree in range(len(roots)):
            for at in range(size):
                nodes[at] = roots[tree]
            for _ in range(depths[tree]):
                for at in range(size):
                    node, row = nodes[at], np.uint64(start + at)
                    column = feature[node]
                    nodes[at] = _step(features[column, row], threshold[node], node, left[node])
                    credit[column, row] += value[nodes[at]] - value[node]
    return credit
