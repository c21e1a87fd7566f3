"""What one category column expects of another, as a country does of a city."""

from itertools import combinations

import numpy as np

from nonself.persist.archive import Saved, Storable, require

_MOST_COLUMNS = 64
_SCREENED_ROWS = 20_000
_LEAST_GAIN = 0.02  # in log likelihood for each row
_NEVER = 0.01  # rows: what is allowed for a pair never seen, where none was seen just once


class Pairing(Storable):
    """How likely each category of `column` is, given that of `given`.

    Attributes
    ----------
    pairs, surprises : the pairs that were seen, as `given * size + column`, and their surprises
    novelties : for each given category, the surprise of any other pair
    likeliest : for each given category, the one that it expects
    """

    _saved = Saved("pairing", "column given size pairs surprises novelties likeliest")

    def __init__(self, column: int, given: int, codes: dict[int, np.ndarray]) -> None:
        own, other, self.size = _known(codes[column], codes[given])
        self.column, self.given = column, given
        self.pairs, counts = np.unique(other * self.size + own, return_counts=True)
        owners, totals = self.pairs // self.size, np.bincount(other)
        once = np.bincount(owners, counts == 1)
        # Good and Turing within each group, leaning on all groups where it is small.
        usual = (once[totals > 1].sum() + _NEVER) / max(totals[totals > 1].sum(), 1)
        new = (once * (totals > 1) + 2 * usual) / (totals + 2)
        chances = np.maximum(counts / totals[owners], new[owners])
        self.likeliest, highest = np.zeros(len(totals), dtype=np.intp), new.copy()
        order = np.argsort(counts, kind="stable")
        self.likeliest[owners[order]] = self.pairs[order] % self.size
        highest[owners[order]] = chances[order]
        self.surprises = np.log(highest[owners] / chances)
        self.novelties = np.log(highest / new)

    def surprise(self, values: np.ndarray) -> np.ndarray:
        """0 where either cell is empty or unseen, which is evidence of another kind."""
        own, other = values[:, self.column], values[:, self.given]
        known = (own >= 0) & (own < self.size) & (other >= 0) & (other < len(self.novelties))
        pairs = np.where(known, other * self.size + own, 0).astype(np.intp)
        places = np.minimum(self.pairs.searchsorted(pairs), len(self.pairs) - 1)
        novel = self.novelties[pairs // self.size]
        return known * np.where(self.pairs[places] == pairs, self.surprises[places], novel)

    def _check_state(self) -> None:
        require(self.pairs.shape == self.surprises.shape == (len(self.pairs),), "pairs")
        require(len(self.pairs) and isinstance(self.size, int) and self.size > 0, "pairs")
        require(self.novelties.shape == self.likeliest.shape == (len(self.novelties),), "pairs")


def find_pairings(codes: dict[int, np.ndarray]) -> list[Pairing]:
    """For each category column, its pairing with the one that tells most about it, if any does."""
    best: dict[int, tuple[float, int]] = {}
    for pair in combinations(list(codes)[:_MOST_COLUMNS], 2):
        for column, given in (pair, pair[::-1]):
            gain = _gain(codes[column][:_SCREENED_ROWS], codes[given][:_SCREENED_ROWS])
            if gain > best.get(column, (_LEAST_GAIN, -1))[0]:
                best[column] = gain, given
    return [Pairing(column, given, codes) for column, (_, given) in best.items()]


def _known(own: np.ndarray, other: np.ndarray) -> tuple[np.ndarray, np.ndarray, int]:
    known = (own >= 0) & (other >= 0)
    return own[known], other[known], int(own.max(initial=0)) + 1


def _gain(own: np.ndarray, other: np.ndarray) -> float:
    """How much better each row's category is told by the other rows of its group than by all."""
    own, other, size = _known(own, other)
    if len(own) < 20:
        return 0.0
    pairs, counts = np.unique(other * size + own, return_counts=True)
    plain = (np.bincount(own)[pairs % size] - 0.5) / len(own)
    totals = np.bincount(other)[pairs // size]
    gains = np.log((counts - 1 + 4 * plain) / (totals - 1 + 4) / plain)
    return float(counts @ gains - 6) / len(own)  # chance alone gains a few units
