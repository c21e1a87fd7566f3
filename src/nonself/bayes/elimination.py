"""The order in which exact inference sums nodes out, which sets the size of its tables."""

import heapq
import math
from collections.abc import Sequence

from nonself.checks.errors import InputError

MAX_CELLS = 200_000_000
_SMALL = 2_000_000  # cells: tables so quick that a better order would not repay the search
_MAX_LINKS = 27  # more neighbours than this pass MAX_CELLS, even with two states each

#: Each node in turn, with the nodes that share its table when it is summed out.
Order = list[tuple[int, set[int]]]


def choose_order(families: Sequence[Sequence[int]], sizes: Sequence[int]) -> Order:
    """The better of two greedy orders: fewest new links first, and smallest table first."""
    order, n_cells = _greedy_order(families, sizes, True)
    if n_cells > _SMALL:
        other = _greedy_order(families, sizes, False)
        order, n_cells = min((order, n_cells), other, key=lambda found: found[1])
    if n_cells > MAX_CELLS:
        raise InputError(
            "The network is too dense for memory: the tables of exact inference pass the limit "
            f"of {MAX_CELLS:,} numbers. Remove arcs, or merge states."
        )
    return order


def _greedy_order(
    families: Sequence[Sequence[int]], sizes: Sequence[int], counts_links: bool
) -> tuple[Order, float]:
    """An order and the cells of its tables. It is left unfinished once they are too many."""
    links: list[set[int]] = [set() for _ in sizes]
    for family in families:
        for member in family:
            links[member].update(family)

    def cost(node: int) -> tuple[float, float, int]:
        near = links[node]
        if len(near) > _MAX_LINKS:
            return math.inf, math.inf, node
        gaps = sum([len(near - links[other]) for other in near]) if counts_links else 0
        return gaps, math.prod([sizes[other] for other in near]), node

    costs = [cost(node) for node in range(len(sizes))]
    queue, order, n_cells = sorted(costs), [], 0.0
    while queue and n_cells <= MAX_CELLS:
        _, size, node = entry = heapq.heappop(queue)
        if entry is costs[node]:
            near = links[node] - {node}
            order.append((node, near))
            n_cells += size
            for other in near:
                links[other] |= near
                links[other].remove(node)
            for other in near:
                costs[other] = cost(other)
                heapq.heappush(queue, costs[other])
    return order, n_cells
