"""One score from all the witnesses of a row.

A row's size is a soft maximum of its signs, each as a share of its limit: the 8th root of the sum
of their 8th powers. So one clear sign decides, and several that are nearly clear add up.
"""

from typing import Any

import numpy as np

from nonself.detectors.ordered.follow import WARINESS
from nonself.kernels.compiling import kernel

_WARY_SHARE, _MOST_WARY, _WARY_ROWS = 0.9, 2.0, 600


def join(totals: Any, alone: Any) -> Any:
    return (totals + alone) ** 0.125


def as_score(sizes: Any) -> Any:
    """On the scale of a surprise: a size of 1, which one row in 1,000 reaches, scores 6.9."""
    return 10 * np.log1p(sizes * sizes)


@kernel
def be_wary(sizes: np.ndarray, who: np.ndarray, paces: np.ndarray) -> None:
    """After a far row, ask more of the next ones for a while: bursts come in spells."""
    for row in range(len(sizes)):
        size, extra = sizes[row], paces[who[row], WARINESS]
        sizes[row] = size / (1 + extra)
        fresh = min(_WARY_SHARE * size, _MOST_WARY) - 1
        paces[who[row], WARINESS] = max(extra * (1 - 1 / _WARY_ROWS), fresh)
