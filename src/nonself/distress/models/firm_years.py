"""The rows that a model of firms learns from."""

from typing import NamedTuple

import numpy as np

# Chosen on American firms up to 2011, whose older failures are recorded less well.
HALF_LIFE = 4
MOST_CELLS = 15_000_000  # more would cost time, and the search takes fewer still

_MOST_HALVINGS = 10


class FirmYears(NamedTuple):
    """Firm-years with a known outcome. The last three are None without firms and years.

    Attributes
    ----------
    firms : numbered from 0
    ahead : in which year from now the firm fails, counting from 1, or infinity
    watched : for how many years from now its fate is known
    """

    values: np.ndarray
    failed: np.ndarray
    firms: np.ndarray
    years: np.ndarray | None = None
    ahead: np.ndarray | None = None
    watched: np.ndarray | None = None

    def take(self, rows: np.ndarray) -> FirmYears:
        return FirmYears._make(None if part is None else part[rows] for part in self)

    def within_budget(self, rng: np.random.Generator) -> FirmYears:
        """These rows, or of a very large table a sample in which failures are commoner."""
        most = MOST_CELLS // self.values.shape[1]
        if len(self.failed) <= most:
            return self
        fallen, sound = (rng.permutation(np.flatnonzero(x)) for x in (self.failed, ~self.failed))
        fallen = fallen[: max(most // 4, most - len(sound))]
        return self.take(np.sort(np.append(fallen, sound[: most - len(fallen)])))

    def recency(self, half_life: float = HALF_LIFE) -> np.ndarray:
        """A weight for each row that halves every `half_life` years. Failures average 1."""
        if self.years is None or np.isnan(self.years).all() or not self.failed.any():
            return np.ones(len(self.failed))
        years = np.nan_to_num(self.years, nan=np.nanmedian(self.years))
        # Years after the last failure get no more weight: their failures may not be known yet.
        weights = 0.5 ** ((years[self.failed].max() - years) / half_life).clip(0, _MOST_HALVINGS)
        return weights / weights[self.failed].mean()

    def recent_rate(self) -> float:
        """The share that failed, with recent years counting more."""
        return float(np.average(self.failed, weights=self.recency()))
