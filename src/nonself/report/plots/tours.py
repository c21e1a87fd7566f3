"""A tour and the progress of a search, as matplotlib figures. Needs the `plot` extra."""

from typing import Any

import numpy as np

from nonself.report.html.charts import COLOURS
from nonself.report.plots.figures import new_figure

MAX_NAMED = 40
_LONGEST_NAME = 24


def plot_tour(result: Any, *, ax: Any = None) -> Any:
    """Draw a result of `shortest_tour` on `ax`, or beside its convergence on a new figure.

    Places with no coordinates are shown as the length of each leg. Gives the figure.
    """
    if ax is None:
        ax, beside = new_figure(11, 5.6).subplots(1, 2, width_ratios=(3, 2))
        plot_convergence(result, ax=beside)
    problem = result.problem
    (_draw_legs if problem.coordinates is None else _draw_route)(ax, problem, result.tour)
    length = f"{result.length:,.7g}" + " km" * problem.is_on_earth
    title = f"{problem.size:,} places, length {length}"
    ax.set_title(f"{problem.title[:40]}: {title}" if problem.title else title, parse_math=False)
    return ax.figure


def plot_convergence(result: Any, *, ax: Any = None) -> Any:
    """Draw the best value of `minimize` or `shortest_tour` against the work done."""
    ax = ax or new_figure(6, 4).subplots()
    spent, best = result.history[np.isfinite(result.history[:, 1])].T
    is_tour = "tour" in result
    ax.step(spent, best, where="post", color=COLOURS[0], marker="o", markevery=slice(-1, None))
    ax.set_xlabel("ants" if is_tour else "evaluations")
    ax.set_ylabel("shortest length" if is_tour else "best value")
    ax.ticklabel_format(useOffset=False)
    if len(best) and 0 < 100 * best[-1] < best[0]:
        ax.set_yscale("log")
    ax.set_title("Convergence")
    ax.spines[["top", "right"]].set_visible(False)
    return ax.figure


def _draw_route(ax: Any, problem: Any, tour: np.ndarray) -> None:
    x, y = problem.coordinates[np.append(tour, tour[0]), :2].T
    aspect = 1.0
    if problem.is_on_earth:
        # Cut the globe at the widest gap, so that a route across the date line stays in one piece.
        around = np.sort(y % 360)
        west = around[np.diff(around, prepend=around[-1] - 360).argmax()]
        x, y = (y % 360 - west) % 360 + (west + 180) % 360 - 180, x
        aspect = 1 / max(np.cos(np.radians(y.mean())), 0.2)
        ax.set(xlabel="longitude", ylabel="latitude")
    size = min(4, 50 / np.sqrt(problem.size))
    ax.plot(x, y, color=COLOURS[0], linewidth=max(size / 3, 0.2), marker="o", markersize=size)
    ax.plot(x[0], y[0], "s", color=COLOURS[1], markersize=8)
    arrow = {"arrowstyle": "-|>", "color": COLOURS[1], "linewidth": 1.6}
    ax.annotate("", (x[1], y[1]), (x[0], y[0]), arrowprops=arrow)
    if problem.size <= MAX_NAMED:
        style = {"xytext": (4, 4), "textcoords": "offset points", "fontsize": 8}
        for name, spot in zip(_names(problem, tour), zip(x, y, strict=True), strict=False):
            ax.annotate(name, spot, parse_math=False, **style)
    ax.set_aspect(aspect, adjustable="datalim")
    ax.spines[["top", "right"]].set_visible(False)


def _draw_legs(ax: Any, problem: Any, tour: np.ndarray) -> None:
    legs = problem.legs(tour)
    edges = np.arange(len(legs) + 1)
    ax.stairs(np.where(legs < np.inf, legs, np.nan), edges, fill=True, color=COLOURS[0])
    ax.set(xlabel="stop", ylabel="length of the leg")
    if problem.size <= MAX_NAMED:
        names = _names(problem, np.append(tour, tour[0]))
        ax.set_xticks(edges, names, rotation=90, fontsize=8, parse_math=False)
        ax.grid(axis="x", color="white")
    ax.spines[["top", "right"]].set_visible(False)


def _names(problem: Any, stops: np.ndarray) -> list[str]:
    return [" ".join(problem.names[at].split())[:_LONGEST_NAME] for at in stops]
