"""Everything that commands print. Results go to standard output, all else to standard error.

Users' text stays text: it is never read as markup, and its control characters are spelled out.
"""

import io
import json
import math
import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, redirect_stdout
from functools import partial
from numbers import Integral, Real
from typing import Any

from nonself.workflows.progress import Bar, Listener
from nonself.workflows.wording import percent as percent

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_WIDEST_CELL, _WIDEST_LINE = 40, 1_000_000


def clean(text: object) -> str:
    """Give `text` on one line, with nothing in it that a terminal would obey."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], str(text))


def say(*lines: object) -> None:
    """Print each argument as one line of the result, or a blank line if there are none."""
    _write(sys.stdout, lines or [""])


def note(*lines: object) -> None:
    """Print warnings and remarks, which are no part of the result."""
    _write(sys.stderr, lines)


def aside(condition: bool) -> AbstractContextManager[object]:
    """Print results to standard error instead, for when a table is taking standard output."""
    return redirect_stdout(sys.stderr) if condition else nullcontext()


def facts(pairs: Iterable[tuple[str, object]]) -> None:
    """Print labels and their values in two columns."""
    table(None, [(label, value) for label, value in pairs], numbers_right=False)


def table(
    header: Sequence[str] | None, rows: Iterable[Sequence[object]], *, numbers_right: bool = True
) -> None:
    """Print aligned columns. Long cells are cut short, except in the last column."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    body = [list(row) for row in rows]
    lines = [[clean(spell(cell)) for cell in row] for row in ([header] if header else []) + body]
    grid = Table.grid(padding=(0, 2))
    for at in range(len(lines[0]) if lines else 0):
        is_right = numbers_right and body and all(_is_number(row[at]) for row in body)
        grid.add_column(justify="right" if is_right else "left", no_wrap=True)
    for *cells, last in lines:
        grid.add_row(*map(Text, map(_shorten, cells)), Text(last))
    # A line is never wrapped, so that a script or a search finds it whole.
    console = Console(file=io.StringIO(), width=_WIDEST_LINE, color_system=None)
    for line in console.render_lines(grid, pad=False):
        say("".join(piece.text for piece in line).rstrip())


def spell(value: object) -> str:
    """Write a cell for a person: counts with commas, other numbers to four digits."""
    if value is None or isinstance(value, bool):
        return "" if value is None else str(value)
    if isinstance(value, Integral):
        return f"{value:,}"
    if isinstance(value, Real):
        return f"{value:,.0f}" if 1e4 <= abs(float(value)) < 1e15 else f"{value:.4g}"
    return str(value)


def count(number: int, noun: str, plural: str = "") -> str:
    """A number with its noun: 1 row, 1,200 rows."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def tally(counts: Mapping[Any, int], most: int = 20) -> str:
    """Labels with their counts, commonest first: leak (6), bearing (3)."""
    ranked = sorted((pair for pair in counts.items() if pair[1]), key=lambda pair: -pair[1])
    rest = f" and {len(ranked) - most:,} more" if len(ranked) > most else ""
    return ", ".join(f"{label} ({number:,})" for label, number in ranked[:most]) + rest


def print_json(summary: object) -> None:
    """Print strict JSON. NumPy values, paths and dates are converted, and NaN becomes null."""
    print(json.dumps(_plain(summary), indent=2, allow_nan=False))


@contextmanager
def progress(task: str, total: float | None = None, *, show: bool = True) -> Iterator[Bar]:
    """Show a bar while the block runs, if standard error is a terminal."""
    if not (show and sys.stderr.isatty()):
        yield Bar()
        return
    from rich import progress as bars
    from rich.console import Console

    with bars.Progress(
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.TaskProgressColumn(),
        bars.TimeElapsedColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
        refresh_per_second=4,
    ) as display:
        yield Bar(partial(display.update, display.add_task(clean(task), total=total)))


class Teller(Listener):
    """Puts the workflows' notes and progress on standard error."""

    def note(self, sentence: str) -> None:
        note(sentence)

    def progress(self, task: str, total: float | None) -> AbstractContextManager[Bar]:
        return progress(task, total)


@contextmanager
def compile_notice() -> Iterator[None]:
    """Say once that Numba is compiling, which it does only when its cache lacks a kernel."""
    from numba.core import event

    class Notice(event.Listener):
        told = False

        def on_start(self, _: object) -> None:
            if not self.told:
                self.told = True
                note("Compiling for this machine. It takes some seconds, and later runs reuse it.")

        def on_end(self, _: object) -> None:
            pass

    with event.install_listener("numba:compile", Notice()):
        yield


def _write(stream: Any, lines: Iterable[object]) -> None:
    encoding = getattr(stream, "encoding", None) or "utf-8"
    for line in lines:
        print(clean(line).encode(encoding, "backslashreplace").decode(encoding), file=stream)


def _shorten(cell: str) -> str:
    return cell if len(cell) <= _WIDEST_CELL else f"{cell[: _WIDEST_CELL - 3]}..."


def _is_number(cell: object) -> bool:
    return (
        cell is None
        or isinstance(cell, Real)
        or bool(re.fullmatch(r"-?[\d.,]+(%| of [\d,]+)?|-", str(cell)))
    )


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return value if value is None or isinstance(value, int | float | str) else str(value)
