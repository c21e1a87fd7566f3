"""The cells of a sample whose rows come and go."""

import numpy as np

from nonself.stats.sampling import share_out

_SLACK = 1.5  # times a sample's size may be held, so that it is seldom copied


class Holding:
    """Arrays with an entry for each row. Rows go by tickets, which rise in the order added."""

    def __init__(self) -> None:
        self._tickets: list[np.ndarray] = []
        self._parts: list[dict[str, np.ndarray]] = []

    def add(self, tickets: np.ndarray, cells: dict[str, np.ndarray], wanted: np.ndarray) -> None:
        """Take in more rows. Those of all that are not `wanted` may be dropped from now on."""
        if len(tickets) or not self._parts:
            self._tickets.append(tickets)
            self._parts.append(cells)
        if sum(map(len, self._tickets)) > _SLACK * len(wanted):
            self.only(wanted)

    def only(self, wanted: np.ndarray) -> dict[str, np.ndarray]:
        """Drop all rows but the `wanted`, and give those."""
        if len(self._parts) > 1 or sum(map(len, self._tickets)) > len(wanted):
            staying = np.concatenate(self._tickets).searchsorted(wanted)
            stay = share_out(staying, [*map(len, self._tickets)])
            pairs = list(zip(self._parts, stay, strict=True))
            joined = {
                name: np.concatenate([part[name][rows] for part, rows in pairs])
                for name in self._parts[0]
            }
            self._tickets, self._parts = [wanted], [joined]
        return self._parts[0] if self._parts else {}
