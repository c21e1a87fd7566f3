"""One lineage of `ImmuneClassifier`: its own receptors, and three kinds of detector on them."""

import numpy as np

from nonself.classifiers.boosted import receptors
from nonself.classifiers.boosted.kernel_cells import KernelCells
from nonself.kernels.tree_growing import fill_slopes
from nonself.kernels.trees import Growth, Trees
from nonself.persist.archive import Saved, Storable, require

STAGE = 25  # boosted trees between two looks at the held-out rows

_SEARCHES = 4
_SEARCH_ROWS = 6_000
_FEWEST_SEARCH_ROWS = 50
_FOREST_TREES = 32
_CELL_ROWS = 12_000
_CELL_FEATURES, _TELLING_ROWS = 256, 1_000
_VOTE_SCALE = 6.0  # brings the cells' votes near the scale of log odds


class Lineage(Storable):
    """Arrays have a column for each row. Two classes share one output, the second's log odds."""

    _saved = Saved("lineage", "start floor genes boosted forest cells")

    def __init__(
        self,
        columns: np.ndarray,
        codes: np.ndarray,
        n_classes: int,
        usable: np.ndarray,
        folds: np.ndarray,
        n_receptors: int,
        n_generations: int,
        rng: np.random.Generator,
    ) -> None:
        shares = (np.bincount(codes, minlength=n_classes) + 0.5) / (len(codes) + 0.5 * n_classes)
        targets = np.eye(n_classes)[1 if n_classes == 2 else 0 :].take(codes, axis=1)
        self.start = np.log(shares[1:] / shares[0] if n_classes == 2 else shares)[:, None]
        self.floor = min(0.03, 0.5 * shares.min())
        # Small tables cannot afford the shrinkage that large, noisy ones need.
        shrinkage = float(np.clip(len(codes) / 100, 3, 30))
        self._growth = Growth(5, 16, 0.07, shrinkage, shrinkage / 10)
        self._rng, self._targets = rng, targets.astype(np.float32)
        self.genes = np.zeros((0, 5), dtype=np.int64)
        if n_receptors and len(usable) > 1 and len(codes) >= _FEWEST_SEARCH_ROWS:
            self._search(columns, usable, folds, n_receptors, n_generations)
        self._features = self.features(columns)
        self._margins = self.start.repeat(len(codes), axis=1)
        self.boosted = Trees(len(self._features), len(targets))
        self.forest = Trees(len(self._features), len(targets))
        leaf = float(np.clip(len(codes) // 300, 1, 20))
        tries = int(np.clip(2 * len(self._features) ** 0.5, 4, 16))
        growth = Growth(16, tries, 0.0, leaf - 1, leaf)
        self.forest.grow(self._features, targets, self._margins, _FOREST_TREES, growth, rng)
        some = rng.permutation(len(codes))[:_CELL_ROWS]
        features, rarity = self._features.take(some, axis=1), 1 / shares[codes[some]]
        used = self._most_telling(features[:, :_TELLING_ROWS])
        self.cells = KernelCells(features, targets[:, some], rarity, used, rng)

    def _most_telling(self, features: np.ndarray) -> np.ndarray:
        """The features that move the forest most. Any more would only blur the cells' distances."""
        if len(features) <= _CELL_FEATURES:
            return np.arange(len(features))
        features = np.ascontiguousarray(features)
        moves = (self.forest.credit(features, output) for output in range(len(self.start)))
        sizes = sum(np.abs(move).sum(axis=1) for move in moves)
        return np.sort(np.argsort(-np.asarray(sizes), kind="stable")[:_CELL_FEATURES])

    def _search(
        self, columns: np.ndarray, usable: np.ndarray, folds: np.ndarray, most: int, rounds: int
    ) -> None:
        """Search again and again, each time for what the trees so far still get wrong."""
        scouts = Trees(len(columns), len(self._targets))
        margins = self.start.repeat(len(folds), axis=1)
        pull = np.empty(margins.shape, dtype=np.float32)
        weight = np.empty(len(folds), dtype=np.float32)
        for searches_left in range(_SEARCHES, 0, -1):
            features = self.features(columns)
            scouts.grow(features, self._targets, margins, STAGE, self._growth, self._rng)
            fill_slopes(self._targets, np.exp(margins), pull, weight)
            some = self._rng.permutation(len(folds))[:_SEARCH_ROWS]
            rows = columns.take(some, axis=1), usable, pull.take(some, axis=1), weight[some]
            count = (most - len(self.genes)) // searches_left
            found = receptors.search(*rows, folds[some], count, rounds, self._rng)
            if count and not len(found):
                break
            self.genes = np.unique(np.vstack([self.genes, found]), axis=0)

    def features(self, columns: np.ndarray) -> np.ndarray:
        """The columns, then the receptors."""
        return np.vstack([columns, receptors.express(columns, self.genes)])

    def features_in(self, room: np.ndarray) -> np.ndarray:
        """`features` with no copy, where `room` holds the columns and then spare rows."""
        features = room[: self.boosted.n_features]
        features[self.width :] = receptors.express(room[: self.width], self.genes)
        return features

    def boost(self) -> None:
        """Add a stage of boosted trees."""
        self.boosted.grow(
            self._features, self._targets, self._margins, STAGE, self._growth, self._rng
        )

    def settle(self, n_stages: int) -> None:
        """End the training, keeping the first `n_stages`."""
        self.boosted.keep(n_stages * STAGE)
        del self._features, self._targets, self._margins, self._growth, self._rng

    def opinions(self, features: np.ndarray) -> np.ndarray:
        """What each kind of detector says, in about the units of log odds: kind, output, row."""
        shares = self.forest.total(features).clip(0, 1)
        forest = np.log(shares + self.floor)
        if len(shares) == 1:
            forest -= np.log(1 - shares + self.floor)
        votes = _VOTE_SCALE * self.cells.total(features)
        return np.stack([self.boosted.total(features), forest - self.start, votes])

    def credit(self, features: np.ndarray, output: int) -> np.ndarray:
        """Each column's push on one boosted output. A receptor's is shared among its columns."""
        credit = self.boosted.credit(features, output)
        shared = credit[: self.width]
        for genes, amounts in zip(self.genes, credit[self.width :], strict=True):
            members = set(genes[receptors.COLUMN_GENES].tolist())
            share = amounts / len(members)
            for member in members:
                shared[member] += share
        return shared

    @property
    def width(self) -> int:
        return self.boosted.n_features - len(self.genes)

    def _check_state(self) -> None:
        require(self.genes.dtype == np.int64 and self.genes.shape[1:] == (5,), "receptors")
        members = self.genes[:, receptors.COLUMN_GENES]
        require(((members >= 0) & (members < self.width)).all(), "receptors")
        require(
            self.forest.n_features == self.boosted.n_features == len(self.cells.centre), "trees"
        )
        require(len(self.forest.value) == len(self.boosted.value) == len(self.start), "outputs")
