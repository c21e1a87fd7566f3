"""The colour and shape of each verdict."""

from itertools import cycle, product
from typing import NamedTuple

import numpy as np

from nonself.base.detector import NORMAL, UNKNOWN
from nonself.report.html.charts import COLOURS

MAX_REGIONS = 24
# SVG paths that reach about 1 from the origin.
SHAPES = {
    "circle": "M-1,0A1,1 0 0 0 1,0A1,1 0 0 0 -1,0",
    "diamond": "M0,-1.3L1.3,0L0,1.3L-1.3,0Z",
    "square": "M-1,-1H1V1H-1Z",
    "triangle": "M0,-1.25L1.25,1H-1.25Z",
    "cross": "M-.45,-1.2H.45V-.45H1.2V.45H.45V1.2H-.45V.45H-1.2V-.45H-.45Z",
    "wedge": "M0,1.25L1.25,-1H-1.25Z",
}
_KNOWN_SHAPES = ("square", "triangle", "cross", "wedge")
_NORMAL_COLOUR = "#5585b0"
_KNOWN_COLOURS = tuple(COLOURS[at] for at in (2, 3, 6, 4, 7, 5))


class Region(NamedTuple):
    """The nodes of one verdict. `kind` is "normal", "known" or "unknown"."""

    name: str
    kind: str
    colour: str
    shape: str
    n_rows: int


def style_verdicts(names: list[str], counts: np.ndarray) -> list[Region]:
    """A look for each verdict, of which the first is the normal one. No two regions share one."""
    sizes = dict(zip(names, counts.tolist(), strict=True))
    known = sorted((name for name in names[1:] if name != UNKNOWN), key=lambda name: -sizes[name])
    # By name, so that a kind keeps its look from file to file.
    known[:MAX_REGIONS] = sorted(known[:MAX_REGIONS])
    # A detector keeps the colour of alarm for what is unknown; other models have no such verdict.
    palette = _KNOWN_COLOURS if names[0] == NORMAL else (COLOURS[1], *_KNOWN_COLOURS)
    looks = zip(known, cycle(product(_KNOWN_SHAPES, palette)))
    styles = {name: ("known", colour, shape) for name, (shape, colour) in looks}
    styles[UNKNOWN] = ("unknown", COLOURS[1], "diamond")
    styles[names[0]] = ("normal", _NORMAL_COLOUR, "circle")
    return [Region(name, *styles[name], sizes[name]) for name in names]
