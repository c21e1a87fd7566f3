"""Random numbers for choosing among a user's rows."""

from typing import Any

import numpy as np


def private_generator(seed: Any = 0) -> np.random.Generator:
    """A generator that follows from `seed`, yet does not give the seed's own numbers.

    A user's random column, or random split, may hold just those. Rows chosen by them are no
    random sample.
    """
    return np.random.default_rng(np.random.default_rng(seed).integers(2**63))
