"""Read the Bayesian Interchange Format (BIF) for discrete networks, with names kept as written.

The format does not nest, so a pattern takes each block whole, and a table's numbers are converted
together. A parser that builds a tree takes several times as long as the query that follows.
"""

import itertools
import math
import re
from collections.abc import Mapping, Sequence
from urllib.parse import unquote

import numpy as np

from nonself.bayes.node import MAX_NODES, Node, check_size, make_node, spell_case
from nonself.checks.errors import InputError

MAX_BYTES = 16 << 20
MAX_STATEMENTS = 300_000
MAX_BLOCKS = 50_000
MAX_LIST_LENGTH = 1_000_000
#: The property that holds a variable's name and states, where BIF does not allow them as they are.
OWN_NAMES = "nonself_names"

_QUOTED = r'"(?:[^"\\\n]|\\.)*+"'
_NAMES = rf'(?:[^;(){{}}|"]++|{_QUOTED})++'
_PROPERTY = r'(?i:property)(?:"[^"]*+"|[^;"]++)*+;\s*+'
_NETWORK = re.compile(rf"\s*+(?:(?i:network)[^{{]*+\{{\s*+(?:{_PROPERTY})*+\}}\s*+)?")
_VARIABLE = re.compile(
    rf"(?i:variable)\s*+({_NAMES})\{{\s*+(?:{_PROPERTY})*+"
    rf"(?i:type\s++discrete)\s*+\[\s*+([0-9]{{1,9}})\s*+\]\s*+\{{\s*+({_NAMES})\}}\s*+;\s*+"
    rf"((?:{_PROPERTY})*+)\}}\s*+"
)
_PROBABILITY = re.compile(
    rf"(?i:probability)\s*+\(\s*+({_NAMES})(?:\|\s*+({_NAMES}))?\)\s*+\{{\s*+"
)
_ENTRY = re.compile(rf"(?:\(({_NAMES})\)|(?i:(table|default)))([-+.0-9eE,\s]*+);\s*+|{_PROPERTY}")
_END = re.compile(r"\}\s*+")
_OWN = re.compile(rf'{OWN_NAMES} = "([^"]*)"')
# An open quote ends with its line and an open comment with the text, so one pass is enough.
_COMMENT = re.compile(rf"({_QUOTED}?)|//.*|/\*(?s:.*?)(?:\*/|\Z)")
_WORD = re.compile(rf'{_QUOTED}|,|[^\s,"]+')

Found = re.Match[str]
States = Mapping[str, dict[str, int]]


def parse_bif(text: str) -> dict[str, Node]:
    """The nodes of a BIF document, in the order of their declaration."""
    if text.count(";") > MAX_STATEMENTS or text.count("{") > MAX_BLOCKS:
        raise InputError(
            f"The text is past the limit of {MAX_STATEMENTS:,} statements or {MAX_BLOCKS:,} blocks."
        )
    if "//" in text or "/*" in text:
        text = _COMMENT.sub(lambda found: found[1] or " " + "\n" * found[0].count("\n"), text)
    variables, tables = _blocks(text)
    states = _declared_states(variables)
    nodes: dict[str, Node] = {}
    n_cells = 0
    for heading, entries in tables:
        name, *parents = _family(heading, states)
        if name in nodes:
            raise InputError(f"{name!r} has more than one probability block.")
        check_size(name, len(parents), 0)
        n_cells += math.prod([len(states[member]) for member in (name, *parents)])
        check_size(name, len(parents), n_cells)
        nodes[name] = make_node(name, parents, states, _table(name, parents, states, entries))
    if bare := [name for name in states if name not in nodes]:
        raise InputError(f"{bare[0]!r} has no probability block.")
    nodes = {name: nodes[name] for name in states}
    return _with_own_names(nodes, variables) if OWN_NAMES in text else nodes


def _blocks(text: str) -> tuple[list[Found], list[tuple[Found, list[Found]]]]:
    """The variables, and each probability block's heading and entries."""
    variables, tables = [], []
    at = start.end() if (start := _NETWORK.match(text)) else 0
    while at < len(text):
        if found := _VARIABLE.match(text, at):
            variables.append(found)
        elif heading := _PROBABILITY.match(text, at):
            entries, at = [], heading.end()
            while entry := _ENTRY.match(text, at):
                at = entry.end()
                if entry.lastindex:
                    entries.append(entry)
            tables.append((heading, entries))
            found = _END.match(text, at)
        if not found:
            if text.find("}", at) < 0 < len(variables):
                raise InputError("The text ends in the middle of a BIF block.")
            line, shown = text.count("\n", 0, at) + 1, text[at : at + 30].partition("\n")[0]
            raise InputError(f"Line {line} is not BIF, at {shown!r}.")
        at = found.end()
    return variables, tables


def _line(found: Found) -> str:
    return "Line " + str(found.string.count("\n", 0, found.start()) + 1)


def _declared_states(blocks: Sequence[Found]) -> States:
    if not 0 < len(blocks) <= MAX_NODES:
        raise InputError(f"A network has 1 to {MAX_NODES:,} variables, not {len(blocks):,}.")
    states: dict[str, dict[str, int]] = {}
    for block in blocks:
        name, count = " ".join(_names(block[1], 1)), int(block[2])
        names = _names(block[3], count)
        if name in states:
            raise InputError(f"{_line(block)} declares {name!r} a second time.")
        states[name] = {state: at for at, state in enumerate(names)}
        if not 0 < count == len(names) == len(states[name]):
            raise InputError(
                f"{_line(block)}: {name!r} is declared with {count} states, "
                f"but lists {len(states[name])} different ones in {len(names)} places."
            )
    return states


def _with_own_names(nodes: Mapping[str, Node], blocks: Sequence[Found]) -> dict[str, Node]:
    own: dict[str, list[str]] = {}
    for (name, node), block in zip(nodes.items(), blocks, strict=True):
        found = _OWN.search(block[4])
        own[name] = list(map(unquote, found[1].split(","))) if found else [name, *node.states]
        n_states = len(own[name]) - 1
        if n_states not in (1, len(node.states)) or len(set(own[name][1:])) < n_states:
            raise InputError(f"{_line(block)}: {OWN_NAMES} does not fit the states of {name!r}.")
    states = {title: names for title, *names in own.values()}
    renamed = {}
    for name, node in nodes.items():
        *parents, title = (own[member][0] for member in (*node.parents, name))
        table = node.table[tuple(slice(len(own[member]) - 1) for member in (*node.parents, name))]
        renamed[title] = make_node(title, parents, states, table)
    if len(renamed) < len(nodes):
        raise InputError(f"{OWN_NAMES} gives two variables one name.")
    return renamed


def _groups(listed: str) -> list[list[str]]:
    """The words between commas, unquoted."""
    if len(listed) > MAX_LIST_LENGTH:
        raise InputError(f"A list of names is past the limit of {MAX_LIST_LENGTH:,} characters.")
    if '"' not in listed:
        return [*filter(None, map(str.split, listed.split(",")))]
    runs = itertools.groupby(_WORD.findall(listed), ",".__eq__)
    return [
        [re.sub(r'\\(["\\])', r"\1", word[1:-1]) if word[0] == '"' else word for word in words]
        for is_comma, words in runs
        if not is_comma
    ]


def _names(listed: str, count: int) -> list[str]:
    """Commas part names that may hold spaces; a list without commas is parted by spaces."""
    groups = _groups(listed)
    return groups[0] if len(groups) == 1 != count else [*map(" ".join, groups)]


def _family(heading: Found, states: States) -> list[str]:
    family = []
    for words in _groups(",".join(heading.groups(""))):
        family += [name] if (name := " ".join(words)) in states else words
    if unknown := [name for name in family or [""] if name not in states or not family]:
        raise InputError(f"{_line(heading)}: {unknown[0]!r} is not a declared variable.")
    return family


def _table(name: str, parents: list[str], states: States, entries: list[Found]) -> np.ndarray:
    shape, size = [len(states[parent]) for parent in parents], len(states[name])
    n_cases = math.prod(shape)
    cases = [entry for entry in entries if entry[1]]
    others = {entry[2].lower(): entry for entry in entries if entry[2]}
    if len(cases) + len(others) < len(entries) or (cases and "table" in others):
        raise InputError(f"{_line(entries[0])}: {name!r} is given its probabilities twice.")
    if "table" in others:  # the node's own state changes slowest
        table = _numbers([others["table"]], size * n_cases)
        return table.reshape(size, -1).T.reshape(*shape, size) if parents else table
    default = _numbers([others["default"]], size) if others else np.nan
    places = _places(cases, parents, states, n_cases)
    if len(places) == n_cases:
        return _numbers([places[place] for place in range(n_cases)], size).reshape(*shape, size)
    table = np.full((n_cases, size), default)
    table[list(places)] = _numbers(cases, size).reshape(-1, size)
    return table.reshape(*shape, size)


def _places(
    cases: list[Found], parents: list[str], states: States, n_cases: int
) -> dict[int, Found]:
    """The cases, by the row of the table that each stands for."""
    usual: dict[str, int] = {}
    if len(cases) == n_cases:
        labels = map(", ".join, itertools.product(*[states[parent] for parent in parents]))
        usual = dict(zip(labels, range(n_cases), strict=True))
    places: dict[int, Found] = {}
    for entry in cases:
        if (place := usual.get(entry[1])) is None:
            place = _place(entry, parents, states)
        if place in places:
            case = spell_case(parents, _names(entry[1], len(parents)))
            raise InputError(f"{_line(entry)} repeats {case!r}.")
        places[place] = entry
    return places


def _place(entry: Found, parents: list[str], states: States) -> int:
    case, place = _names(entry[1], len(parents)), 0
    for parent, state in itertools.zip_longest(parents, case):
        if state not in states.get(parent, ()):
            raise InputError(f"{_line(entry)}: {case} are not states of {parents}.")
        place = place * len(states[parent]) + states[parent][state]
    return place


def _numbers(entries: list[Found], count: int) -> np.ndarray:
    """The `count` numbers of each entry, end to end."""
    numbers: list[float] = []
    for entry in entries:
        if len(words := entry[3].replace(",", " ").split()) != count:
            raise InputError(f"{_line(entry)} has {len(words)} numbers, and needs {count}.")
        try:
            numbers += map(float, words)
        except ValueError:
            raise InputError(f"{_line(entry)} holds a malformed number.") from None
    return np.array(numbers)
