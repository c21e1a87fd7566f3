"""What the readers of rule text, FIS and FCL share: the parser, its limits and line numbers."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from itertools import islice
from typing import Any

import lark

from nonself.checks.errors import InputError
from nonself.fuzzy.inference.rules import MAX_RULES, check_depth

MAX_BYTES = 4 << 20
MAX_TOKENS = 1_000_000

_TERMINALS = {
    "$END": "the end",
    "WORD": "a name",
    "NAME": "a name",
    "QUOTED": "a name in quotes",
    "NUMBER": "a number",
    "HEADING": "a [section]",
    "_NEWLINE": "the end of the line",
}


class LineError(InputError):
    """An error that already names its line."""

    def __init__(self, message: str, line: int | None = None) -> None:
        super().__init__(message if line is None else f"Line {line}: {message}")


@contextmanager
def at_line(line: int | None) -> Iterator[None]:
    """Give `line` to any error that does not yet name one."""
    try:
        yield
    except LineError:
        raise
    except InputError as error:
        raise LineError(str(error), line) from None


def unsupported(what: str, line: int | None) -> LineError:
    return LineError(f"{what} is not supported.", line)


def shown(text: str) -> str:
    """A piece of the user's text, short enough for a message."""
    return repr(text[:40] + "..." * (len(text) > 40))


@cache
def _parser(grammar: str) -> lark.Lark:
    return lark.Lark(grammar, parser="lalr", maybe_placeholders=True)


def check_size(text: str) -> None:
    if len(text) > MAX_BYTES:
        raise InputError(f"The text is past the limit of {MAX_BYTES >> 20} MB.")
    limits = (r"(?i)\bthen\b", MAX_RULES, "rules"), (r"[\w.]+|\S", MAX_TOKENS, "words and signs")
    for pattern, most, what in limits:
        if len(text) > most and next(islice(re.finditer(pattern, text), most, None), None):
            raise InputError(f"The text is past the limit of {most:,} {what}.")


def parse(grammar: str, text: str) -> Any:
    """The tree of `text`. The parser does not recurse, and stops at brackets nested too deep."""
    check_size(text)
    parser, token = _parser(grammar), None
    steps, depth = parser.parse_interactive(text), 0
    try:
        for token in steps.iter_parse():
            if token.type == "LPAR":
                with at_line(token.line):
                    check_depth(depth)
            depth += (token.type == "LPAR") - (token.type == "RPAR")
        return steps.feed_eof(token)
    except lark.UnexpectedCharacters as error:
        found, line = shown(error.char), error.line
    except lark.UnexpectedToken as error:
        ends = {"$END": "the end of the text", "_NEWLINE": "the end of the line"}
        found, line = ends.get(error.token.type, shown(error.token)), error.line
    wanted = sorted({_describe(parser, name) for name in steps.accepts()})
    choices = ", ".join(wanted[:-1]) + " or " * (len(wanted) > 1) + "".join(wanted[-1:])
    raise LineError(f"Expected {choices}, but found {found}.", line)


def _describe(parser: lark.Lark, terminal: str) -> str:
    if terminal in _TERMINALS:
        return _TERMINALS[terminal]
    pattern = parser.get_terminal(terminal).pattern
    if pattern.type != "str":
        return terminal.lower()
    return pattern.value.upper() if pattern.value[0].isalpha() else repr(pattern.value)
