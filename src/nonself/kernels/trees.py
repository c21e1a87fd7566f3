"""Randomised trees, boosted or averaged, held as plain arrays.

A row whose cell is empty takes neither branch: it keeps the value of the node that it has reached.
Both branches are centred on the rows that do have the cell, so being filled is no evidence either.
"""

from typing import NamedTuple

import numpy as np

from nonself.kernels.tree_growing import BUNDLE, bundle_features, grow_nodes
from nonself.kernels.tree_walking import walk_credit, walk_total
from nonself.persist.archive import Saved, Storable, require


class Growth(NamedTuple):
    """How trees grow. A `rate` of 0 grows independent trees; any other rate boosts."""

    depth: int
    tries: int  # random splits from which each node takes the best
    rate: float
    shrinkage: float
    least_weight: float


class Trees(Storable):
    """A sum of trees. A node's branches are `left` and `left + 1`; a leaf is its own `left`."""

    _saved = Saved("trees", "n_features roots depths feature left threshold value")

    def __init__(self, n_features: int, n_outputs: int) -> None:
        self.n_features = n_features
        self.roots, self.depths, self.feature, self.left = np.zeros((4, 0), dtype=np.uint32)
        self.threshold = np.zeros(0, dtype=np.float32)
        self.value = np.zeros((n_outputs, 0), dtype=np.float32)

    def grow(
        self,
        features: np.ndarray,
        targets: np.ndarray,
        margins: np.ndarray,
        n_trees: int,
        growth: Growth,
        rng: np.random.Generator,
    ) -> None:
        """Add trees. Arrays have a column for each training row; boosting updates `margins`."""
        room = n_trees * min(2 * features.shape[1], 2 ** (growth.depth + 1))
        feature, left = np.zeros((2, room), dtype=np.uint32)
        roots, depths = np.zeros((2, n_trees), dtype=np.uint32)
        threshold = np.zeros(room, dtype=np.float32)
        value = np.zeros((len(targets), room), dtype=np.float32)
        state = rng.integers(1 << 62, size=1, dtype=np.uint64)
        nodes = roots, depths, feature, threshold, left, value
        # Each call deals the bundles anew, so that no feature always meets the same rivals.
        shape = -(-len(features) // BUNDLE), BUNDLE
        members = np.resize(rng.permutation(len(features)), shape)
        bundles = np.empty((len(members), features.shape[1], BUNDLE), np.float32)
        bundle_features(features, members, bundles)
        odds = np.exp(margins)  # a leaf then takes one exponential, and not one for each row
        targets = np.asarray(targets, np.float32)  # one type, and so one compilation
        used = grow_nodes(bundles, members, targets, odds, *growth, state, *nodes)
        if growth.rate:
            np.log(odds, out=margins)
        before = np.uint32(len(self.left))
        self.n_features = len(features)
        self.roots = np.append(self.roots, roots + before)
        self.depths = np.append(self.depths, depths)
        self.feature = np.append(self.feature, feature[:used])
        self.threshold = np.append(self.threshold, threshold[:used])
        self.left = np.append(self.left, left[:used] + before)
        self.value = np.hstack([self.value, value[:, :used]])

    def keep(self, n_trees: int) -> None:
        """Drop all but the first `n_trees`."""
        if n_trees < len(self.roots):
            end = self.roots[n_trees]
            self.roots, self.depths = self.roots[:n_trees], self.depths[:n_trees]
            self.feature, self.left = self.feature[:end], self.left[:end]
            self.threshold, self.value = self.threshold[:end], self.value[:, :end].copy()

    def total(self, features: np.ndarray, trees: slice = slice(None)) -> np.ndarray:
        """The sum of the trees' values: a row for each output, a column for each row."""
        nodes = self.feature, self.threshold, self.left, self.value
        return walk_total(features, self.roots[trees], self.depths[trees], *nodes)

    def credit(self, features: np.ndarray, output: int) -> np.ndarray:
        """How far the splits on each feature moved one output, for each row."""
        nodes = self.feature, self.threshold, self.left, self.value[output]
        return walk_credit(features, self.roots, self.depths, *nodes)

    def _check_state(self) -> None:
        size = len(self.left)
        indices = self.roots, self.depths, self.feature, self.left
        require(all(part.dtype == np.uint32 and part.ndim == 1 for part in indices), "trees")
        require(self.threshold.dtype == self.value.dtype == np.float32, "trees")
        require(self.feature.shape == self.threshold.shape == self.value.shape[1:], "trees")
        require(len(self.feature) == size and len(self.roots) == len(self.depths), "trees")
        leaf = self.left == np.arange(size)
        require(np.isnan(self.threshold[leaf]).all(), "leaves")
        require((self.left[~leaf] < size - 1).all() and (self.roots < size).all(), "branches")
        require((self.feature < self.n_features).all() and (self.depths <= 64).all(), "splits")
