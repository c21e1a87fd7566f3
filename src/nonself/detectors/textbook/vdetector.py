"""V-detector: negative selection in which each detector grows until it touches self."""

import math
from statistics import NormalDist
from typing import Any

import numpy as np

from nonself.checks.errors import InputError
from nonself.checks.settings import check_amount, check_choice
from nonself.detectors.censoring import Survivors, censor
from nonself.detectors.textbook.selection import NegativeDetector
from nonself.kernels.affinity import depth, pairwise
from nonself.persist.archive import Saved

_LARGEST_BATCH = 1_000  # a run carries over, so it needs no round of a set size


class VDetector(NegativeDetector):
    """Add detectors of variable radius until they cover the non-self space (Ji and Dasgupta).

    The score is how deep a row lies in the detector that holds it deepest. Coverage is volume,
    not recall: in many columns nearly all the volume is far from any real anomaly.

    Parameters
    ----------
    n_detectors : the most detectors to keep
    self_radius : the room kept free around each self row. "auto" is the distance within which
        95% of them have another.
    coverage : the share of the non-self volume to cover
    stop : "test" ends when a round of draws shows that coverage at the level `significance`
        (2005). "run" ends after 1 / (1 - coverage) covered draws in a row (2004).
    metric, scaling, n_bins, bounds : as for `NegativeSelection`
    false_alarm_rate : the share of normal rows that `predict` may flag

    Attributes
    ----------
    detectors_, radii_, self_radius_, coverage_, stop_reason_ : as for `NegativeSelection`
    """

    _saved = Saved("vdetector")

    def __init__(
        self,
        n_detectors: int = 1_000,
        *,
        self_radius: float | str = "auto",
        coverage: float = 0.99,
        stop: str = "test",
        significance: float = 0.05,
        metric: str | float = "euclidean",
        scaling: str = "unit",
        n_bins: int = 5,
        bounds: Any = None,
        false_alarm_rate: float | str = "auto",
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.n_detectors = n_detectors
        self.self_radius = self_radius
        self.coverage = coverage
        self.stop = stop
        self.significance = significance
        self.metric = metric
        self.scaling = scaling
        self.n_bins = n_bins
        self.bounds = bounds
        self.false_alarm_rate = false_alarm_rate
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _select(self, own: np.ndarray, rng: np.random.Generator) -> None:
        check_choice("stop", self.stop, ("test", "run"))
        size, enough = coverage_test(self.coverage, self.significance)
        size = size if self.stop == "test" else min(size, _LARGEST_BATCH)
        longest_run, run = round(1 / (1 - self.coverage)), 0
        order, draw = self.space_.order, self._candidate_source("uniform", own, rng)
        self.detectors_, self.radii_, self.is_complete_ = own[:0], np.empty(0), True
        self.stop_reason_ = f"The detectors cover {100 * self.coverage:g}% of the non-self space."
        while True:
            drawn = censor(draw, own, size, self.self_radius_, order)
            covered = depth(drawn.points, self.detectors_, self.radii_, order) > 0
            if self.stop == "test" and covered.sum() >= enough:
                return
            room = self.n_detectors - len(self.radii_)
            new = self._uncovered_in_turn(drawn, covered, room)
            runs = np.diff([-1 - run, *new, len(covered)]) - 1
            long = np.flatnonzero(runs >= longest_run).tolist() if self.stop == "run" else []
            if len(new) == room:
                long = [at for at in long if at < room]  # later draws were never examined
            new, run = new[: long[0]] if len(long) else new, runs[-1]
            self.detectors_ = np.concatenate([self.detectors_, drawn.points[new]])
            self.radii_ = np.append(self.radii_, drawn.clearances[new] - self.self_radius_)
            if len(long):
                return
            if len(new) == room or len(covered) < size:
                break
        self.is_complete_ = False
        self.stop_reason_ = (
            f"Stopped at {len(self.radii_):,} detectors, short of the coverage: "
            + (
                "n_detectors allows no more."
                if len(new) == room
                else "nearly every candidate matched self. Lower self_radius."
            )
        )

    def _uncovered_in_turn(self, drawn: Survivors, covered: np.ndarray, room: int) -> list[int]:
        """The draws that become detectors: those that no earlier one covers."""
        waiting, chosen = np.flatnonzero(~covered), list[int]()
        while len(waiting) and len(chosen) < room:
            first, waiting = waiting[0], waiting[1:]
            chosen.append(first)
            gaps = pairwise(
                drawn.points[first : first + 1], drawn.points[waiting], self.space_.order
            )
            waiting = waiting[gaps[0] >= drawn.clearances[first] - self.self_radius_]
        return chosen


def coverage_test(coverage: float, significance: float) -> tuple[int, int]:
    """The draws in a round, and how many of them must be covered for the z-test to pass."""
    if not 0.001 <= check_amount("coverage", coverage) <= 0.9999:
        raise InputError(f"coverage must be from 0.001 to 0.9999, not {coverage!r}.")
    if not check_amount("significance", significance, most=0.5) > 0:
        raise InputError("significance must be above 0.")
    z = -NormalDist().inv_cdf(significance)
    # The second bound lets a fully covered round pass, however strict the test.
    least = max(5 / min(coverage, 1 - coverage), z * z * coverage / (1 - coverage))
    size = math.floor(least + 1e-6) + 1
    return size, math.floor(size * coverage + z * math.sqrt(size * coverage * (1 - coverage))) + 1
