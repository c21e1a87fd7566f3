"""The shell and the building blocks of every report: one HTML file that needs no network.

Each block is `Markup`. Any plain `str` given to a block is escaped, so users' text stays text.
The content security policy allows the page's own style sheet and script and nothing else: style
with classes or SVG attributes, because `style="..."` and `onclick="..."` are refused. A
template asks for files of `assets/` with a comment: `<!--needs timeline.css timeline.js-->`.
"""

import base64
import hashlib
import os
import re
from collections.abc import Iterable, Sequence
from functools import cache
from importlib.resources import files
from numbers import Integral, Real
from typing import Any, NamedTuple

import jinja2
import numpy as np
from markupsafe import Markup, escape

from nonself.base.reasons import spell
from nonself.persist.atomic import replacing

# Users' text cannot forge this mark, because its "<" is always escaped.
_NEEDS = re.compile(r"<!--needs ([\w. ]+)-->")


class Fact(NamedTuple):
    """A headline figure. `tone` is "", "alarm" or "good"."""

    label: str
    value: str
    note: str = ""
    tone: str = ""


class Cell(NamedTuple):
    """A table cell that shows `content` and sorts by `key`."""

    content: str
    key: float | str | None = None


def write_page(path: str | os.PathLike[str], title: str, subtitle: str, *blocks: str) -> None:
    """Write a whole page made of `blocks`, atomically."""
    page = render_page(title, subtitle, *blocks)
    with replacing(path) as draft:
        draft.write_bytes(page.encode(errors="replace"))


def render_page(title: str, subtitle: str, *blocks: str) -> str:
    needed = _NEEDS.findall("".join(map(escape, blocks)))
    names = dict.fromkeys(" ".join(["page.css page.js", *needed]).split())
    style, script = (_assets(n for n in names if n.endswith(end)) for end in (".css", ".js"))
    policy = (
        f"default-src 'none'; style-src '{_digest(style)}'; script-src '{_digest(script)}'; "
        "img-src data:; base-uri 'none'; form-action 'none'"
    )
    shell = {"style": style, "script": script, "policy": Markup(policy)}
    return str(render("page.html", title=title, subtitle=subtitle, blocks=blocks, **shell))


def render(template: str, **context: Any) -> Markup:
    """Fill a template of `report/templates`."""
    return Markup(_environment().get_template(template).render(context))


def section(heading: str, *blocks: str, note: str = "") -> Markup:
    """A card with a heading, and a line under it that says how to read it."""
    return _block("section", heading, blocks, note)


def side_by_side(*blocks: str) -> Markup:
    """Blocks in a grid that wraps on a narrow screen."""
    return _block("side_by_side", blocks)


def tiles(facts: Iterable[Fact]) -> Markup:
    return _block("tiles", list(facts))


def paragraph(text: str) -> Markup:
    return Markup("<p>{}</p>").format(text)


def notice(text: str, *details: str) -> Markup:
    """A warning that the reader must not miss, with lines of detail under it."""
    lines = Markup().join(Markup("<small>{}</small>").format(line) for line in details)
    return Markup('<p class="notice">{}{}</p>').format(text, lines)


def notes(lines: Sequence[str]) -> Markup:
    """What the terminal said beside the result. No lines give no block."""
    return _block("notes", list(dict.fromkeys(filter(None, lines))))


def badge(text: str, tone: str = "") -> Markup:
    """A short label on a tint. `tone` is "", "good", "warning" or "alarm"."""
    return Markup('<span class="badge {}">{}</span>').format(tone, text)


def table(
    header: Sequence[str],
    rows: Iterable[Sequence[Any]],
    *,
    sortable: bool = True,
    marked: int | None = None,
) -> Markup:
    """A table of text, numbers, None, `Markup` or `Cell`s. A click on a heading sorts it.

    The row at the position `marked` stands out.
    """
    cells = [[_cell(value) for value in row] for row in rows]
    numeric = [any(isinstance(row[at].key, Real) for row in cells) for at in range(len(header))]
    return _block("table", header, cells, numeric, sortable, marked)


def percent(share: float) -> str:
    """A share as a percentage, with the digits that its size needs."""
    if 0.9995 <= share < 1:
        return "over 99.9%"
    if abs(share) < 0.1:
        return np.format_float_positional(100 * share, 2, fractional=False, trim="-") + "%"
    return f"{100 * share:.1f}".removesuffix(".0") + "%"


def share(value: float | None) -> Cell:
    """A table cell that shows a percentage and sorts as a number."""
    return Cell("") if value is None or value != value else Cell(percent(value), float(value))


def _cell(value: Any) -> Cell:
    if isinstance(value, Cell):
        return value
    if value is None or value != value:
        return Cell("")
    if isinstance(value, bool) or not isinstance(value, Real):
        return Cell(value if isinstance(value, str) else str(value))
    return Cell(str(value) if isinstance(value, Integral) else spell(float(value)), float(value))


def _block(macro: str, *arguments: Any) -> Markup:
    return getattr(_environment().get_template("blocks.html").module, macro)(*arguments)


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("nonself.report.html"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return environment


def _assets(names: Iterable[str]) -> Markup:
    folder = files("nonself.report.html") / "assets"
    return Markup("\n".join((folder / name).read_text(encoding="utf-8") for name in names))


def _digest(text: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
