"""Write BIF that strict readers, such as pyAgrum's, take. Our own gets every name back."""

import itertools
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from urllib.parse import quote

import numpy as np

from nonself.bayes import bif
from nonself.bayes.node import Node
from nonself.checks.errors import InputError

_KEYWORDS = {
    "network",
    "variable",
    "probability",
    "property",
    "type",
    "discrete",
    "table",
    "default",
}
_NAME = re.compile(r"[A-Za-z_][\w.-]*", re.ASCII)
_STATE = re.compile(rf"{_NAME.pattern}|-?[0-9]{{1,9}}", re.ASCII)
_SIGNS = {"<=": "le_", ">=": "ge_", "<": "lt_", ">": "gt_", "..": "_to_", "+": "_plus"}


def format_bif(nodes: Mapping[str, Node]) -> bytes:
    """A BIF document that `parse_bif` reads back. Probabilities keep all their digits."""
    document = bytearray()
    for count, line in enumerate(_lines(nodes)):
        document += line.encode()
        if count > bif.MAX_STATEMENTS or len(document) > bif.MAX_BYTES:
            raise InputError("The network is past the limits of a BIF file. Use `save` instead.")
    return bytes(document)


def _lines(nodes: Mapping[str, Node]) -> Iterator[str]:
    titles = dict(zip(nodes, _words(list(nodes), _NAME), strict=True))
    # pyAgrum wants two states, so a node of one gets another that never happens.
    states = {
        name: _words([*node.states, "<none>"][: max(2, len(node.states))], _STATE)
        for name, node in nodes.items()
    }
    yield "network unknown {\n}\n"
    for name, node in nodes.items():
        yield f"variable {titles[name]} {{\n"
        yield f"  type discrete [ {len(states[name])} ] {{ {', '.join(states[name])} }};\n"
        if (titles[name], states[name]) != (name, node.states):
            own = (quote(text, "<>=+ ", errors="replace") for text in (name, *node.states))
            yield f'  property {bif.OWN_NAMES} = "{",".join(own)}";\n'
        yield "}\n"
    for name, node in nodes.items():
        given = f" | {', '.join(titles[parent] for parent in node.parents)}" if node.parents else ""
        yield f"probability ( {titles[name]}{given} ) {{\n"
        cases = itertools.product(*(states[parent] for parent in node.parents))
        table = node.table if len(node.states) > 1 else node.table * [1, 0]
        table = np.broadcast_to(table, [len(states[member]) for member in (*node.parents, name)])
        for case, row in zip(cases, table.reshape(-1, table.shape[-1]), strict=True):
            label = f"({', '.join(case)})" if case else "table"
            yield f"  {label} {', '.join(map(repr, row.tolist()))};\n"
        yield "}\n"


def _words(names: Sequence[str], allowed: re.Pattern[str]) -> list[str]:
    """Different words of the allowed form, each as near to its name as it can be."""
    kept = {name for name in names if allowed.fullmatch(name) and name.lower() not in _KEYWORDS}
    taken, words = set(kept), []
    for at, name in enumerate(names):
        word = name
        if name not in kept:
            word = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
            for sign, letters in _SIGNS.items():
                word = word.replace(sign, letters)
            word = re.sub(r"[^\w.-]+", "_", word)
            word = word if _NAME.fullmatch(word) and word.lower() not in _KEYWORDS else f"_{word}"
            while word in taken:
                word += f"_{at + 1}"
            taken.add(word)
        words.append(word)
    return words
