"""`nonself distress ratios` and `nonself distress scores`"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nonself.checks.errors import InputError
from nonself.cli import distress_options as own
from nonself.cli import options, terminal

if TYPE_CHECKING:
    from nonself.workflows.statements import Figures

_SHORT_TITLES = ("Z", "Z'", "Z''", "EM", "Ohlson", "Zmijewski")
_ROWS_KEPT = 40
_YEARS_SHOWN = 8


def ratios(
    table: options.Table,
    /,
    *,
    output: options.Output = None,
    trace: own.Trace = None,
    mapping: own.Map = (),
    draft_map: own.DraftMap = None,
    firm: own.Firm = None,
    year: own.Year = None,
    ids: options.Ids = (),
    decimal: options.Decimal = None,
    sheet: options.Sheet = None,
    separator: options.Separator = None,
    encoding: options.Encoding = None,
    json: options.Json = False,
) -> None:
    from nonself.workflows import statements as work
    from nonself.workflows.source import Source

    source = Source(table, ids, decimal, sheet, separator=separator, encoding=encoding)
    output = _checked(table, mapping, output, trace, draft_map)
    meanings = work.read_mapping(mapping, firm, year)
    if draft_map:
        _print_draft(work.write_draft_map(source, meanings, draft_map), draft_map, json)
        return
    figures = work.write_ratios(source, meanings, output=output, trace=trace, top=_ROWS_KEPT)
    with terminal.aside(output == Path("-")):
        if json:
            terminal.print_json(_as_json(figures, output))
            return
        _print_facts(figures, output, trace)
        _print_ratios(figures)
        if output is None and figures.n_rows:
            terminal.say("", "Write every row, with the changes over the year before, with -o.")


def scores(
    table: options.Table,
    /,
    *,
    output: options.Output = None,
    report: options.Report = None,
    unit: own.Unit = None,
    price_index: own.PriceIndex = None,
    top: own.Top = options.TOP,
    trace: own.Trace = None,
    mapping: own.Map = (),
    draft_map: own.DraftMap = None,
    firm: own.Firm = None,
    year: own.Year = None,
    ids: options.Ids = (),
    decimal: options.Decimal = None,
    sheet: options.Sheet = None,
    separator: options.Separator = None,
    encoding: options.Encoding = None,
    json: options.Json = False,
) -> None:
    from nonself.distress.scoring.classic import SCORES
    from nonself.workflows import statements as work
    from nonself.workflows.source import Source

    source = Source(table, ids, decimal, sheet, separator=separator, encoding=encoding)
    output = _checked(table, mapping, output, trace, draft_map, report)
    meanings = work.read_mapping(mapping, firm, year)
    if draft_map:
        _print_draft(work.write_draft_map(source, meanings, draft_map), draft_map, json)
        return
    figures = work.write_scores(
        source, meanings, unit, price_index, output=output, trace=trace, top=top
    )
    if report:
        from nonself.workflows.firms import report_scores

        report_scores(source, meanings, report, unit, price_index)
    with terminal.aside(output == Path("-")):
        if json:
            terminal.print_json(
                _as_json(figures, output) | {"zones": figures.zones, "report": report}
            )
            return
        _print_facts(figures, output, trace, report)
        terminal.say()
        terminal.table(
            ["score", "distress", "grey", "safe", "without a zone"],
            [_zone_counts(SCORES[name].title, counts) for name, counts in figures.zones.items()],
        )
        _print_scores(figures, dict(zip(SCORES, _SHORT_TITLES, strict=True)))
        if figures.n_rows > figures.head.height and output is None:
            terminal.say(f"These are the first {figures.head.height:,} rows. Write all with -o.")


def _checked(
    table: Path,
    mapping: Sequence[str],
    output: Path | None,
    trace: Path | None,
    draft: Path | None,
    report: Path | None = None,
) -> Path | None:
    """Refuse outputs that cannot be written, and give the main one."""
    from nonself.io.sources import is_stream
    from nonself.workflows.outputs import check_outputs
    from nonself.workflows.statements import mapping_files

    if draft and (output or trace or report):
        raise InputError("--draft-map writes only the map: leave out the other outputs.")
    if Path("-") in (trace, draft):
        raise InputError("Give --trace and --draft-map the name of a file.")
    if report and is_stream(table):
        raise InputError("--report reads the statements twice, so it needs a file, not a pipe.")
    if trace and output and trace.resolve() == output.resolve():
        raise InputError(f"Two outputs are both named {output}.")
    if draft and draft.exists():
        raise InputError(f"{draft} exists, and may hold your edits. Give the draft a new name.")
    for path in (output, trace, draft):
        check_outputs([table, *mapping_files(mapping)], report, table=path)
    return Path("-") if output is None and table == Path("-") else output


def _print_draft(draft: Any, path: Path, json: bool) -> None:
    if json:
        terminal.print_json({"labels": draft.to_dicts(), "output": path})
        return
    terminal.facts([("Labels", draft.height), ("With an item", draft["item"].count())])
    terminal.say("", f"Fill in the items that you need in {path}, and give it to --map.")


def _print_facts(
    figures: Figures, output: Path | None, trace: Path | None, report: Path | None = None
) -> None:
    from nonself.cli.findings import written
    from nonself.distress.statements.summary import describe

    account = describe(figures.statements, "Not matched", figures.checks)
    files = [*written(scored_table=output, report=report), *([("Trace", trace)] if trace else [])]
    terminal.facts([("Rows read", figures.n_rows), *account, *files])


def _as_json(figures: Figures, output: Path | None) -> dict[str, Any]:
    from nonself.workflows.statements import account_json

    rest = {"checks": figures.checks, "first_rows": figures.head.to_dicts(), "output": output}
    return {"rows": figures.n_rows, **account_json(figures.statements), **rest}


def _print_ratios(figures: Figures) -> None:
    """The first firm's years side by side, as an analyst would lay them out."""
    from nonself.distress.statements.formulas import RATIOS
    from nonself.distress.statements.items import FIRM, YEAR

    shown = figures.head
    if not shown.height:
        return
    firm, year = map(figures.statements.matched.get, (FIRM, YEAR))
    year = YEAR if YEAR in figures.carried else year
    if firm:
        shown = shown.filter(shown[firm].eq_missing(shown[0, firm]))
    shown = (
        shown.tail(_YEARS_SHOWN)
        if figures.statements.reading.is_joined
        else shown.head(_YEARS_SHOWN)
    )
    headings = (
        [str(one) for one in shown[year]]
        if year
        else [f"row {at + 1}" for at in range(shown.height)]
    )
    terminal.say()
    terminal.table(
        [str(shown[0, firm]) if firm else "ratio", *headings],
        [[name, *shown[name].round(3)] for name in RATIOS if name in shown.columns],
    )
    faults: dict[str, list[str]] = {}
    for heading, undefined in zip(headings, shown["undefined"], strict=True):
        for fault in filter(None, undefined.split(" | ")):
            faults.setdefault(fault, []).append(heading)
    for fault, where in faults.items():
        terminal.say(f"Undefined in {', '.join(where)}: {fault}")


def _zone_counts(title: str, counts: Mapping[str, int]) -> Sequence[object]:
    zones = "distress", "grey", "safe"
    rest = sorted((why for why in counts if why not in zones), key=lambda why: -counts[why])
    causes = "; ".join(f"{counts[why]:,} {why}" for why in rest[:2])
    return [title, *map(counts.get, zones), causes + "; ..." * (len(rest) > 2)]


def _print_scores(figures: Figures, titles: dict[str, str]) -> None:
    head = figures.head
    titles = {name: title for name, title in titles.items() if head[name].count()}
    if not titles:
        return

    def cell(row: dict[str, Any], name: str) -> str:
        if row[name] is None:
            return ""
        if (chance := row.get(f"{name}_probability")) is not None:
            return f"{chance:6.1%} {row[f'{name}_zone']}"
        remark = row.get(f"{name}_rating") or row[f"{name}_zone"].partition(":")[0]
        return f"{row[name]:6.2f} {remark.replace('withheld', '')}"

    checks = ["checks"] if (head["checks"] != "").any() else []
    terminal.say()
    terminal.table(
        [*figures.carried, *titles.values(), *checks],
        [
            [
                *(str(row[name] or "") for name in figures.carried),
                *(cell(row, name) for name in titles),
                *(row[name] for name in checks),
            ]
            for row in head.iter_rows(named=True)
        ],
    )
