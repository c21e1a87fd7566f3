"""`nonself tour`: find a short round trip through a set of places."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter

from nonself.checks.errors import InputError, import_extra
from nonself.cli import options, terminal

if TYPE_CHECKING:
    from nonself.optimize import TourProblem

_PLOT_ENDINGS = (".png", ".svg", ".pdf")
_MOST_SHOWN = 50


def tour(
    places: Annotated[Path, Parameter(allow_leading_hyphen=True)],
    /,
    *,
    output: options.Output = None,
    draw: Path | None = None,
    start: Annotated[str | None, Parameter(metavar="NAME")] = None,
    max_seconds: float | None = None,
    method: Literal["max-min", "ant-system"] = "max-min",
    coordinate: Annotated[tuple[str, ...], Parameter(metavar="COL", show_default=False)] = (),
    id: Annotated[str | None, Parameter(metavar="COL")] = None,
    decimal: options.Decimal = None,
    sheet: options.Sheet = None,
    separator: options.Separator = None,
    encoding: options.Encoding = None,
    seed: options.Seed = options.SEED,
    json: options.Json = False,
) -> None:
    """Find a short round trip that visits every place once, with an ant colony.

    Parameters
    ----------
    places
        A TSPLIB file (.tsp, .atsp), or a table: columns x and y, columns latitude and longitude,
        or a matrix of distances from each row to each column.
    draw
        Draw the tour and the convergence (.png, .svg or .pdf).
    start
        The place to start from. By default the first.
    max_seconds
        Search for up to this long. By default the work is fixed by the number of places.
    method
        The MAX-MIN colony with local search, or the plain Ant System.
    coordinate
        A column of coordinates with another name. Repeat it for each.
    id
        The column that names the places.
    """
    import numpy as np

    from nonself import io, optimize
    from nonself.cli.findings import written
    from nonself.workflows.outputs import check_outputs

    if draw:
        if draw.suffix.lower() not in _PLOT_ENDINGS:
            raise InputError(f"--draw takes a name that ends in {', '.join(_PLOT_ENDINGS)}.")
        import_extra("matplotlib", "plot")
    check_outputs([places], draw, table=output)
    problem = optimize.read_places(
        places,
        coordinates=coordinate,
        names=id,
        decimal=decimal,
        sheet=sheet,
        separator=separator,
        encoding=encoding,
        on_note=terminal.note,
    )
    first = 0 if start is None else _find(start, problem.names)
    result = optimize.shortest_tour(
        problem, method, max_seconds=max_seconds, random_state=seed, progress=sys.stderr.isatty()
    )
    if result.length == np.inf:
        raise InputError(result.message)
    if result.interrupted:
        terminal.note("Interrupted: this is the best tour so far.")
    result.tour = np.roll(result.tour, -result.tour.tolist().index(first))
    stops = _stops(problem, result.tour)
    if output:
        io.write_table(stops, output)
    if draw:
        _draw(result, draw)
    with terminal.aside(output == Path("-")):
        if json:
            route = stops["place"].to_list()[:-1]
            terminal.print_json({"places": problem.size, "length": result.length, "tour": route})
            return
        if not output:
            terminal.table(stops.columns, stops.head(_MOST_SHOWN + 1).rows())
            if problem.size > _MOST_SHOWN:
                terminal.say("... For all the stops, add -o tour.csv")
            terminal.say()
        length = f"{result.length:,.8g}" + " km" * problem.is_on_earth
        summary = [("Places", problem.size), ("Length", length), ("Ants", result.nfev)]
        terminal.facts(summary + written(tour=output, drawing=draw))


def _find(name: str, names: list[str]) -> int:
    from nonself.data.columns import fold

    found = [at for at, each in enumerate(names) if each == name]
    found = found or [at for at, each in enumerate(names) if fold(each) == fold(name)]
    if len(found) != 1:
        raise InputError(f"--start: {len(found) or 'no'} places are named {name!r}.")
    return found[0]


def _stops(problem: TourProblem, order: Any) -> Any:
    """A row for each stop, and one for the return to the first."""
    import numpy as np
    import polars as pl

    visits, legs = np.append(order, order[0]), np.append(0, problem.legs(order))
    columns = {"stop": np.arange(1, len(visits) + 1), "place": pl.Series(problem.names)[visits]}
    if problem.distances is None and problem.coordinates is not None:
        axes = ("latitude", "longitude") if problem.is_on_earth else "xyz"
        columns |= zip(axes, problem.coordinates[visits].T, strict=False)
    return pl.DataFrame(columns | {"leg": legs, "total": legs.cumsum()})


def _draw(result: Any, path: Path) -> None:
    from nonself.persist.atomic import replacing
    from nonself.report import plot_tour

    with replacing(path) as draft:
        plot_tour(result).savefig(draft, format=path.suffix[1:].lower(), dpi=130)
