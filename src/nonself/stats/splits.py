"""Folds of labelled rows."""

import numpy as np


def deal_folds(
    codes: np.ndarray, groups: np.ndarray | None, n_folds: int, rng: np.random.Generator
) -> np.ndarray:
    """Each row's fold. Groups stay whole, and each class (`codes`, from 0) is spread evenly.

    A group counts as being of the rarest class that it holds. A single group is split by rows.
    """
    if groups is None or groups.min() == groups.max():
        groups = np.arange(len(codes))
    groups = np.unique(groups, return_inverse=True)[1]
    rarity = np.argsort(np.argsort(np.bincount(codes)))
    rarest = np.full(groups.max() + 1, len(rarity))
    np.minimum.at(rarest, groups, rarity[codes])
    folds = np.empty(len(rarest), dtype=np.intp)
    folds[np.lexsort((rng.random(len(rarest)), rarest))] = np.arange(len(rarest)) % n_folds
    return folds[groups]
