"""Refuse a network whose exact inference would not fit in memory."""

import heapq
import math
from collections.abc import Sequence
from typing import Any

from nonself.checks.errors import InputError, import_extra

MAX_CLIQUE_CELLS = 100_000_000
_HOPELESS_CLIQUE = 60


def refuse_dense(network: Any, parents: Sequence[Sequence[int]], sizes: Sequence[int]) -> None:
    """`network` is pyAgrum's, with the arcs of `parents` and `sizes` states for its nodes."""
    if math.prod(sizes) * len(sizes) <= MAX_CLIQUE_CELLS:
        return
    if len(sizes) > 250 and _is_hopeless(parents):
        raise _too_dense(f"over {_HOPELESS_CLIQUE}")
    generator = import_extra("pyagrum", "bayes").JunctionTreeGenerator()
    tree = generator.junctionTree(network)
    cliques = [tree.clique(at) for at in tree.nodes()]
    if sum(math.prod(sizes[at] for at in clique) for clique in cliques) > MAX_CLIQUE_CELLS:
        raise _too_dense(str(max(map(len, cliques))))


def _is_hopeless(parents: Sequence[Sequence[int]]) -> bool:
    """Eliminate nodes of least degree, and stop at a huge clique: pyAgrum would take minutes."""
    links: list[set[int]] = [set() for _ in parents]
    for node, above in enumerate(parents):
        for member in (node, *above):
            links[member] |= {node, *above}
    queue = sorted((len(linked), node) for node, linked in enumerate(links))
    while queue:
        size, node = heapq.heappop(queue)
        if size != len(links[node]):
            continue
        if size > _HOPELESS_CLIQUE:
            return True
        clique, links[node] = links[node] - {node}, set()
        for member in clique:
            links[member] |= clique
            links[member].remove(node)
            heapq.heappush(queue, (len(links[member]), member))
    return False


def _too_dense(n_nodes: str) -> InputError:
    return InputError(
        f"The network is too dense for memory: exact inference joins {n_nodes} nodes in one "
        f"table, and passes the limit of {MAX_CLIQUE_CELLS:,} numbers. "
        "Remove arcs, or merge states."
    )
