"""The standard ratios of each firm and year."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from nonself.checks.errors import InputError
from nonself.distress.statements.formulas import CHANGES, FORMULAS, RATIOS
from nonself.distress.statements.items import FIRM, ROLES, YEAR, words
from nonself.distress.statements.results import Results, Worded, Years, as_frame
from nonself.distress.statements.statements import Statements

# A ready-made ratio that is mostly above this is in per cent.
_LARGEST_USUAL = {
    **dict.fromkeys(["working_capital_to_assets", "ebit_to_assets", "return_on_assets"], 2.5),
    **{"cash_to_assets": 2.5, "liabilities_to_assets": 8, "retained_earnings_to_assets": 8},
    **{"current_ratio": 40, "quick_ratio": 40, "gross_margin": 8},
}
_IN_NO_SCORE = ("quick_ratio", "gross_margin")


def ratios(
    statements: Any,
    mapping: Mapping[str, str] | None = None,
    *,
    decimal: str | None = None,
    verbose: bool = True,
    **options: Any,
) -> Any:
    """The ratios that the statements allow, and their change over the year before.

    Parameters
    ----------
    statements : a data frame, a dict, a file or a folder, in any of the layouts of the manual
    mapping : the item for each column or line that is not recognised: `{"X1": "current assets"}`
    decimal : "." or ",", where text leaves the decimal mark in doubt
    verbose : print what was matched, derived and checked
    options : the `sheet`, `separator` or `encoding` of a file

    Returns
    -------
    A pandas frame for a pandas frame, and else a Polars one: the firm and year, the ratios, their
    changes, `undefined`, which says why any ratio of the row is blank, and `checks`, which says
    what does not add up. Where lines had to be joined or chosen, `sources` names them.
    """
    read = Statements(statements, mapping, decimal=decimal, **options)
    results = ratio_columns(read)
    if verbose:
        read.print_account()
    return frame_for(statements, read, results)


def frame_for(given: Any, statements: Statements, results: Results) -> Any:
    """`results` beside the firm and the year, in the kind of frame that was `given`."""
    carried, years = identity_columns(statements)
    if YEAR in years and YEAR in carried:
        carried[f"input_{YEAR}"] = carried.pop(YEAR)
    return as_frame(given, statements.table, carried, years | results)


def identity_columns(statements: Statements) -> tuple[dict[str, Any], Results]:
    """The columns of firms and years as they were given, and the fiscal years if they differ."""
    names = [statements.matched[role] for role in (FIRM, YEAR) if role in statements.matched]
    carried = {name: statements.cells(name) for name in names + statements.reading.dating[1:]}
    if statements.years is None or statements.reading.has_plain_years:
        return carried, {}
    return carried, {YEAR: Years(statements.years)}


def audit_columns(statements: Statements) -> Results:
    """What the checks found, and where the items are from unless the columns' names say it."""
    reading = statements.reading
    has_choice = reading.is_joined or not {*reading.spare.values()} <= {*ROLES}
    columns: Results = {"checks": statements.checks}
    return columns | {"sources": statements.sources} if has_choice else columns


def refuse_percentages(statements: Statements) -> None:
    """Ready-made ratios must be fractions, unless their items are there to show the scale."""
    for name in statements.matched.keys() & _LARGEST_USUAL.keys():
        sizes = np.abs(statements[name])
        is_large = (sizes > _LARGEST_USUAL[name]).sum() > 0.6 * (sizes >= 0).sum()
        if is_large and statements.lacking(FORMULAS[name].needs):
            doubt = f"Column {statements.matched[name]!r} seems to be in per cent."
            if name not in _IN_NO_SCORE:
                raise InputError(f"{doubt} Ratios must be fractions: write 0.15 or 15%, not 15.")
            statements.notes.append(doubt)


def ratio_columns(statements: Statements) -> Results:
    statements.require_figures()
    refuse_percentages(statements)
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
    results["undefined"] = Worded.from_flags(flags, statements.n_rows, " | ".join)
    return results | audit_columns(statements)
