"""The standard ratios of each firm and year."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from nonself.checks.errors import InputError
from nonself.distress.statements.formulas import CHANGES, RATIOS
from nonself.distress.statements.items import FIRM, YEAR, words
from nonself.distress.statements.results import Results, Worded, as_frame
from nonself.distress.statements.statements import Statements


def ratios(
    statements: Any,
    mapping: Mapping[str, str] | None = None,
    *,
    decimal: str | None = None,
    verbose: bool = True,
) -> Any:
    """The ratios that the statements allow, and their change over the year before.

    Parameters
    ----------
    statements : a data frame, a file or a dict, with a row for each firm and year, or with items
        down and years across
    mapping : the item for each column or line that is not recognised: `{"X1": "current assets"}`
    decimal : "." or ",", where text leaves the decimal mark in doubt
    verbose : print what was matched and derived

    Returns
    -------
    A pandas frame for a pandas frame, and else a Polars one: the firm and year, the ratios, their
    changes, and `undefined`, which says why any ratio of the row is blank.
    """
    read = Statements(statements, mapping, decimal=decimal)
    results = ratio_columns(read)
    if verbose:
        read.print_account()
    return frame_for(statements, read, results)


def frame_for(given: Any, statements: Statements, results: Results) -> Any:
    """`results` beside the firm and the year, in the kind of frame that was `given`."""
    names = [statements.matched[role] for role in (FIRM, YEAR) if role in statements.matched]
    carried = {name: statements.cells(name) for name in names}
    return as_frame(given, statements.table, carried, results)


def ratio_columns(statements: Statements) -> Results:
    statements.require_figures()
    names = [name for name in RATIOS if not statements.lacking([name])]
    if not names:
        lacks = ", ".join(map(words, statements.lacking(["current_ratio", "return_on_assets"])))
        raise InputError(f"No ratio follows from these items. The statements lack {lacks}.")
    changes = [name for name in CHANGES if not statements.lacking([name])]
    results: Results = {name: statements[name] for name in names + changes}
    flags = {}
    for name in names:
        rows = np.flatnonzero(np.isnan(statements[name]))
        why = statements.why_undefined([name], rows, f"{name}: ")
        for code, text in enumerate(why.texts):
            flags[text] = np.zeros(statements.n_rows, dtype=bool)
            flags[text][rows[why.codes == code]] = True
    return results | {"undefined": Worded.from_flags(flags, statements.n_rows, " | ".join)}
