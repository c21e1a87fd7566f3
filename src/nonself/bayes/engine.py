"""Exact inference, by pyAgrum. Nodes and states reach it as numbers, so any name is safe."""

import math
import threading
from collections.abc import Iterable, Mapping
from graphlib import TopologicalSorter
from typing import Any

import numpy as np

from nonself.bayes.density import refuse_dense
from nonself.bayes.node import Node
from nonself.checks.errors import InputError, import_extra

_FAINT, _NEGLIGIBLE, _UNDERFLOW = 1e-250, 1e-200, 1e-290
_MANY_OBSERVED = 20

Posteriors = list[list[float]]


def import_pyagrum() -> Any:
    return import_extra("pyagrum", "bayes")


def numbered_network(sizes: Iterable[int]) -> Any:
    """A pyAgrum network with no arcs, whose nodes and states are named by their positions."""
    gum = import_pyagrum()
    network = gum.BayesNet()
    for at, size in enumerate(sizes):
        network.add(gum.LabelizedVariable(str(at), "", int(size)), at)
    return network


class Engine:
    """Junction trees that are kept between queries, so that only what changed is redone."""

    def __init__(self, nodes: Mapping[str, Node]) -> None:
        self._gum = import_pyagrum()
        # A node of one state tells nothing, and pyAgrum fails to sum it out.
        nodes = {name: node for name, node in nodes.items() if len(node.states) > 1}
        self._ids = ids = {name: at for at, name in enumerate(nodes)}
        self._parents = [[ids[up] for up in node.parents if up in ids] for node in nodes.values()]
        self._tables = [node.table.squeeze() for node in nodes.values()]
        self._lock = threading.Lock()
        sizes = [len(node.states) for node in nodes.values()]
        self._network = numbered_network(sizes)
        self._network.beginTopologyTransformation()
        for at, parents in enumerate(self._parents):
            for parent in reversed(parents):  # its first axis changes fastest
                self._network.addArc(parent, at)
        self._network.endTopologyTransformation()
        refuse_dense(self._network, self._parents, sizes)
        for at, table in enumerate(self._tables):
            self._network.cpt(at).fillWith(table.flatten())
        # A bit for each ancestor, and for the node itself.
        self._lineages = [1 << at for at in range(len(sizes))]
        for at in TopologicalSorter(dict(enumerate(self._parents))).static_order():
            for parent in self._parents[at]:
                self._lineages[at] |= self._lineages[parent]
        self._priors: dict[int, list[float]] = {}
        self._firm, self._faint = _Tree(self._network), _Tree(self._network)

    def posteriors(self, evidence: Mapping[str, int]) -> dict[str, list[float]] | None:
        """The posterior of each node of two or more states; None if the evidence is impossible."""
        ids = self._ids
        rows = (
            self._ask({ids[name]: at for name, at in evidence.items() if name in ids})
            if ids
            else []
        )
        return None if rows is None else dict(zip(ids, rows, strict=True))

    def _ask(self, observed: Mapping[int, int]) -> Posteriors | None:
        # pyAgrum never looks at a table whose nodes are all observed.
        for at in observed:
            case = [observed.get(member) for member in (*self._parents[at], at)]
            if None not in case and self._tables[at][(*case,)] == 0:
                return None
        with self._lock:
            if 10 * len(observed) <= len(self._ids) and (rows := self._ask_faintly(observed)):
                return rows
            rows = self._firm.ask(observed, range(len(self._ids)))
            if len(observed) > _MANY_OBSERVED and (not rows or self._firm.is_underflowing()):
                return self._ask_rescaled(observed)
            return rows

    def _ask_faintly(self, observed: Mapping[int, int]) -> Posteriors | None:
        """Leave the states not observed a faint weight, so that pyAgrum keeps its tree.

        The share that those states end with bounds the error. Gives None unless it is negligible.
        """
        weights, causes = {}, 0
        for at, state in observed.items():
            weights[at] = [_FAINT] * self._tables[at].shape[-1]
            weights[at][state] = 1.0
            causes |= self._lineages[at]
        # A node that shares no ancestor with the evidence keeps its prior.
        moved = [bool(lineage & causes) for lineage in self._lineages]
        wanted = [at for at, moves in enumerate(moved) if moves or at not in self._priors]
        found = self._faint.ask(weights, wanted)
        if found is None:
            return None
        fresh = {
            at: row if min(row) > _NEGLIGIBLE else [share * (share > _NEGLIGIBLE) for share in row]
            for at, row in zip(wanted, found, strict=True)
        }
        for at, state in observed.items():
            if not fresh[at][state] or sum(map(bool, fresh[at])) > 1:
                return None
        self._priors |= {at: row for at, row in fresh.items() if not moved[at]}
        return [fresh.get(at) or self._priors[at] for at in range(len(moved))]

    def _ask_rescaled(self, observed: Mapping[int, int]) -> Posteriors | None:
        """Hundreds of small probabilities multiply to 0, so lift each table's largest one to 1."""
        network, least = self._gum.BayesNet(self._network), 0.0
        for at, table in enumerate(self._tables):
            part = table[
                tuple(observed.get(each, slice(None)) for each in (*self._parents[at], at))
            ]
            if not part.any():
                return None
            network.cpt(at).fillWith((table / part.max()).flatten())
            least += math.log(np.min(part, where=part > 0, initial=1.0) / part.max())
        tree = _Tree(network)
        rows = tree.ask(observed, range(len(self._ids)))
        if least < math.log(_UNDERFLOW) and (not rows or tree.is_underflowing()):
            raise InputError(
                f"The evidence on {len(observed):,} nodes is impossible, or its probability is "
                "too small to compute with. Observe fewer nodes."
            )
        return rows


class _Tree:
    """One of pyAgrum's engines, told only of the evidence that has changed."""

    def __init__(self, network: Any) -> None:
        self._network, self._gum = network, import_pyagrum()
        self._inference: Any = None
        self._evidence: Mapping[int, Any] = {}

    def ask(self, evidence: Mapping[int, Any], wanted: Iterable[int]) -> Posteriors | None:
        """The posteriors of `wanted`, given for each observed node a state or their weights."""
        inference, before = self._inference, self._evidence
        if inference is None:
            inference, before = self._gum.ShaferShenoyInference(self._network), {}
            inference.setNumberOfThreads(1)
            inference.setFindBarrenNodesType(0)  # with every node wanted, none is barren
        self._inference = None  # one that failed or was interrupted is not used again
        try:
            for at in before.keys() - evidence.keys():
                inference.eraseEvidence(at)
            for at, finding in evidence.items():
                if at not in before:
                    inference.addEvidence(at, finding)
                elif finding != before[at]:
                    inference.chgEvidence(at, finding)
            inference.makeInference()
            rows = [inference.posterior(at).toarray().tolist() for at in wanted]
        except self._gum.IncompatibleEvidence:
            return None
        self._inference, self._evidence = inference, evidence
        return rows if math.isfinite(sum(map(sum, rows))) else None

    def is_underflowing(self) -> bool:
        return not self._inference.evidenceProbability() > _UNDERFLOW
