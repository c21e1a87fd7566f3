"""The Bayesian Interchange Format (BIF) for discrete networks, with every name kept as written."""

import itertools
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
from lark import Lark, Token, UnexpectedInput

from nonself.bayes.node import MAX_NODES, Node, check_size, make_node, spell_case
from nonself.checks.errors import InputError

MAX_BYTES = 16 << 20
MAX_STATEMENTS = 300_000
MAX_BLOCKS = 50_000
MAX_LIST_LENGTH = 1_000_000

_QUOTED = r'"(?:[^"\\\n]|\\.)*+"'
_NAMES = rf'(?!\s)(?:{_QUOTED}|[^;(){{}}|"]++)++'
_NUMBERS = r"[-+.0-9e,\s]*+;"
# Lists of names and lines of numbers are single tokens, which makes reading several times faster.
_GRAMMAR = rf"""
start: ("network"i _TITLE? "{{" _PROPERTY* "}}")? (variable | probability)*
variable: "variable"i NAMES "{{" _PROPERTY* TYPE NAMES "}}" ";" _PROPERTY* "}}"
probability: "probability"i "(" NAMES ("|" NAMES)? ")" "{{" (_entry | _PROPERTY)* "}}"
_entry: CASE | TABLE | DEFAULT

NAMES: /{_NAMES}/
TYPE: /type\s++discrete\s*+\[\s*+[0-9]{{1,9}}\s*+\]\s*+\{{/i
CASE: /\(\s*+{_NAMES}\){_NUMBERS}/i
TABLE: /table{_NUMBERS}/i
DEFAULT: /default{_NUMBERS}/i
_TITLE: /[^\s{{][^{{\n]*+/
_PROPERTY: /property(?:"[^"]*+"|[^;"]++)*+;/i
%ignore /\s+/
"""
# An open quote ends with its line and an open comment with the text, so one pass is enough.
_COMMENT = re.compile(rf"({_QUOTED}?)|//.*|/\*(?s:.*?)(?:\*/|\Z)")
_WORD = re.compile(rf'{_QUOTED}|,|[^\s,"]+')
_PLAIN_NAME = re.compile(r'(?:[^\s,;(){}|"/]|/(?![/*]))++')


@cache
def _parser() -> Lark:
    return Lark(_GRAMMAR, parser="lalr")


def parse_bif(text: str) -> dict[str, Node]:
    """The nodes of a BIF document, in the order of their declaration."""
    _check_length(text)
    text = _COMMENT.sub(lambda found: found[1] or " " + "\n" * found[0].count("\n"), text)
    try:
        document: Any = _parser().parse(text)
    except UnexpectedInput as error:
        if getattr(getattr(error, "token", None), "type", "") == "$END":
            raise InputError("The text ends in the middle of a BIF block.") from None
        found = text[error.pos_in_stream :][:30].partition("\n")[0]
        raise InputError(f"Line {error.line} is not BIF, at {found!r}.") from None
    states = _declared_states([block for block in document.children if block.data == "variable"])
    nodes: dict[str, Node] = {}
    n_cells = 0
    for block in document.children:
        if block.data != "probability":
            continue
        name, *parents = _family(block, states)
        if name in nodes:
            raise InputError(f"{name!r} has more than one probability block.")
        check_size(name, len(parents), 0)
        n_cells += math.prod(len(states[member]) for member in (name, *parents))
        check_size(name, len(parents), n_cells)
        entries = [entry for entry in block.children if entry.type != "NAMES"]
        nodes[name] = make_node(name, parents, states, _table(name, parents, states, entries))
    if bare := [name for name in states if name not in nodes]:
        raise InputError(f"{bare[0]!r} has no probability block.")
    return {name: nodes[name] for name in states}


def _check_length(text: str) -> None:
    if text.count(";") > MAX_STATEMENTS or text.count("{") > MAX_BLOCKS:
        raise InputError(
            f"The text is past the limit of {MAX_STATEMENTS:,} statements or {MAX_BLOCKS:,} blocks."
        )


def _declared_states(blocks: Sequence[Any]) -> dict[str, dict[str, int]]:
    if not 0 < len(blocks) <= MAX_NODES:
        raise InputError(f"A network has 1 to {MAX_NODES:,} variables, not {len(blocks):,}.")
    states: dict[str, dict[str, int]] = {}
    for block in blocks:
        title, kind, listed = block.children
        name, count = " ".join(_names(title, 1)), int(re.sub(r"\D", "", kind))
        names = _names(listed, count)
        if name in states:
            raise InputError(f"Line {title.line} declares {name!r} a second time.")
        states[name] = {state: at for at, state in enumerate(names)}
        if not count == len(names) == len(states[name]):
            raise InputError(
                f"Line {title.line}: {name!r} is declared with {count} states, "
                f"but lists {len(states[name])} different ones in {len(names)} places."
            )
    return states


def _groups(listed: str) -> list[list[str]]:
    """The words between commas, unquoted."""
    if len(listed) > MAX_LIST_LENGTH:
        raise InputError(f"A list of names is past the limit of {MAX_LIST_LENGTH:,} characters.")
    runs = itertools.groupby(_WORD.findall(listed), ",".__eq__)
    return [
        [re.sub(r'\\(["\\])', r"\1", word[1:-1]) if word[0] == '"' else word for word in words]
        for is_comma, words in runs
        if not is_comma
    ]


def _names(listed: str, count: int) -> list[str]:
    """Commas part names that may hold spaces; a list without commas is parted by spaces."""
    groups = _groups(listed)
    return groups[0] if len(groups) == 1 != count else [" ".join(words) for words in groups]


def _family(block: Any, states: Mapping[str, Any]) -> list[str]:
    family, line = [], block.children[0].line
    for listed in block.children[:2]:
        for words in _groups(listed) if listed.type == "NAMES" else ():
            family += [" ".join(words)] if " ".join(words) in states else words
    if unknown := [name for name in family or [""] if name not in states or not family]:
        raise InputError(f"Line {line}: {unknown[0]!r} is not a declared variable.")
    return family


def _table(
    name: str, parents: list[str], states: Mapping[str, dict[str, int]], entries: list[Token]
) -> np.ndarray:
    shape, size = [len(states[parent]) for parent in parents], len(states[name])
    table, default = np.full((*shape, size), np.nan), None
    kinds = [entry.type.lower() for entry in entries]
    if kinds.count("default") > 1 or ("table" in kinds and len(kinds) > 1 + ("default" in kinds)):
        raise InputError(f"Line {entries[0].line}: {name!r} is given its probabilities twice.")
    for entry in entries:
        if entry.type == "DEFAULT":
            default = _numbers(entry, size)
        elif entry.type == "TABLE":  # the node's own state changes slowest
            table = np.moveaxis(_numbers(entry, table.size).reshape(size, *shape), 0, -1)
        else:
            case = _names(entry[1 : entry.rindex(")")], len(parents))
            place = [
                states[parent].get(state) for parent, state in zip(parents, case, strict=False)
            ]
            if len(case) != len(parents) or None in place:
                raise InputError(f"Line {entry.line}: {case} are not states of {parents}.")
            row = table[(*place,)]
            if not math.isnan(row[0]):
                raise InputError(f"Line {entry.line} repeats {spell_case(parents, case)!r}.")
            row[:] = _numbers(entry, size)
    if default is not None:
        table[np.isnan(table[..., 0])] = default
    return table


def _numbers(entry: Token, count: int) -> np.ndarray:
    text = entry.rpartition(")")[2] if entry.type == "CASE" else entry[len(entry.type) :]
    try:
        numbers = np.array(text[:-1].replace(",", " ").split(), dtype=np.float64)
    except ValueError:
        raise InputError(f"Line {entry.line} holds a malformed number.") from None
    if len(numbers) != count:
        raise InputError(f"Line {entry.line} has {len(numbers)} numbers, and needs {count}.")
    return numbers


def format_bif(nodes: Mapping[str, Node]) -> bytes:
    """A BIF document that `parse_bif` reads back. Probabilities keep all their digits."""
    document = bytearray()
    for count, line in enumerate(_lines(nodes)):
        document += line.encode(errors="replace")
        if count > MAX_STATEMENTS or len(document) > MAX_BYTES:
            raise InputError("The network is past the limits of a BIF file. Use `save` instead.")
    return bytes(document)


def _lines(nodes: Mapping[str, Node]) -> Iterator[str]:
    quoted = {name: list(map(_quote, node.states)) for name, node in nodes.items()}
    yield "network unknown {\n}\n"
    for name, states in quoted.items():
        yield f"variable {_quote(name)} {{\n"
        yield f"  type discrete [ {len(states)} ] {{ {', '.join(states)} }};\n}}\n"
    for name, node in nodes.items():
        given = f" | {', '.join(map(_quote, node.parents))}" if node.parents else ""
        yield f"probability ( {_quote(name)}{given} ) {{\n"
        cases = itertools.product(*(quoted[parent] for parent in node.parents))
        for case, row in zip(cases, node.table.reshape(-1, len(node.states)), strict=True):
            label = f"({', '.join(case)})" if case else "table"
            yield f"  {label} {', '.join(map(repr, row.tolist()))};\n"
        yield "}\n"


def _quote(name: str) -> str:
    if "\n" in name or "\r" in name:
        raise InputError(f"BIF cannot hold the line break in {name!r}.")
    if _PLAIN_NAME.fullmatch(name):
        return name
    return '"' + re.sub(r'["\\]', r"\\\g<0>", name) + '"'
