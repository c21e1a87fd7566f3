"""The rows that a model of firms learns from."""

from typing import Any, Generic, NamedTuple, Protocol, TypeVar

import numpy as np

# Chosen on American firms up to 2011, whose older failures are recorded less well.
HALF_LIFE = 4
MOST_CELLS = 15_000_000  # more would cost time, and the search takes fewer still

_MOST_HALVINGS = 10


class RowSource(Protocol):
    """A matrix, or a table too large to become one, of which rows can be taken as a matrix."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __getitem__(self, rows: Any, /) -> np.ndarray: ...


# mypy does not infer that a named tuple is covariant.
Values_co = TypeVar("Values_co", bound=RowSource, covariant=True, default=np.ndarray)


class FirmYears(NamedTuple, Generic[Values_co]):
    """Firm-years with a known outcome. The last three are None without firms and years.

    Attributes
    ----------
    firms : numbered from 0
    ahead : in which year from now the firm fails, counting from 1, or infinity
    watched : for how many years from now its fate is known
    """

    values: Values_co
    failed: np.ndarray
    firms: np.ndarray
    years: np.ndarray | None = None
    ahead: np.ndarray | None = None
    watched: np.ndarray | None = None

    def take(self, rows: np.ndarray | slice) -> FirmYears:
        return FirmYears._make(None if part is None else part[rows] for part in self)

    def within_budget(self, rng: np.random.Generator) -> FirmYears:
        """These rows, or of a very large table a sample in which failures are commoner."""
        most = MOST_CELLS // self.values.shape[1]
        if len(self.failed) <= most:
            return self.take(slice(None))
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
