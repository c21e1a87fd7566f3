"""The summary of `nonself distress rate` and `predict`: the counts and the watch list."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from nonself.cli import terminal
from nonself.cli.findings import written

if TYPE_CHECKING:
    from nonself.distress.rating.portfolio import Portfolio

_SHARES = {
    "p_value": "p-value",
    "probability": "probability",
    "probability_3y": "in 3 years",
    "last_year_probability": "last year",
    "what_if_probability": "what if",
}


def print_portfolio(
    portfolio: Portfolio, output: Path | None, report: Path | None, *, json: bool, every: bool
) -> None:
    """With `every`, say how the table was read, and list firms that have no warning too."""
    from nonself.distress.rating.register import how_read
    from nonself.workflows.statements import account_json

    listed = portfolio.riskiest if every else portfolio.riskiest.filter(verdict="warning")
    with terminal.aside(output == Path("-")):
        if json:
            totals = {"expected_failures": "probability", "expected_loss": "expected_loss"}
            rows = listed.with_columns(listed["reasons"].list.join("; "))
            terminal.print_json(
                portfolio.counts()
                | {name: portfolio.total(column) for name, column in totals.items()}
                | {"threshold": portfolio.model.threshold_, "notes": portfolio.cautions()}
                | {"watch_list": rows.filter(verdict="warning").to_dicts()}
                | {"not_judged": portfolio.unjudged.to_dicts()}
                | ({"riskiest": rows.to_dicts()} if every else {})
                | {**account_json(portfolio.statements), "output": output, "report": report}
            )
            return
        account = how_read(portfolio.statements) if every else []
        notes = [("Note", note) for note in portfolio.cautions()]
        files = written(scored_table=output, report=report)
        terminal.facts(
            [("Rows read", portfolio.n_rows), *account, *portfolio.facts(), *notes, *files]
        )
        _print_firms(listed)
        if (rest := portfolio.count(verdict="warning") - listed.height) > 0 and listed.height:
            terminal.say(f"and {rest:,} more with a warning: see --top, -o or --report.")
        if unjudged := [
            (firm, str(year or ""), why) for firm, year, why in portfolio.unjudged.rows()
        ]:
            terminal.say()
            terminal.table(["not judged", "year", "why"], unjudged)


def _print_firms(firms: Any) -> None:
    if not firms.height:
        return
    spell: dict[str, Any] = {"firm": str, "year": str, "verdict": str, "grade": int}
    spell |= dict.fromkeys(_SHARES, terminal.percent) | {"what_if_grade": int}
    names = [name for name in spell if name in firms.columns and firms[name].count()]
    lines = []
    for firm in firms.iter_rows(named=True):
        cells = [None if firm[name] is None else spell[name](firm[name]) for name in names]
        for reason in filter(None, [*firm["reasons"], firm.get("scope")]):
            lines.append([*cells, reason])
            cells = [None] * len(names)
        lines += [[*cells, ""]] * any(cells)
    titles = _SHARES | {"what_if_grade": "grade"}
    terminal.say()
    terminal.table([*(titles.get(name, name) for name in names), "reasons"], lines)
