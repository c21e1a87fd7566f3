"""Exact inference: bucket-tree elimination (Dechter), which gives every posterior in two passes.

Going up, each bucket multiplies its tables and sums one node out. That leaves the node's
probabilities given the nodes that go later, so coming down again is only the chain rule. Axes
are always in the order of elimination, so no table is ever transposed during a query.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import reduce

import numpy as np

from nonself.bayes.elimination import choose_order
from nonself.bayes.node import Node

_TINY = 5e-324  # a divisor in place of 0, where the dividend is 0 too
_LOWEST = -1e300  # and likewise in place of the logarithm of 0

#: A node's probabilities given the rest of its bucket, and the message for the bucket above.
Eliminated = tuple[np.ndarray, np.ndarray]


@dataclass(slots=True)
class _Bucket:
    """A node, on the first axis, and the later nodes that it shares tables with."""

    name: str
    scope: list[int]
    tables: list[np.ndarray] = field(default_factory=list)
    #: For each bucket below: its place, the shape of its message here, and the axes it lacks.
    below: list[tuple[int, list[int], tuple[int, ...]]] = field(default_factory=list)
    #: What it comes to with no evidence in or below it.
    unobserved: Eliminated | None = None


class Engine:
    """Answers queries on one network, and keeps the work that no evidence has a part in."""

    def __init__(self, nodes: Mapping[str, Node]) -> None:
        names = [name for name, node in nodes.items() if len(node.states) > 1]  # one tells nothing
        ids = {name: at for at, name in enumerate(names)}
        families = [[ids[up] for up in (*nodes[name].parents, name) if up in ids] for name in names]
        order = choose_order(families, [len(nodes[name].states) for name in names])
        places = {node: at for at, (node, _) in enumerate(order)}
        self._buckets = buckets = [
            _Bucket(names[node], [places[node], *sorted([places[other] for other in near])])
            for node, near in order
        ]
        self._sizes = sizes = [len(nodes[bucket.name].states) for bucket in buckets]
        for name, family in zip(names, families, strict=True):
            axes = [places[member] for member in family]
            home = buckets[min(axes)]
            table = nodes[name].table.squeeze()
            table = table.transpose(sorted(range(len(axes)), key=axes.__getitem__))
            home.tables.append(table.reshape([sizes[at] if at in axes else 1 for at in home.scope]))
        for at, bucket in enumerate(buckets):
            if rest := bucket.scope[1:]:
                above = buckets[rest[0]]
                shape = [sizes[each] if each in rest else 1 for each in above.scope]
                lacking = tuple([axis for axis, size in enumerate(shape) if size == 1])
                above.below.append((at, shape, lacking))

    def posteriors(self, evidence: Mapping[str, int]) -> dict[str, list[float]] | None:
        """The posterior of each node of two or more states; None if the evidence is impossible."""
        try:
            with np.errstate(under="raise"):
                conditionals = self._go_up(evidence, False)
        except FloatingPointError:  # hundreds of small probabilities multiply to nothing
            with np.errstate(divide="ignore", under="ignore"):
                conditionals = self._go_up(evidence, True)
        if conditionals is None:
            return None
        with np.errstate(under="ignore"):
            return self._go_down(conditionals)

    def _go_up(self, evidence: Mapping[str, int], in_logs: bool) -> list[np.ndarray] | None:
        done: list[Eliminated] = []
        for at, bucket in enumerate(self._buckets):
            is_plain = not in_logs and bucket.name not in evidence
            for lower, _, _ in bucket.below:
                is_plain = is_plain and done[lower] is self._buckets[lower].unobserved
            if is_plain and bucket.unobserved:
                done.append(bucket.unobserved)
                continue
            tables = bucket.tables
            if bucket.name in evidence:
                seen = np.zeros([self._sizes[at]] + [1] * (len(bucket.scope) - 1))
                seen[evidence[bucket.name]] = 1
                tables = [seen, *tables]
            messages = [done[lower][1].reshape(shape) for lower, shape, _ in bucket.below]
            done.append((_eliminate_in_logs if in_logs else _eliminate)(tables, messages))
            if is_plain:
                bucket.unobserved = done[at]
            elif len(bucket.scope) == 1 and not done[at][0].any():
                return None
        return [conditional for conditional, _ in done]

    def _go_down(self, conditionals: list[np.ndarray]) -> dict[str, list[float]]:
        rows: dict[str, list[float]] = {}
        rests: dict[int, np.ndarray] = {}
        for at in reversed(range(len(conditionals))):
            bucket, joint = self._buckets[at], conditionals[at]
            if at in rests:
                joint = joint * rests.pop(at)
            row = np.add.reduce(joint.reshape(len(joint), -1), 1).tolist()
            total = sum(row)  # so that a certain state is exactly 1
            rows[bucket.name] = [share / total for share in row]
            for lower, _, lacking in bucket.below:
                rests[lower] = np.add.reduce(joint, lacking) if lacking else joint
        return rows


def _eliminate(tables: list[np.ndarray], messages: list[np.ndarray]) -> Eliminated:
    product = reduce(np.multiply, tables + messages)
    message = np.add.reduce(product)
    return product / np.maximum(message, _TINY), message


def _eliminate_in_logs(tables: list[np.ndarray], messages: list[np.ndarray]) -> Eliminated:
    logs = reduce(np.add, [*map(np.log, tables), *messages])
    top = logs.max(axis=0, initial=_LOWEST)
    conditional, total = _eliminate([np.exp(logs - top)], [])
    return conditional, np.log(total) + top
