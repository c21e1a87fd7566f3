"""What the matplotlib figures share. Needs the `plot` extra."""

from typing import Any

from nonself.checks.errors import import_extra


def new_figure(width: float, height: float) -> Any:
    return import_extra("matplotlib.figure", "plot").Figure((width, height), layout="constrained")


def plain(text: str) -> str:
    """A user's text, which matplotlib must not read as a formula."""
    return text.replace("$", r"\$")
