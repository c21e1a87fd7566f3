"""Binary search in many sorted runs, cut short by a guide to where each value lies.

A run's range is cut into buckets by the bits of a float, which rise about as its logarithm does.
So values that crowd at one end are spread over the buckets as well as even ones are.
"""

from typing import NamedTuple

import numpy as np

from nonself.kernels.compiling import inner_kernel, kernel

_BUCKETS_FOR_EACH = 4  # at most, and at least half as many
_SMALLEST = 1e-300
_RUN = 256  # searches that go in step


class Guides(NamedTuple):
    """For each run, a line of `ranges` and of `scales`, and its buckets in `places`.

    Attributes
    ----------
    ranges : the lowest and the highest value, and the origin from which values are measured
    scales : the bits of the lowest, how many bits a bucket spans, the first bucket, and how many
        places a search may have to tell apart
    places : for each bucket, where a search starts
    """

    ranges: np.ndarray
    scales: np.ndarray
    places: np.ndarray


@inner_kernel
def _bits(value: float, lowest: float, highest: float, origin: float) -> np.int64:
    value = value if value > lowest else lowest  # as for NaN
    value = value if value < highest else highest
    return np.float64(value - origin).view(np.int64)


def build_guides(values: np.ndarray, starts: np.ndarray) -> Guides:
    """Each run of `values` is sorted, and goes from one of `starts` to the next."""
    return Guides(*_build(values, starts))


@kernel
def _build(values: np.ndarray, starts: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    ranges, scales = np.empty((len(starts) - 1, 3)), np.empty((len(starts) - 1, 4), np.int64)
    places = np.empty(_BUCKETS_FOR_EACH * len(values), np.uint32)
    for run in range(len(ranges)):
        start, end = starts[run], starts[run + 1]
        lowest, highest = values[start], values[end - 1]
        origin = lowest - max(values[start + (end - start) // 4] - lowest, _SMALLEST)
        base, shift = _bits(lowest, lowest, highest, origin), 0
        span = _bits(highest, lowest, highest, origin) - base
        while span >> shift >= _BUCKETS_FOR_EACH * (end - start):
            shift += 1
        own, at, most = places[_BUCKETS_FOR_EACH * start :][: (span >> shift) + 1], start, 1
        for bucket in range(len(own)):
            own[bucket] = max(start, at - 1)
            while at < end and _bits(values[at], lowest, highest, origin) - base >> shift <= bucket:
                at += 1
            most = max(most, at - own[bucket])
        for bucket in range(len(own)):
            own[bucket] = min(own[bucket], end - most)
        ranges[run, 0], ranges[run, 1], ranges[run, 2] = lowest, highest, origin
        scales[run, 0], scales[run, 1] = base, shift
        scales[run, 2], scales[run, 3] = _BUCKETS_FOR_EACH * start, most
    return ranges, scales, places


@inner_kernel
def find(
    wanted: np.ndarray,
    values: np.ndarray,
    run: int,
    ranges: np.ndarray,
    scales: np.ndarray,
    places: np.ndarray,
    found: np.ndarray,
) -> None:
    """Fill `found` with the last place in a run whose value is not above each, or its first."""
    lowest, highest, origin = ranges[run, 0], ranges[run, 1], ranges[run, 2]
    base, shift, first, size = scales[run, 0], scales[run, 1], scales[run, 2], scales[run, 3]
    for at in range(len(found)):
        bucket = _bits(wanted[at], lowest, highest, origin) - base >> shift
        found[at] = places[np.uint64(first + bucket)]
    narrow(wanted, values, size, found)


@inner_kernel
def narrow(wanted: np.ndarray, values: np.ndarray, size: int, found: np.ndarray) -> None:
    """Move each of `found` to the last of `size` places from it whose value is not above its own.

    The binary search goes in step for all, so that none waits on a branch.
    """
    while size > 1:
        half = np.uint64(size // 2)
        for at in range(len(found)):
            found[at] += half * np.uint64(values[found[at] + half] <= wanted[at])
        size -= size // 2


@kernel
def count_as_high(values: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """How many of the sorted `values` are at least as high as each of `wanted`. For NaN, none."""
    found, below = np.zeros(len(wanted), np.uint64), np.empty(_RUN)
    for start in range(0, len(wanted), _RUN):
        some = found[start : start + _RUN]
        for at in range(len(some)):
            own = wanted[start + at]
            below[at] = np.nextafter(own, -np.inf) if own == own else np.inf
        narrow(below, values, len(values), some)
        for at in range(len(some)):
            some[at] = np.uint64(len(values)) - some[at] - np.uint64(values[some[at]] <= below[at])
    return found
